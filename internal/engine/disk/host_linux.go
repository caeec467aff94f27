package disk

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/engine/store"
)

var (
	// systemDirs are all of the host that a sandbox with no image sees. Most are links into /usr.
	systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/var/lib/dpkg/info"}
	// privateDirs are where people keep their own settings and work under the system directories.
	privateDirs = []string{"/usr/etc", "/usr/home", "/usr/src", "/usr/local/etc", "/usr/local/src", "/usr/local/var"}
	// hostStamps change when the host's packages do.
	hostStamps = []string{"/etc/ld.so.cache", "/etc/alternatives", "/etc/ssl/certs", "/var/lib/dpkg/status"}
)

// HostBase gives a disk made of the host's system directories and a made-up /etc, held.
// It leaves out the directories in hidden, should they lie under a system directory.
func (m *Manager) HostBase(hidden []string) (store.Disk, error) {
	hidden = slices.Concat(privateDirs, hidden)
	tree, err := m.divideHost(hidden)
	if err != nil {
		return store.Disk{}, err
	}
	disk := store.Disk{HostDirs: tree.whole}
	hidden = slices.DeleteFunc(hidden, func(path string) bool { return systemDirOf(disk, path) == "" })
	_, shiftErr := m.hostDirs()
	stamp := sha256.New()
	fmt.Fprintln(stamp, tree, hidden, shiftErr == nil, m.ids.Full())
	for _, path := range hostStamps {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(stamp, info.ModTime().UnixNano())
		}
	}
	disk.Layers = []string{fmt.Sprintf("host-%x", stamp.Sum(nil)[:7])}
	err = m.cache(disk.Layers[0], func(layer string) error {
		if err := m.copyHostEntries(filepath.Join(layer, rootPart), tree.copied); err != nil {
			return err
		}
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
	m.Hold(disk)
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
	return os.NewSyscallError("setxattr", unix.Setxattr(filepath.Join(layer, cover), m.xattrPrefix()+"opaque", []byte("y"), 0))
}

// shadowDirs repeats the host's directories as the sandbox's own, where their owners cannot be
// shifted. A sandbox can then add, replace and remove files in them, though not edit the host's.
func (m *Manager) shadowDirs(layer string, hostDirs, hidden []string) error {
	for _, hostDir := range hostDirs {
		err := filepath.WalkDir(hostDir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return nil //nolint:nilerr // What cannot be read stays out of the sandbox's reach.
			}
			if info, err := entry.Info(); err != nil || !isPublic(info) || slices.Contains(hidden, path) {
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
