package disk

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/store"
)

const (
	// A captured layer goes with its last user, and the others are caches. The first release named its captured
	// layers with firstCapturePrefix, and deletes those by its own count of their users, so later ones have another.
	capturePrefix, firstCapturePrefix = "s", "c"
	// cacheLife is how long a cached layer stays once nothing uses it.
	cacheLife = 14 * 24 * time.Hour
	// collectDelay lets one collection serve many deletes.
	collectDelay = 100 * time.Millisecond
)

func isCaptured(layer string) bool {
	return strings.HasPrefix(layer, capturePrefix) || strings.HasPrefix(layer, firstCapturePrefix)
}

// ownPrefix starts the names of the layers that this version of the supervisor captures.
func (m *Manager) ownPrefix() string { return fmt.Sprint(capturePrefix, m.options.Version, "-") }

// newCapturedLayer returns a name that is held.
func (m *Manager) newCapturedLayer() string {
	layer := m.ownPrefix() + driver.RandomName(16)
	m.Hold(store.Disk{Layers: []string{layer}})
	return layer
}

// Hold keeps a disk's layers until Release. It is for the time until a record names them.
func (m *Manager) Hold(disk store.Disk) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, layer := range disk.Layers {
		m.held[layer]++
	}
}

// Release undoes Hold.
func (m *Manager) Release(disk store.Disk) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, layer := range disk.Layers {
		if m.held[layer]--; m.held[layer] == 0 {
			delete(m.held, layer)
		}
	}
}

// Forget notes that a record no longer names a disk, and soon deletes the captured layers that nothing else uses.
func (m *Manager) Forget(disk store.Disk) {
	base, captured := split(disk)
	for _, layer := range base {
		_ = os.Chtimes(m.store.Path("layers", layer), time.Now(), time.Now())
	}
	if len(captured) == 0 || m.collecting.Swap(true) {
		return
	}
	done := m.options.Busy()
	time.AfterFunc(collectDelay, func() {
		defer done()
		m.collecting.Store(false)
		if err := m.collect(func(string, time.Duration) bool { return false }); err != nil {
			log.Printf("deleting unused layers: %v", err)
		}
	})
}

// Sweep deletes what a crash left, and caches that have aged. Nothing may be building.
func (m *Manager) Sweep() error {
	if trash, _ := os.ReadDir(m.store.Path("trash")); m.options.Alone() {
		for _, entry := range trash {
			m.removeLater(m.store.Path("trash", entry.Name()), nil)
		}
	}
	return m.collect(func(_ string, unusedFor time.Duration) bool { return unusedFor > cacheLife })
}

// DropCaches deletes the layers of images and of the host that nothing uses.
func (m *Manager) DropCaches() error {
	return m.collect(func(string, time.Duration) bool { return true })
}

// collect deletes the layers that no record names and nothing holds: all captured ones, and the caches that dropCache picks.
func (m *Manager) collect(dropCache func(layer string, unusedFor time.Duration) bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	alone := m.options.Alone()
	sandboxes, sandboxErr := m.store.Sandboxes()
	checkpoints, checkpointErr := m.store.Checkpoints()
	layers, err := os.ReadDir(m.store.Path("layers"))
	if err := errors.Join(sandboxErr, checkpointErr, err); err != nil {
		return err
	}
	used := map[string]bool{bootLayer: true}
	use := func(disk store.Disk) {
		for _, layer := range disk.Layers {
			used[layer] = true
		}
	}
	for _, sandbox := range sandboxes {
		use(sandbox.Disk)
	}
	for _, checkpoint := range checkpoints {
		use(checkpoint.Disk)
	}
	for _, layer := range layers {
		name := layer.Name()
		info, statErr := layer.Info()
		if statErr != nil || used[name] || m.held[name] > 0 {
			continue
		}
		// Another supervisor may have made a layer that it has yet to record.
		if isCaptured(name) && (alone || strings.HasPrefix(name, m.ownPrefix())) ||
			!isCaptured(name) && dropCache(name, time.Since(info.ModTime())) {
			err = errors.Join(err, m.Discard(m.store.Path("layers", name), nil))
		}
	}
	return err
}

// Discard makes a directory vanish at once. In the background it deletes its files, and then calls after, which may be nil.
func (m *Manager) Discard(path string, after func()) error {
	trashed := m.store.Path("trash", driver.RandomName(16))
	var err error
	if os.Rename(path, trashed) != nil {
		err = os.RemoveAll(path) // A full disk can refuse even a rename.
	}
	m.removeLater(trashed, after)
	return err
}

func (m *Manager) removeLater(path string, after func()) {
	done := m.options.Busy()
	go func() {
		defer done()
		_ = os.RemoveAll(path)
		if after != nil {
			after()
		}
	}()
}
