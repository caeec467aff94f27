package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/disk"
	"terraform-provider-sandbox/internal/engine/store"
)

// pauseTimeout allows for an upload that has to end before a pause can begin.
const pauseTimeout = 10 * time.Minute

// snapshot copies a running sandbox's files at one instant, and returns them as a disk, held.
func (s *supervisor) snapshot(id string) (environment string, copied store.Disk, err error) {
	environment, copied, err = s.copyPaused(id)
	if errors.Is(err, driver.ErrNotRunning) || errors.Is(err, driver.ErrOutcomeUnknown) {
		err = fmt.Errorf("%w: %s has stopped, expired or been deleted", driver.ErrNotRunning, id)
	}
	if err == nil {
		copied, err = s.disks.Compact(copied)
	}
	return environment, copied, err
}

func (s *supervisor) copyPaused(id string) (environment string, copied store.Disk, err error) {
	box := s.find(id)
	if box == nil {
		return "", copied, driver.ErrNotRunning
	}
	ctx, cancel := context.WithTimeout(context.Background(), pauseTimeout)
	defer cancel()
	// The sandbox is not locked while its uploads are waited for, so its deadline still holds.
	release, err := agent.At(s.store.AgentSocket(id)).Quiesce(ctx)
	if err != nil {
		return "", copied, err
	}
	defer release()
	box.mu.RLock()
	defer box.mu.RUnlock()
	if box.running == nil {
		return "", copied, driver.ErrNotRunning
	}
	ctx, cancel = context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	resume, err := box.running.instance.Pause(ctx)
	if err != nil {
		return "", copied, err
	}
	defer resume()
	copied, err = s.disks.Capture(id, box.record.Disk)
	return box.record.Environment, copied, err
}

func (s *supervisor) capture(call Capture) (store.Checkpoint, error) {
	environment, copied, err := s.snapshot(call.SandboxID)
	if err != nil {
		return store.Checkpoint{}, err
	}
	record := store.Checkpoint{
		ID: "ckpt-" + driver.RandomName(16), Environment: environment, Name: call.Name, Disk: copied, CreatedAt: time.Now(),
	}
	// The record is the commit: it is written only once every layer is on disk.
	if err = s.disks.Sync(); err == nil {
		err = s.store.SaveCheckpoint(record)
	}
	if s.disks.Release(copied); err != nil {
		_ = s.store.RemoveCheckpoint(record.ID)
		s.disks.Forget(copied)
		return store.Checkpoint{}, fmt.Errorf("writing the checkpoint: %w", err)
	}
	if err := s.deleteCheckpoint(call.Replaces); err != nil {
		log.Printf("deleting checkpoint %s, which %s replaces: %v", call.Replaces, record.ID, err)
	}
	return record, nil
}

// checkpointDisk returns a checkpoint's disk, held.
func (s *supervisor) checkpointDisk(id string) (store.Disk, error) {
	s.checkpointing.Lock()
	record, err := s.store.Checkpoint(id)
	s.disks.Hold(record.Disk)
	s.checkpointing.Unlock()
	switch {
	case err != nil:
		return store.Disk{}, fmt.Errorf("checkpoint %s: %w", id, err)
	case !disk.Mountable(record.Disk):
		return s.disks.Compact(record.Disk) // The first release captured without limit.
	}
	return record.Disk, nil
}

func (s *supervisor) renameCheckpoint(call renaming) error {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	record, err := s.store.Checkpoint(call.ID)
	if err != nil {
		return err
	}
	record.Name = call.Name
	return s.store.SaveCheckpoint(record)
}

func (s *supervisor) deleteCheckpoint(id string) error {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	record, err := s.store.Checkpoint(id)
	if errors.Is(err, driver.ErrNotFound) {
		return nil
	}
	if err == nil {
		err = s.store.RemoveCheckpoint(id)
	}
	if err == nil {
		s.disks.Forget(record.Disk)
	}
	return err
}

// stepLife is how long the result of a template's leading steps is cached. A build that failed has nobody to delete them.
const stepLife = 14 * 24 * time.Hour

func (s *supervisor) dropCachedSteps(olderThan time.Duration) error {
	records, err := s.store.Checkpoints()
	for _, record := range records {
		if strings.HasPrefix(record.Name, driver.StepPrefix) && time.Since(record.CreatedAt) >= olderThan {
			err = errors.Join(err, s.deleteCheckpoint(record.ID))
		}
	}
	return err
}
