package disk

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// stack reads layers as overlayfs would merge them. The layers never change, and it follows no link in them.
type stack struct {
	roots []string // Top first.
	// xattrs is the prefix of overlayfs's attributes.
	xattrs string
}

func (m *Manager) xattrPrefix() string {
	if m.ids.Shifted() {
		return "trusted.overlay."
	}
	return "user.overlay."
}

// stackOf returns one part of some layers, which are given bottom first.
func (m *Manager) stackOf(layers []string, part string) stack {
	s := stack{xattrs: m.xattrPrefix()}
	for _, layer := range slices.Backward(layers) {
		s.roots = append(s.roots, m.store.Path("layers", layer, part))
	}
	return s
}

func (s stack) attribute(dir, name string) string {
	var buffer [unix.PathMax]byte
	size, _ := unix.Lgetxattr(dir, s.xattrs+name, buffer[:])
	return string(buffer[:max(size, 0)])
}

// mergedDir is a directory of the merged tree. Each slice has an element for each layer.
type mergedDir struct {
	// dirs holds the layer's own directory, or "" if it has none that shows.
	dirs []string
	// below holds the path at which the layers below it are searched, or "" if they are hidden.
	below []string
}

// resolve finds a directory, given by its absolute path in the merged tree.
func (s stack) resolve(dir string) (merged mergedDir) {
	for _, root := range s.roots {
		own := ""
		if dir != "" {
			own, dir = s.search(root, dir)
		}
		merged.dirs, merged.below = append(merged.dirs, own), append(merged.below, dir)
	}
	return merged
}

// search looks for a directory in one layer, and applies the opaque marks and the renames on the way to it.
func (s stack) search(root, dir string) (own, below string) {
	own, below = root, "/"
	for name := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		if below != "" {
			below = path.Join(below, name)
		}
		if own == "" {
			continue
		}
		own = filepath.Join(own, name)
		info, err := os.Lstat(own)
		if err != nil {
			own = ""
			continue
		}
		switch redirect := s.attribute(own, "redirect"); {
		case !info.IsDir():
			return "", ""
		case s.attribute(own, "opaque") == "y":
			below = ""
		case path.IsAbs(redirect):
			below = path.Clean(redirect)
		case redirect != "" && below != "":
			below = path.Join(path.Dir(below), redirect)
		}
	}
	return own, below
}

// find returns the topmost entry of a name in some of a directory's layers, even a whiteout. Its info is nil if there is none.
func find(dirs []string, name string) (string, fs.FileInfo) {
	for _, dir := range dirs {
		if info, err := os.Lstat(filepath.Join(dir, name)); dir != "" && err == nil {
			return filepath.Join(dir, name), info
		}
	}
	return "", nil
}

func statOf(info fs.FileInfo) *syscall.Stat_t {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat
}

func isWhiteout(info fs.FileInfo) bool {
	return info.Mode()&fs.ModeCharDevice != 0 && statOf(info).Rdev == 0
}

// cloneDir gives a directory the owner, mode, attributes and times of another, less overlayfs's own marks.
func cloneDir(from, to string) error {
	source, sourceErr := os.Open(from)
	target, targetErr := os.Open(to)
	defer source.Close()
	defer target.Close()
	var stat unix.Stat_t
	if err := errors.Join(sourceErr, targetErr, unix.Stat(from, &stat)); err != nil {
		return err
	}
	if _, err := copyAttributes(int(source.Fd()), int(target.Fd()), &stat); err != nil {
		return err
	}
	return unix.UtimesNano(to, []unix.Timespec{stat.Atim, stat.Mtim})
}
