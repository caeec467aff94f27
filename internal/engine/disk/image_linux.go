package disk

import (
	"archive/tar"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/go-archive"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/support/files"
)

// needsFile holds a layer's needs, beside its root.
const needsFile = "needs.json"

// needs is what an image's layer takes from the layers below it. Layers are unpacked apart and shared
// between images, so these are met by a small layer above it, which Assemble makes for each image.
type needs struct {
	// Opaque means that the layer hides all below it, which overlayfs ignores on a layer's root.
	Opaque bool `json:"opaque,omitempty"`
	// Implied are the directories that it has files in and no entry for. They keep their owner and mode.
	Implied []string `json:"implied,omitempty"`
	// Links maps its hard links to the files of lower layers that they name.
	Links map[string]string `json:"links,omitempty"`
}

// Import caches an image's layer from its uncompressed tar.
func (m *Manager) Import(id string, layer io.Reader) error {
	if !store.ValidID(id) || isCaptured(id) {
		return fmt.Errorf("%q cannot name an image's layer", id)
	}
	return m.cache(id, func(directory string) error {
		options := &archive.TarOptions{WhiteoutFormat: archive.OverlayWhiteoutFormat, InUserNS: true, BestEffortXattrs: true}
		if m.ids.Full() {
			options.IDMap = m.ids.IdentityMapping
		} else {
			options.NoLchown = true
		}
		var found needs
		if err := files.Pipe(
			func(to io.Writer) (err error) {
				found, err = m.separateNeeds(to, layer)
				return err
			},
			func(from io.Reader) error { return archive.Unpack(from, filepath.Join(directory, rootPart), options) },
		); err != nil {
			return err
		}
		// The sender checks the layer's digest at its end, and breaks off if it is wrong.
		if _, err := io.Copy(io.Discard, layer); err != nil {
			return err
		}
		return store.Write(filepath.Join(directory, needsFile), found, false)
	})
}

// separateNeeds copies the members of a layer that can be unpacked on their own.
func (m *Manager) separateNeeds(to io.Writer, layer io.Reader) (needs, error) {
	found := needs{Links: map[string]string{}}
	members, parents := map[string]bool{}, map[string]bool{"/": true}
	reader, writer, buffer := tar.NewReader(layer), tar.NewWriter(to), make([]byte, 256<<10)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return found, err
		}
		name, target := path.Join("/", header.Name), path.Join("/", header.Linkname)
		for parent := path.Dir(name); !parents[parent]; parent = path.Dir(parent) {
			parents[parent] = true
		}
		switch {
		case header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case name == "/"+archive.WhiteoutOpaqueDir:
			found.Opaque = true
			continue
		case header.Typeflag == tar.TypeLink && !members[target]:
			found.Links[name] = cmp.Or(found.Links[target], target)
			continue
		case header.Typeflag == tar.TypeGNUSparse:
			header.Typeflag = tar.TypeReg
		}
		members[name], header.Format = true, tar.FormatPAX
		header.Uid, header.Gid = m.ids.Representable(header.Uid, header.Gid)
		if err := writer.WriteHeader(header); err != nil {
			return found, err
		}
		if _, err := io.CopyBuffer(writer, reader, buffer); err != nil {
			return found, err
		}
	}
	for parent := range parents {
		if !members[parent] && parent != "/" {
			found.Implied = append(found.Implied, parent)
		}
	}
	return found, writer.Close()
}

// Assemble returns the layers to mount for an image's imported ones. Both are bottom first.
func (m *Manager) Assemble(imported []string) (layers []string, err error) {
	for index, layer := range imported {
		if !store.ValidID(layer) {
			return nil, fmt.Errorf("%q cannot name an image's layer", layer)
		}
		found, err := store.Read[needs](m.store.Path("layers", layer, needsFile))
		if err != nil {
			return nil, err
		}
		if found.Opaque {
			layers = nil
		}
		// An overlay takes a directory only once, and only the topmost use shows.
		lower := slices.Clone(layers)
		layers = append(slices.DeleteFunc(layers, func(other string) bool { return other == layer }), layer)
		patch := patch{lower: m.stackOf(lower, rootPart), all: m.stackOf(layers, rootPart), needs: found}
		if dirs := patch.changedDirs(); len(dirs) > 0 || len(found.Links) > 0 {
			id := derivedLayerID("patch", imported[:index+1])
			if err := m.cache(id,
				func(directory string) error { return m.writePatch(patch, dirs, filepath.Join(directory, rootPart)) }); err != nil {
				return nil, fmt.Errorf("layer %d: %w", index+1, err)
			}
			layers = append(layers, id)
		}
	}
	if len(layers) > maxBase {
		return m.squashBase(layers)
	}
	return layers, nil
}

// derivedLayerID names a cached layer that is made from others.
func derivedLayerID(how string, from []string) string {
	sum := sha256.Sum256(fmt.Append(nil, how, from))
	return fmt.Sprintf("x%x", sum[:10])
}

// patch meets the needs of the topmost layer of all.
type patch struct {
	lower, all stack
	needs
}

// model returns the directory whose owner and mode one of the merged tree should have, or "".
func (p patch) model(dir string) string {
	dirs := p.all.resolve(dir).dirs
	if slices.Contains(p.Implied, dir) {
		return cmp.Or(cmp.Or(dirs[1:]...), dirs[0])
	}
	return cmp.Or(dirs...)
}

// changedDirs lists the implied directories that unpacking gave another owner or mode than they have below.
func (p patch) changedDirs() (changed []string) {
	for _, dir := range p.Implied {
		dirs := p.all.resolve(dir).dirs
		var made, wanted unix.Stat_t
		if unix.Lstat(dirs[0], &made) == nil && unix.Lstat(cmp.Or(dirs[1:]...), &wanted) == nil &&
			(made.Mode != wanted.Mode || made.Uid != wanted.Uid || made.Gid != wanted.Gid) {
			changed = append(changed, dir)
		}
	}
	return changed
}

func (m *Manager) writePatch(p patch, dirs []string, root string) error {
	for name := range p.Links {
		dirs = append(dirs, path.Dir(name))
	}
	// The directories come first, so that no link that is made here can be on the way to one.
	if err := m.makeDirs(root, dirs...); err != nil {
		return err
	}
	for name, target := range p.Links {
		original, info := find(p.lower.resolve(path.Dir(target)).dirs, path.Base(target))
		if info == nil || info.IsDir() || isWhiteout(info) {
			return fmt.Errorf("%s is a hard link to %s, which the image does not have", name, target)
		}
		if err := os.Link(original, filepath.Join(root, name)); err != nil {
			return err
		}
	}
	return filepath.WalkDir(root, func(made string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if model := p.model(path.Join("/", strings.TrimPrefix(made, root))); model != "" {
			return cloneDir(model, made)
		}
		return nil
	})
}
