package supervisor

import (
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/store"
)

// flushDelay lets one sync serve many creates. It is ext4's own interval between commits.
const flushDelay = 5 * time.Second

type sandbox struct {
	id string
	// mu is read-locked for a capture, and locked for anything else.
	mu      sync.RWMutex
	record  store.Sandbox
	running *running // Nil unless it runs.
	deleted bool
	alarm   *time.Timer
	// release gives up the sandbox's claim on the supervisor's staying.
	release func()
}

func (s *supervisor) find(id string) *sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sandboxes[id]
}

func (s *supervisor) add(box *sandbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sandboxes[box.id] = box
}

func (s *supervisor) ids() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.sandboxes))
}

// change calls do with a sandbox locked, and then sets its alarm.
func (s *supervisor) change(id string, do func(*sandbox) error) error {
	box := s.find(id)
	if box == nil {
		return driver.ErrNotFound
	}
	box.mu.Lock()
	defer box.mu.Unlock()
	if box.deleted {
		return driver.ErrNotFound
	}
	defer s.schedule(box)
	return do(box)
}

// save replaces a sandbox's record.
func (s *supervisor) save(box *sandbox, record store.Sandbox) error {
	err := s.store.SaveSandbox(record)
	if err == nil {
		box.record = record
	}
	return err
}

func (s *supervisor) create(creation Creation) (record store.Sandbox, err error) {
	chosen, err := s.runtimeFor(creation.Isolation)
	if err != nil {
		return record, err
	}
	record = creation.Record
	release, err := s.claim(record, creation.Private)
	if err != nil {
		return record, err
	}
	defer release()
	if record.Disk, err = s.bootDisk(creation); err != nil {
		return record, err
	}
	defer s.disks.Release(record.Disk)
	if err := os.Mkdir(s.store.SandboxDir(record.ID), 0o700); err != nil {
		return record, err
	}
	record.CreatedAt, record.Supervisor, record.Isolation = time.Now(), Version, chosen.Isolation()
	// Should the supervisor die too, a deadline ends the other sandboxes that nobody confirms.
	record.UnsyncedInBoot, record.Provisional = store.HostBoot(), record.Lifetime().Persistent() || creation.Disposable
	if creation.Private {
		record.PrivateAddress = s.network.Reserve(placeOf(record), record.Hostname)
	}
	s.add(&sandbox{id: record.ID, record: record})
	err = s.change(record.ID, func(box *sandbox) error {
		if err := s.boot(box, record, creation, nil, record.CreatedAt); err != nil {
			return errors.Join(err, s.remove(box))
		}
		record = box.record
		return nil
	})
	return record, err
}

// bootDisk returns the disk that a creation asks for, held.
func (s *supervisor) bootDisk(creation Creation) (disk store.Disk, err error) {
	switch {
	case creation.ForkOf != "":
		_, disk, err = s.snapshot(creation.ForkOf)
		return disk, driver.WithAttribute(string(driver.BootFork), err)
	case creation.Checkpoint != "":
		return s.checkpointDisk(creation.Checkpoint)
	case len(creation.Record.Disk.Layers) > 0:
		s.disks.Hold(creation.Record.Disk)
		return creation.Record.Disk, nil
	}
	return s.disks.HostBase(creation.Hidden)
}

// confirm keeps a new sandbox. One that is meant to last waits for the disk, and the others reach it soon.
func (s *supervisor) confirm(box *sandbox) error {
	if box.running != nil {
		box.running.connections.confirmed.Store(true)
	}
	if box.record.Lifetime().Persistent() {
		record := box.record
		record.Provisional = false
		return s.saveSynced(box, record)
	}
	if !s.flushing.Swap(true) {
		time.AfterFunc(flushDelay, s.flush)
	}

	return nil
}

// saveSynced saves a record once all that the sandbox has written is on disk.
func (s *supervisor) saveSynced(box *sandbox, record store.Sandbox) error {
	if err := s.disks.Sync(); err != nil {
		return err
	}
	record.UnsyncedInBoot = ""
	return s.save(box, record)
}

