package local

import (
	"context"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/engine/supervisor"
)

func describeCheckpoint(record store.Checkpoint) driver.Checkpoint {
	return driver.Checkpoint{ID: record.ID, Name: record.Name, CreatedAt: record.CreatedAt}
}

// Capture pauses the sandbox, copies its changes, and returns once they are on disk.
func (p *Platform) Capture(ctx context.Context, sandboxID, name string, replaces *driver.Checkpoint) (driver.Checkpoint, error) {
	if _, err := p.findAgent(sandboxID); err != nil {
		return driver.Checkpoint{}, err
	}
	capture := supervisor.Capture{SandboxID: sandboxID, Name: name}
	if replaces != nil {
		capture.Replaces = replaces.ID
	}
	record, err := p.supervisor.Capture(ctx, capture)
	return describeCheckpoint(record), err
}

// Checkpoint reads the store, and starts no supervisor.
func (p *Platform) Checkpoint(ctx context.Context, ref driver.CheckpointRef) (driver.Checkpoint, error) {
	if ref.ID == "" {
		all, err := p.ListCheckpoints(ctx)
		if err != nil {
			return driver.Checkpoint{}, err
		}
		return ref.Find(all)
	}
	record, err := p.store.Checkpoint(ref.ID)
	if err == nil && record.Environment != p.config.Environment {
		return driver.Checkpoint{}, driver.ErrNotFound
	}
	return describeCheckpoint(record), err
}

// ListCheckpoints gives the environment's checkpoints, newest first.
func (p *Platform) ListCheckpoints(context.Context) ([]driver.Checkpoint, error) {
	records, err := p.store.Checkpoints()
	var checkpoints []driver.Checkpoint
	for _, record := range records {
		if record.Environment == p.config.Environment {
			checkpoints = append(checkpoints, describeCheckpoint(record))
		}
	}
	return checkpoints, err
}

// RenameCheckpoint keeps the ID.
func (p *Platform) RenameCheckpoint(ctx context.Context, checkpoint driver.Checkpoint, name string) error {
	return p.supervisor.RenameCheckpoint(ctx, checkpoint.ID, name)
}

// DeleteCheckpoint frees the layers once no sandbox uses them.
func (p *Platform) DeleteCheckpoint(ctx context.Context, checkpoint driver.Checkpoint) error {
	return p.supervisor.DeleteCheckpoint(ctx, checkpoint.ID)
}
