package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local/store"
)

// pauseTimeout allows for an upload that has to end before a pause can begin.
const pauseTimeout = 10 * time.Minute

// snapshot copies a running sandbox's files at one instant, and gives them as a disk, retained.
func (s *supervisor) snapshot(id string) (environment string, copied store.Disk, err error) {
	notRunning := fmt.Errorf("%w: %s has stopped, expired or been deleted", client.ErrNotRunning, id)
	box := s.find(id)
	if box == nil {
		return "", copied, notRunning
	}
	ctx, cancel := context.WithTimeout(context.Background(), pauseTimeout)
	defer cancel()
	// The sandbox is not locked while its agent is waited for, so its deadline still holds.
	paused, err := s.agent(id).Pause(ctx)
	if errors.Is(err, client.ErrNotRunning) || errors.Is(err, client.ErrOutcomeUnknown) {
		return "", copied, notRunning
	}
	if err != nil {
		return "", copied, err
	}
	defer paused.Close()
	box.mu.RLock()
	defer box.mu.RUnlock()
	if box.container == nil {
		return "", copied, notRunning
	}
	copied, err = s.disks.Capture(id, box.record.Disk)
	return box.record.Environment, copied, err
}

func (s *supervisor) capture(call Capture) (store.Checkpoint, error) {
	environment, copied, err := s.snapshot(call.SandboxID)
	if err != nil {
		return store.Checkpoint{}, err
	}
	record := store.Checkpoint{ID: "ckpt-" + client.RandomName(16), Environment: environment, Name: call.Name, Disk: copied, CreatedAt: time.Now()}
	// The record is the commit: it is written only once every layer is on disk.
	if err = s.disks.Sync(); err == nil {
		err = s.store.SaveCheckpoint(record)
	}
	if err != nil {
		_ = s.store.RemoveCheckpoint(record.ID)
		s.disks.Release(copied)
		return store.Checkpoint{}, fmt.Errorf("writing the checkpoint: %w", err)
	}
	if err := s.deleteCheckpoint(call.Replaces); err != nil {
		log.Printf("deleting checkpoint %s, which %s replaces: %v", call.Replaces, record.ID, err)
	}
	return record, nil
}

func (s *supervisor) checkpointDisk(id string) (store.Disk, error) {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	record, err := s.store.Checkpoint(id)
	if err != nil {
		return store.Disk{}, fmt.Errorf("checkpoint %s: %w", id, err)
	}
	s.disks.Retain(record.Disk)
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
	if errors.Is(err, client.ErrNotFound) {
		return nil
	}
	if err == nil {
		err = s.store.RemoveCheckpoint(id)
	}
	if err == nil {
		s.disks.Release(record.Disk)
	}
	return err
}
