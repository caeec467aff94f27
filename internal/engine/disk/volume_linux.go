package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/store"
)

// Bind is a file or directory of the supervisor's that belongs in a sandbox.
type Bind struct {
	Source, Path string
	// Unowned are the directories that this mount makes, since the sandbox's disk lacks them: its parents, and a new volume's own.
	Unowned []string
}

// addBinds puts a sandbox's volumes and host name beside its overlays, where its root can reach them.
func (m *Manager) addBinds(mounts *Mounts, sandbox store.Sandbox) error {
	for index, mount := range sandbox.Mounts {
		bind := Bind{Source: filepath.Join(mounts.directory, fmt.Sprint(".volume-", index)), Path: mount.Path}
		data := filepath.Join(m.store.VolumeDir(mount.VolumeID), "data")
		for parent := filepath.Dir(mount.Path); mounts.lacks(parent, sandbox.Mounts); parent = filepath.Dir(parent) {
			bind.Unowned = append(bind.Unowned, parent)
		}
		unowned, err := m.seed(data, *mounts, mount.Path)
		if unowned {
			bind.Unowned = append(bind.Unowned, mount.Path)
		}
		if err == nil {
			err = errors.Join(os.Mkdir(bind.Source, 0o755), bindMount(data, bind.Source, mount.ReadOnly))
		}
		if err != nil {
			return driver.WithAttribute(driver.BlockPath("mount", index, "path"), err)
		}
		mounts.Binds = append(mounts.Binds, bind)
	}
	slices.SortFunc(mounts.Binds, func(a, b Bind) int { return strings.Compare(a.Path, b.Path) })
	if sandbox.Hostname == "" {
		return nil
	}
	// As a mount, it is in no capture.
	file := filepath.Join(mounts.directory, ".hostname")
	mounts.Binds = append(mounts.Binds, Bind{Source: file, Path: "/etc/hostname"})
	return errors.Join(os.WriteFile(file, []byte(sandbox.Hostname+"\n"), 0o644), bindMount(file, file, true))
}

// bindMount sets flags that a sandbox's user namespace cannot clear.
func bindMount(source, target string, readOnly bool) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	flags := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NODEV}
	if readOnly {
		flags.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(unix.AT_FDCWD, target, 0, flags))
}

// seed makes a volume's directory at its first mount, as a copy of what the sandbox's disk has at the path.
func (m *Manager) seed(data string, mounts Mounts, path string) (unowned bool, err error) {
	model, err := mounts.resolve(path)
	if err != nil {
		return false, err
	}
	info, missing := os.Lstat(model)
	if missing == nil && !info.IsDir() {
		return false, fmt.Errorf("%s is a file in the sandbox, and a volume is a directory: choose another path", path)
	}
	unlock, _ := m.building.Lock(context.Background(), data)
	defer unlock()
	if _, err := os.Stat(data); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	err = m.buildAt(data, func(directory string) error {
		if missing != nil {
			return m.ids.Chown(directory)
		}
		_, err := copyTree(model, directory)
		return errors.Join(err, cloneDir(model, directory), m.Sync())
	})
	if err != nil {
		return false, err
	}
	return missing != nil, m.Sync()
}

// lacks reports whether neither the sandbox's disk nor any of its volumes has a directory.
func (mounts Mounts) lacks(path string, volumes []driver.Mount) bool {
	resolved, _ := mounts.resolve(path)
	_, err := os.Lstat(resolved)
	return errors.Is(err, fs.ErrNotExist) &&
		!slices.ContainsFunc(volumes, func(mount driver.Mount) bool { return strings.HasPrefix(path+"/", mount.Path+"/") })
}

// resolve finds a path of a sandbox in which nothing runs yet.
func (mounts Mounts) resolve(path string) (string, error) {
	resolved, err := securejoin.SecureJoin(mounts.Root, path)
	for hostDir, overlay := range mounts.HostDirs {
		if rest, under := strings.CutPrefix(resolved+"/", mounts.Root+hostDir+"/"); under {
			return securejoin.SecureJoin(overlay, rest)
		}
	}
	return resolved, err
}