// flush puts on disk the sandboxes that have been confirmed since the last time, so that they outlast a crash.
func (s *supervisor) flush() {
	s.flushing.Store(false)
	pending := slices.DeleteFunc(s.ids(), func(id string) bool {
		waiting := false
		_ = s.change(id, func(box *sandbox) error {
			waiting = box.record.UnsyncedInBoot != "" && box.running != nil && box.running.connections.confirmed.Load()

			return nil
		})
		return !waiting
	})
	if len(pending) == 0 || s.disks.Sync() != nil {
		return
	}
	for _, id := range pending {
		report(id, "recording", driver.IgnoreNotFound(s.change(id, func(box *sandbox) error {
			record := box.record
			record.UnsyncedInBoot = ""
			return s.save(box, record)
		})))
	}
}

func (s *supervisor) resume(creation Creation) error {
	if err := s.adopt(creation.Record.ID); err != nil {
		return err
	}
	return s.change(creation.Record.ID, func(box *sandbox) error {
		if box.running != nil {
			return nil
		}
		if box.record.UnsyncedInBoot != "" {
			if err := s.saveSynced(box, box.record); err != nil {
				return err
			}
		}
		record := box.record.WithSettings(creation.Record)
		record.TTL, record.Runtime = creation.Record.TTL, creation.Record.Runtime
		release, err := s.claim(record, record.PrivateAddress.IsValid())
		if err != nil {
			return err
		}
		defer release()
		return s.boot(box, record, creation, nil, time.Now())
	})
}

func (s *supervisor) update(update Update) error {
	if err := s.adoptOrphan(update.ID); err != nil {
		return err
	}
	return s.change(update.ID, func(box *sandbox) error {
		record := box.record
		record.Name, record.Labels = update.Name, update.Labels
		if update.TTL != 0 {
			record.TTL, record.ExpiresAt = update.TTL, update.ExpiresAt
		}
		return s.saveChanged(box, record)
	})
}

// saveChanged saves a record, and waits for the disk if the change has made the sandbox one that is meant to last.
func (s *supervisor) saveChanged(box *sandbox, record store.Sandbox) error {
	if record.Lifetime().Persistent() && record.UnsyncedInBoot != "" {
		return s.saveSynced(box, record)
	}
	return s.save(box, record)
}

// reconfigure takes the settings that can change in place from a record.
func (s *supervisor) reconfigure(settings store.Sandbox) error {
	return s.change(settings.ID, func(box *sandbox) error {
		if box.running == nil {
			return driver.ErrNotRunning
		}
		record := box.record.WithSettings(settings)
		release, err := s.claim(record, record.PrivateAddress.IsValid())
		if err != nil {
			return err
		}
		defer release()
		if err = box.running.connections.update(&record); err == nil {
			err = s.saveChanged(box, record)
		}
		if previous := box.record; err != nil {
			return errors.Join(err, box.running.connections.update(&previous))
		}
		return nil
	})
}

func (s *supervisor) delete(id string) error {
	if s.find(id) == nil {
		if err := s.adoptOrphan(id); err != nil {
			return err
		}
	}
	return driver.IgnoreNotFound(s.change(id, s.remove))
}

// remove does not wait for the disk, and waits for the sandbox's processes only if they may have something to write to a volume.
func (s *supervisor) remove(box *sandbox) error {
	var unmount func()
	if box.running != nil {
		if slices.ContainsFunc(box.record.Mounts, func(mount driver.Mount) bool { return !mount.ReadOnly }) {
			_, _ = box.running.letEnd()
		}
		box.running.kill()
		// Unmounting syncs the store's file system, so it comes after the files are gone, and one at a time.
		mounts := box.running.mounts
		unmount, box.running = func() {
			s.unmounting.Lock()
			defer s.unmounting.Unlock()
			mounts.Unmount()
		}, nil
	}
	if err := s.disks.Discard(s.store.SandboxDir(box.id), unmount); err != nil {
		return err
	}
	box.deleted = true
	s.network.Free(placeOf(box.record))
	s.disks.Forget(box.record.Disk)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sandboxes, box.id)
	return nil
}
