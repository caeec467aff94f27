package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// nobody is a user that owns none of the host's files.
const nobody = 65534

// mountHostDirs mounts a view of each system directory in which the sandbox's root owns what the host's
// does, and in which only what every user of the host may read can be read.
func (m *Manager) mountHostDirs() (map[string]string, error) {
	if !m.ids.Shifted() {
		return nil, errors.ErrUnsupported
	}
	namespace, err := m.ids.Namespace()
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	views := map[string]string{}
	for _, directory := range realSystemDirs() {
		base := filepath.Join(m.options.Scratch, "host", part(directory))
		shifted, empty, view := filepath.Join(base, "shifted"), filepath.Join(base, "empty"), filepath.Join(base, "view")
		if err := errors.Join(os.MkdirAll(shifted, 0o755), os.Mkdir(empty, 0o755), os.Mkdir(view, 0o755)); err != nil {
			return nil, err
		}
		if err := shiftMount(directory, shifted, namespace); err != nil {
			return nil, err
		}
		if err := mountAsNobody(view, "lowerdir="+shifted+":"+empty); err != nil {
			return nil, err
		}
		views[directory] = view
	}
	return views, nil
}

func shiftMount(source, target string, namespace *os.File) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	attributes := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP | unix.MOUNT_ATTR_RDONLY, Userns_fd: uint64(namespace.Fd())}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, attributes); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// mountAsNobody mounts a read-only overlay. An overlay reads its layers with the rights of whoever mounted it.
func mountAsNobody(target, options string) error {
	mounted := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine, and takes its identity along.
		// Leaving root's file system ID drops the capabilities that override permissions, and keeps the one to mount.
		err := errors.Join(unix.Setgroups(nil), unix.Setfsgid(nobody), unix.Setfsuid(nobody))
		if err == nil {
			err = unix.Mount("overlay", target, "overlay", unix.MS_RDONLY, options)
		}
		mounted <- err
	}()
	return <-mounted
}

func (m *Manager) hostDirSource(directory string) string {
	if views, err := m.hostDirs(); err == nil && views[directory] != "" {
		return views[directory]
	}
	return directory
}

func realSystemDirs() []string {
	return slices.DeleteFunc(slices.Clone(systemDirs), func(directory string) bool {
		info, err := os.Lstat(directory)
		return err != nil || !info.IsDir()
	})
}

// hostTree is the host's system directories, divided around what is mounted under them.
// Without root, the kernel takes a directory as an overlay's layer only if nothing is.
type hostTree struct {
	// whole are the directories that are mounted as overlays.
	whole []string
	// copied are the directories that lead to mounts, and the files and links directly in them.
	copied []string
}

func (m *Manager) divideHost(hidden []string) (tree hostTree, err error) {
	var mounts []*mountinfo.Info
	if !m.ids.Shifted() {
		if mounts, err = mountinfo.GetMounts(nil); err != nil {
			return tree, err
		}
	}
	var divide func(directory string)
	divide = func(directory string) {
		if !slices.ContainsFunc(mounts, func(mount *mountinfo.Info) bool { return strings.HasPrefix(mount.Mountpoint, directory+"/") }) {
			tree.whole = append(tree.whole, directory)
			return
		}
		tree.copied = append(tree.copied, directory)
		entries, _ := os.ReadDir(directory)
		for _, entry := range entries {
			child := filepath.Join(directory, entry.Name())
			switch info, err := entry.Info(); {
			case err != nil || !isPublic(info):
			case !entry.IsDir():
				tree.copied = append(tree.copied, child)
			case slices.Contains(hidden, child) ||
				slices.ContainsFunc(mounts, func(mount *mountinfo.Info) bool { return mount.Mountpoint == child }):
				tree.copied = append(tree.copied, child) // It is left empty, as it is for root.
			default:
				divide(child)
			}
		}
	}
	for _, directory := range realSystemDirs() {
		divide(directory)
	}
	return tree, nil
}

// isPublic reports whether every user of the host may read a file or list a directory.
func isPublic(info fs.FileInfo) bool {
	return info.Mode()&0o004 != 0 && (!info.IsDir() || info.Mode()&0o001 != 0)
}

// copyHostEntries copies directories without their contents, links and files.
func (m *Manager) copyHostEntries(root string, paths []string) error {
	for _, path := range paths {
		info, err := os.Lstat(path)
		switch {
		case err != nil:
		case info.IsDir():
			err = m.makeDirs(root, path)
		case info.Mode().Type() == fs.ModeSymlink:
			target, _ := os.Readlink(path)
			err = m.link(root, path, target)
		case info.Mode().IsRegular():
			err = m.copyHostFile(root, path, info.Mode().Perm())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) copyHostFile(root, path string, mode fs.FileMode) error {
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	defer content.Close()
	return m.writeFile(root, path, content, mode)
}
