package files

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
)

// member is one path that a file block writes.
type member struct {
	path  string
	entry *driver.File
	item  item
	// sum changes with whatever is sent for the path.
	sum   string
	marks string
}

// Upload is what some file blocks send. Close it after use.
type Upload struct {
	members []member
	// removed are the paths that an earlier upload wrote and these blocks do not, children first.
	removed []string
	clones  []string
}

// NewUpload prepares to send all of some file blocks.
func NewUpload(ctx context.Context, entries []driver.File) (*Upload, error) {
	upload := &Upload{}
	for _, entry := range entries {
		members, err := upload.expand(ctx, entry, false)
		if err != nil {
			upload.Close()
			return nil, err
		}
		upload.members = append(upload.members, members...)
	}
	return upload, nil
}

// Add sends a file that only root may read, after the rest.
func (u *Upload) Add(name, content string) {
	u.members = append(u.members, member{path: name, entry: &driver.File{Path: name, Content: content, Mode: 0o600, Owner: driver.Root}})
}

// Close deletes the clones that the upload made.
func (u *Upload) Close() {
	for _, clone := range u.clones {
		_ = os.RemoveAll(clone)
	}
}

// Paths returns what the tar has, and what it lacks of an earlier upload.
func (u *Upload) Paths() driver.PathChanges {
	paths := driver.PathChanges{Removed: u.removed}
	for _, member := range u.members {
		// A seed is the volume's from the start, and no rollback may put back an older copy of it.
		if member.marks != markSeed {
			paths.Written = append(paths.Written, withSlash(member.path, member.item.kind.IsDir()))
		}
	}
	return paths
}

func withSlash(name string, directory bool) string {
	if directory {
		return strings.TrimSuffix(name, "/") + "/"
	}
	return name
}

// WriteTar writes a tar to extract at "/". It has no members for the parents of the blocks' paths, nor
// for a source directory that has contents.
func (u *Upload) WriteTar(to io.Writer) error {
	writer := newTarWriter(to)
	for _, member := range u.members {
		if err := writer.addMember(member); err != nil {
			return fmt.Errorf("%s: %w", member.entry.Path, err)
		}
	}
	return writer.Close()
}

// expand lists what a block writes. Only with sums does it read the files.
func (u *Upload) expand(ctx context.Context, entry driver.File, withSums bool) (members []member, err error) {
	items := []item{{name: ".", fingerprint: entry.Content + "."}}
	if entry.Source != "" {
		if items, err = u.listSource(ctx, entry, withSums); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Path, err)
		}
	}
	root := entry.Path
	if len(items) > 1 {
		items = items[1:]
	} else if entry.Source != "" && items[0].kind.IsRegular() {
		root = Target(entry)
	}
	for _, item := range items {
		next := member{path: path.Join(root, item.name), entry: &entry, item: item}
		if mount, inside := volumeInside(entry, next.path); inside && mount.ReadOnly {
			continue
		} else if inside {
			next.marks = markSeed
		}
		if withSums {
			if item.fingerprint == "" {
				continue
			}
			next.sum = shortSum(strconv.Itoa(int(entry.Mode)) + " " + entry.Owner + " " + item.fingerprint)
			if item.kind.IsDir() {
				next.sum = directoryMark + next.sum
			}
			if next.marks == markSeed {
				next.sum += seedSuffix
			}
		}
		members = append(members, next)
	}
	return members, nil
}

// volumeInside returns the mount that holds a path of a block, if the block's own path is above it.
func volumeInside(entry driver.File, name string) (found driver.Mount, inside bool) {
	for _, mount := range entry.Mounts {
		below := strings.HasPrefix(mount.Path, withSlash(path.Clean(entry.Path), true))
		if below && strings.HasPrefix(name+"/", mount.Path+"/") && len(mount.Path) > len(found.Path) {
			found, inside = mount, true
		}
	}
	return found, inside
}

func (u *Upload) listSource(ctx context.Context, entry driver.File, withSums bool) (items []item, err error) {
	if items, found := recent().Get(listingKey(entry)); found {
		return items, nil
	}
	if entry.Git == driver.GitClone {
		var clone string
		if clone, err = os.MkdirTemp("", "sandbox-clone"); err == nil {
			u.clones = append(u.clones, clone)
			items, err = listClone(ctx, entry.Source, clone)
		}
	} else {
		items, err = list(entry)
	}
	if err == nil && withSums {
		err = fingerprintAll(items)
	}
	return items, err
}

func shortSum(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}
