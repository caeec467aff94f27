package disk

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/local/store"
)

var (
	// systemDirs are all of the host that a sandbox with no image sees. Most are links into /usr.
	systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/var/lib/dpkg/info"}
	// privateDirs are where people keep their own settings and work under the system directories.
	privateDirs = []string{"/usr/etc", "/usr/home", "/usr/src", "/usr/local/etc", "/usr/local/src", "/usr/local/var"}
	// hostStamps change when the host's packages do.
	hostStamps = []string{"/etc/ld.so.cache", "/etc/alternatives", "/etc/ssl/certs", "/var/lib/dpkg/status"}
)

// HostBase gives a disk made of the host's system directories and a made-up /etc, retained.
// It leaves out the directories in hidden, should they lie under a system directory.
func (m *Manager) HostBase(hidden []string) (store.Disk, error) {
	var disk store.Disk
	for _, directory := range systemDirs {
		if info, err := os.Lstat(directory); err == nil && info.IsDir() {
			disk.HostDirs = append(disk.HostDirs, directory)
		}
	}
	hidden = slices.DeleteFunc(slices.Concat(privateDirs, hidden), func(path string) bool { return systemDirOf(disk, path) == "" })
	_, shiftErr := m.hostDirs()
	stamp := sha256.New()
	fmt.Fprintln(stamp, disk.HostDirs, hidden, shiftErr == nil, m.ids.Full())
	for _, path := range hostStamps {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(stamp, info.ModTime().UnixNano())
		}
	}
	disk.Layers = []string{fmt.Sprintf("host-%x", stamp.Sum(nil)[:7])}
	err := m.cache(disk.Layers[0], func(layer string) error {
		for _, directory := range disk.HostDirs {
			if err := m.makeDirs(layer, part(directory), rootPart+directory); err != nil {
				return err
			}
		}
		for _, path := range hidden {
			if err := m.hide(layer, systemDirOf(disk, path), path); err != nil {
				return err
			}
		}
		if shiftErr != nil {
			if err := m.shadowDirs(layer, disk.HostDirs, hidden); err != nil {
				return err
			}
		}
		return m.fillHostRoot(filepath.Join(layer, rootPart))
	})
	if err != nil {
		return store.Disk{}, fmt.Errorf("making a base from the host's system directories: %w", err)
	}
	m.Retain(disk)
	return disk, nil
}

func systemDirOf(disk store.Disk, path string) string {
	for _, directory := range disk.HostDirs {
		if strings.HasPrefix(path, directory+"/") {
			return directory
		}
	}
	return ""
}

// hide covers one of the host's directories with an empty one.
func (m *Manager) hide(layer, hostDir, path string) error {
	cover := part(hostDir) + strings.TrimPrefix(path, hostDir)
	if err := m.makeDirs(layer, cover); err != nil {
		return err
	}
	opaque := "user.overlay.opaque"
	if m.ids.Shifted() {
		opaque = "trusted.overlay.opaque"
	}
	return os.NewSyscallError("setxattr", unix.Setxattr(filepath.Join(layer, cover), opaque, []byte("y"), 0))
}

// shiftHostDirs mounts the system directories so that the sandbox's root owns what the host's does.
func (m *Manager) shiftHostDirs() (map[string]string, error) {
	if !m.ids.Shifted() {
		return nil, errors.ErrUnsupported
	}
	namespace, err := m.ids.Namespace()
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	shifted := map[string]string{}
	for _, directory := range systemDirs {
		if info, err := os.Lstat(directory); err != nil || !info.IsDir() {
			continue
		}
		shifted[directory] = filepath.Join(m.scratch, "host", part(directory))
		if err := shiftMount(directory, shifted[directory], namespace); err != nil {
			return nil, err
		}
	}
	return shifted, nil
}

func shiftMount(source, target string, namespace *os.File) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	attributes := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP | unix.MOUNT_ATTR_RDONLY, Userns_fd: uint64(namespace.Fd())}
	if err := errors.Join(unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, attributes), os.MkdirAll(target, 0o755)); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func (m *Manager) hostDirSource(directory string) string {
	if shifted, err := m.hostDirs(); err == nil {
		return shifted[directory]
	}
	return directory
}

// shadowDirs repeats the host's directories as the sandbox's own, where their owners cannot be
// shifted. A sandbox can then add, replace and remove files in them, though not edit the host's.
func (m *Manager) shadowDirs(layer string, hostDirs, hidden []string) error {
	for _, hostDir := range hostDirs {
		err := filepath.WalkDir(hostDir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return nil //nolint:nilerr // What cannot be read stays out of the sandbox's reach.
			}
			if info, err := entry.Info(); err != nil || info.Mode()&0o005 != 0o005 || slices.Contains(hidden, path) {
				return fs.SkipDir
			}
			shadow := filepath.Join(layer, part(hostDir), strings.TrimPrefix(path, hostDir))
			return m.makeDirs(filepath.Dir(shadow), filepath.Base(shadow))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
