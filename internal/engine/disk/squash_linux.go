package disk

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/engine/store"
)

const (
	// maxCaptured is how many captured layers a disk has before they are squashed into one.
	maxCaptured = 8
	// maxHidden is how many bytes of the captured layers a new one may overwrite or delete before they are squashed.
	maxHidden = 16 << 20
	// maxBase keeps the mount options within the page that the kernel reads, with room for the captured layers.
	maxBase = 100
)

// split divides a disk's layers into those of its image or host, and the captured ones above them.
func split(disk store.Disk) (base, captured []string) {
	index := slices.IndexFunc(disk.Layers, isCaptured)
	if index < 0 {
		return disk.Layers, nil
	}
	return disk.Layers[:index:index], disk.Layers[index:]
}

// parts maps the directories of each of a disk's layers to the host's directory beneath, or "" for the root.
func parts(disk store.Disk) map[string]string {
	all := map[string]string{rootPart: ""}
	for _, hostDir := range disk.HostDirs {
		all[part(hostDir)] = hostDir
	}
	return all
}

// lowerLayers returns the layers of one part, bottom first. The boot layer lies under the captured ones, so edits to its files last.
func lowerLayers(disk store.Disk, part string) []string {
	if base, captured := split(disk); part == rootPart {
		return slices.Concat(base, []string{bootLayer}, captured)
	}
	return disk.Layers
}

// Compact returns a disk with the same files, in few enough layers to mount and with little overwritten data.
// The result is held, and the disk given is released even on an error. A new layer is not synced.
func (m *Manager) Compact(disk store.Disk) (compacted store.Disk, err error) {
	defer func() {
		if m.Release(disk); !slices.Equal(compacted.Layers, disk.Layers) {
			m.Forget(disk)
		}
	}()
	base, captured := split(disk)
	if len(captured) > maxCaptured || len(captured) > 1 && m.hiddenBytes(disk, captured) > maxHidden {
		layer := m.newCapturedLayer()
		defer m.Release(store.Disk{Layers: []string{layer}})
		err := m.build(layer, func(directory string) error { return m.squashParts(disk, len(captured), directory) })
		if err == nil {
			captured = []string{layer}
		} else if len(captured) > 2*maxCaptured {
			return compacted, fmt.Errorf("merging the disk's %d layers: %w", len(disk.Layers), err)
		}
	}
	if len(base) > maxBase {
		if base, err = m.squashBase(base); err != nil {
			return compacted, err
		}
	}
	compacted = disk
	compacted.Layers = slices.Concat(base, captured)
	m.Hold(compacted)
	return compacted, nil
}

func (m *Manager) squashParts(disk store.Disk, count int, directory string) error {
	for part, hostDir := range parts(disk) {
		layers := m.stackOf(lowerLayers(disk, part), part)
		if hostDir != "" {
			layers.roots = append(layers.roots, hostDir)
		}
		if err := layers.squash(count, "/", "/", filepath.Join(directory, part)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) squashBase(base []string) ([]string, error) {
	id := derivedLayerID("squashed", base)
	return []string{id}, m.cache(id, func(directory string) error {
		return m.stackOf(base, rootPart).squash(len(base), "/", "/", filepath.Join(directory, rootPart))
	})
}

// squash writes what the top count layers hold of a directory to target. Files are hard links, so no data is
// copied. expected is where the layers below would be searched if the directory had no mark.
func (s stack) squash(count int, dir, expected, target string) error {
	merged := s.resolve(dir)
	below := merged.below[count-1]
	err := os.MkdirAll(target, 0o700)
	switch {
	case err != nil || below == expected:
	case below == "":
		err = unix.Setxattr(target, s.xattrs+"opaque", []byte("y"), 0)
	default:
		err = unix.Setxattr(target, s.xattrs+"redirect", []byte(below), 0)
	}
	if err != nil {
		return err
	}
	sources := slices.DeleteFunc(slices.Clone(merged.dirs[:count]), func(own string) bool { return own == "" })
	seen := map[string]bool{}
	for _, source := range sources {
		entries, err := os.ReadDir(source)
		for _, entry := range entries {
			name := entry.Name()
			switch {
			case err != nil || seen[name]:
			case entry.IsDir() && below == "":
				err = s.squash(count, path.Join(dir, name), "", filepath.Join(target, name))
			case entry.IsDir():
				err = s.squash(count, path.Join(dir, name), path.Join(below, name), filepath.Join(target, name))
			case !hidesNothing(entry, merged.dirs[count:]):
				err = os.Link(filepath.Join(source, name), filepath.Join(target, name))
			}
			seen[name] = true
		}
		if err != nil {
			return err
		}
	}
	if len(sources) == 0 {
		return &fs.PathError{Op: "merge", Path: dir, Err: unix.ENAMETOOLONG}
	}
	return cloneDir(sources[0], target)
}

// hidesNothing reports whether an entry is a whiteout of a name that no lower layer has. Kept, it could show in a listing.
func hidesNothing(entry fs.DirEntry, lower []string) bool {
	if entry.Type()&fs.ModeCharDevice == 0 {
		return false
	}
	info, err := entry.Info()
	_, hidden := find(lower, entry.Name())
	return err == nil && isWhiteout(info) && hidden == nil
}

// hiddenBytes returns how much of the captured layers the topmost one overwrites or deletes.
func (m *Manager) hiddenBytes(disk store.Disk, captured []string) (total int64) {
	for part := range parts(disk) {
		layers := m.stackOf(captured, part)
		total += layers.hiddenBytes("/", stack{layers.roots[1:], layers.xattrs})
	}
	return total
}

func (s stack) hiddenBytes(dir string, lower stack) (total int64) {
	top, under := filepath.Join(s.roots[0], dir), lower.resolve(dir).dirs
	if !slices.ContainsFunc(under, func(own string) bool { return own != "" }) {
		return 0
	}
	entries, _ := os.ReadDir(top)
	for _, entry := range entries {
		if entry.IsDir() && s.attribute(filepath.Join(top, entry.Name()), "opaque") != "y" {
			total += s.hiddenBytes(path.Join(dir, entry.Name()), lower)
			continue
		}
		for _, own := range under {
			if own != "" {
				total += treeSize(filepath.Join(own, entry.Name()))
			}
		}
	}
	return total
}

func treeSize(root string) (total int64) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += statOf(info).Blocks * 512
			}
		}
		return err
	})
	return total
}

// Mountable reports whether a disk has few enough layers to mount.
func Mountable(disk store.Disk) bool {
	base, captured := split(disk)
	return len(base) <= maxBase && len(captured) <= 2*maxCaptured
}
