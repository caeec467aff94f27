// Package disk keeps the local platform's layers, and stacks them into a sandbox's file system.
// It runs in the supervisor, whose namespaces let it mount and own a sandbox's files.
package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	archive "github.com/moby/go-archive"
	"github.com/moby/locker"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local/idmap"
	"terraform-provider-sandbox/internal/client/local/store"
)

const (
	// capturePrefix marks a layer that goes with its last user. The others are caches.
	capturePrefix = "c"
	// cacheLife is how long a cached layer stays once nothing uses it.
	cacheLife = 14 * 24 * time.Hour
	// rootPart is the part of a layer that is mounted at "/".
	rootPart = "root"
)

// Manager owns a store's layers.
type Manager struct {
	store    store.Store
	ids      idmap.Map
	scratch  string
	building *locker.Locker
	// cleaning counts as busy for as long as the trash is being emptied.
	cleaning func() (done func())
	hostDirs func() (map[string]string, error)

	mu    sync.Mutex
	users map[string]int
}

// NewManager mounts under scratch, which a sandbox's root must be able to traverse.
// It makes the layers' directory the working directory, to keep mount options short.
func NewManager(s store.Store, ids idmap.Map, scratch string, cleaning func() (done func())) (*Manager, error) {
	m := &Manager{store: s, ids: ids, scratch: scratch, building: locker.New(), cleaning: cleaning, users: map[string]int{}}
	m.hostDirs = sync.OnceValues(m.shiftHostDirs)
	return m, os.Chdir(s.Path("layers"))
}

// Retain keeps a disk's layers until Release.
func (m *Manager) Retain(disk store.Disk) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, layer := range disk.Layers {
		m.users[layer]++
	}
}

// Release deletes the captured layers that nothing else uses.
func (m *Manager) Release(disk store.Disk) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, layer := range disk.Layers {
		if m.users[layer]--; m.users[layer] > 0 {
			continue
		}
		delete(m.users, layer)
		if strings.HasPrefix(layer, capturePrefix) {
			_ = m.Discard(m.store.Path("layers", layer))
		} else {
			_ = os.Chtimes(m.store.Path("layers", layer), time.Now(), time.Now())
		}
	}
}

// Sweep deletes what a crash left and caches that have aged. Call it once all users are retained.
func (m *Manager) Sweep() error {
	trash, trashErr := os.ReadDir(m.store.Path("trash"))
	for _, entry := range trash {
		m.removeLater(m.store.Path("trash", entry.Name()))
	}
	return errors.Join(trashErr, m.dropUnused(func(layer string, unusedFor time.Duration) bool {
		return strings.HasPrefix(layer, capturePrefix) || unusedFor > cacheLife
	}))
}

// DropCaches deletes the layers of images and of the host that nothing uses.
func (m *Manager) DropCaches() error {
	return m.dropUnused(func(layer string, _ time.Duration) bool { return !strings.HasPrefix(layer, capturePrefix) })
}

func (m *Manager) dropUnused(drop func(layer string, unusedFor time.Duration) bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	layers, err := os.ReadDir(m.store.Path("layers"))
	for _, layer := range layers {
		info, statErr := layer.Info()
		if name := layer.Name(); statErr == nil && m.users[name] == 0 && name != bootLayer && drop(name, time.Since(info.ModTime())) {
			err = errors.Join(err, m.Discard(m.store.Path("layers", name)))
		}
	}
	return err
}

// Discard makes a directory vanish at once, and deletes its files in the background.
func (m *Manager) Discard(path string) error {
	trashed := m.store.Path("trash", client.RandomName(16))
	if err := os.Rename(path, trashed); err != nil {
		// A full disk can refuse even a rename.
		return os.RemoveAll(path)
	}
	m.removeLater(trashed)
	return nil
}

func (m *Manager) removeLater(path string) {
	done := m.cleaning()
	go func() {
		defer done()
		_ = os.RemoveAll(path)
	}()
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
	aside := m.store.Path("trash", client.RandomName(16))
	err := os.Mkdir(aside, 0o755)
	if err == nil {
		err = fill(aside)
	}
	if err == nil {
		err = os.Rename(aside, m.store.Path("layers", id))
	}
	if err != nil {
		_ = os.RemoveAll(aside) // At once, since the disk may be full.
	}
	return err
}

// cache builds a layer unless it exists. Its name proves its contents, so they reach the disk first.
func (m *Manager) cache(id string, fill func(directory string) error) error {
	m.building.Lock(id)
	defer func() { _ = m.building.Unlock(id) }()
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

// Import caches an image's layer from its uncompressed tar.
func (m *Manager) Import(id string, tar io.Reader) error {
	if !store.ValidID(id) || strings.HasPrefix(id, capturePrefix) {
		return fmt.Errorf("%q cannot name an image's layer", id)
	}
	return m.cache(id, func(directory string) error {
		options := &archive.TarOptions{WhiteoutFormat: archive.OverlayWhiteoutFormat, InUserNS: true, BestEffortXattrs: true}
		if m.ids.Full() {
			options.IDMap = m.ids.IdentityMapping
		} else {
			options.NoLchown = true
		}
		if err := archive.Unpack(tar, filepath.Join(directory, rootPart), options); err != nil {
			return err
		}
		// The sender checks the layer's digest at its end, and breaks off if it is wrong.
		_, err := io.Copy(io.Discard, tar)
		return err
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
func (m *Manager) writeFile(base, name string, content []byte, mode os.FileMode) error {
	if err := m.makeDirs(base, filepath.Dir(name)); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(base, name), content, mode); err != nil {
		return err
	}
	return m.ids.Chown(filepath.Join(base, name))
}
