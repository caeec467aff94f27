package local

import (
	"context"
	"errors"
	"os"
)

// Clean deletes the cached layers that nothing uses. An ordinary user cannot delete them with rm,
// since their files belong to subordinate IDs. In a store with no sandboxes it also waits for
// the supervisor to leave, after which the directory can be removed.
func (p *Platform) Clean(ctx context.Context) error {
	if _, err := os.Stat(p.store.Executable()); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := p.supervisor.Clean(ctx); err != nil {
		return err
	}
	if sandboxes, err := p.store.Sandboxes(); err != nil || len(sandboxes) > 0 {
		return err
	}
	return p.supervisor.AwaitExit(ctx)
}

// Purge deletes every sandbox, checkpoint and volume of every environment in the store, and then cleans it.
func (p *Platform) Purge(ctx context.Context) error {
	sandboxes, sandboxErr := p.store.Sandboxes()
	checkpoints, checkpointErr := p.store.Checkpoints()
	volumes, volumeErr := p.store.Volumes()
	errs := []error{sandboxErr, checkpointErr, volumeErr}
	for _, sandbox := range sandboxes {
		errs = append(errs, p.supervisor.Delete(ctx, sandbox.ID))
	}
	for _, checkpoint := range checkpoints {
		errs = append(errs, p.supervisor.DeleteCheckpoint(ctx, checkpoint.ID))
	}
	for _, volume := range volumes {
		errs = append(errs, p.supervisor.DeleteVolume(ctx, volume.ID))
	}
	return errors.Join(append(errs, p.Clean(ctx))...)
}
