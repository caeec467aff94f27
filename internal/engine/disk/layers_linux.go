// Package disk keeps the local platform's layers, and stacks them into a sandbox's file system.
// It runs in the supervisor, whose namespaces let it mount and own a sandbox's files.
package disk

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/idmap"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/support/keylock"
)

// rootPart is the part of a layer that is mounted at "/".
const rootPart = "root"

// Options is what a Manager needs of its supervisor.
type Options struct {
	// Scratch is where to mount. A sandbox's root must be able to traverse it.
	Scratch string
	// Version is the supervisor's protocol version.
	Version int
	// Busy keeps the supervisor from leaving until done is called.
	Busy func() (done func())
	// Alone reports that no supervisor of another version uses the store.
	Alone func() bool
}

// Manager owns a store's layers.
type Manager struct {
	store      store.Store
	ids        idmap.Map
	options    Options
	building   keylock.Set
	hostDirs   func() (map[string]string, error)
	collecting atomic.Bool

	mu   sync.Mutex
	held map[string]int
}

// NewManager makes the layers' directory the working directory, to keep mount options short.
func NewManager(s store.Store, ids idmap.Map, options Options) (*Manager, error) {
	m := &Manager{store: s, ids: ids, options: options, held: map[string]int{}}
	m.hostDirs = sync.OnceValues(m.mountHostDirs)
	return m, os.Chdir(s.Path("layers"))
}

// Sync returns once all that was written to the store is on disk.
func (m *Manager) Sync() error {
	directory, err := os.Open(string(m.store))
	if err != nil {
		return err
	}
	defer directory.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(directory.Fd())))
}

// build makes a layer aside, so that it appears whole or not at all.
func (m *Manager) build(id string, fill func(directory string) error) error {
	return m.buildAt(m.store.Path("layers", id), fill)
}

func (m *Manager) buildAt(path string, fill func(directory string) error) error {
	aside := m.store.Path("trash", driver.RandomName(16))
	err := os.Mkdir(aside, 0o755)
	if err == nil {
		err = fill(aside)
	}
	if err == nil {
		err = os.Rename(aside, path)
	}
	if err != nil {
		_ = os.RemoveAll(aside) // At once, since the disk may be full.
	}
	return err
}

// cache builds a layer unless it exists. Its name proves its contents, so they reach the disk first.
func (m *Manager) cache(id string, fill func(directory string) error) error {
	unlock, _ := m.building.Lock(context.Background(), id)
	defer unlock()
	if _, err := os.Stat(m.store.Path("layers", id)); err == nil {
		return nil
	}
	return m.build(id, func(directory string) error {
		if err := m.makeDirs(directory, rootPart); err != nil {
			return err
		}
		if err := fill(directory); err != nil {
			return err
		}
		return m.Sync()
	})
}

// makeDirs makes directories under base that the sandbox's root owns, parents included.
func (m *Manager) makeDirs(base string, names ...string) error {
	for _, name := range names {
		path := base
		for part := range strings.SplitSeq(strings.Trim(name, "/"), "/") {
			path = filepath.Join(path, part)
			err := os.Mkdir(path, 0o755)
			if err == nil {
				err = m.ids.Chown(path)
			}
			if err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		}
	}
	return nil
}

// writeFile makes a file under base that the sandbox's root owns.
func (m *Manager) writeFile(base, name string, content io.Reader, mode os.FileMode) error {
	if err := m.makeDirs(base, filepath.Dir(name)); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(base, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close(), m.ids.Chown(file.Name()))
}
