package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/await"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
)

type snapshot struct {
	named
	ID, Status string
	Failure    failure
	CreatedAt  time.Time `json:"created_at"`
}

func (s snapshot) describe() driver.Checkpoint {
	return driver.Checkpoint{ID: s.ID, Name: driver.TrimUnique(s.DisplayName), CreatedAt: s.CreatedAt}
}

// Capture takes the disk alone, since a capture of memory ends the sandbox.
func (p *Platform) Capture(ctx context.Context, sandboxID, name string, replaces *driver.Checkpoint) (driver.Checkpoint, error) {
	unique := driver.UniqueName(name) // The old capture holds the name until the new one exists.
	begun, err := call[snapshot](httpapi.Uninterruptible(ctx), p,
		withJSON(createSnapshot.at(sandboxID), map[string]string{"display_name": unique, "capture_mode": "disk"}))
	if errors.Is(err, driver.ErrOutcomeUnknown) {
		err = fmt.Errorf("%w. If a snapshot named %s appears in the account, it is this one: remove it", err, unique)
	}
	if err != nil {
		return driver.Checkpoint{}, inSandbox(sandboxID, err)
	}
	return await.Capture(ctx, p, begun.describe(), replaces, func() (bool, error) {
		latest, err := call[snapshot](ctx, p, getSnapshot.at(begun.ID))
		if latest.Status == statusFailed {
			err = fmt.Errorf("the snapshot failed: %s", latest.Failure)
		}
		return latest.Status == statusReady, err
	})
}

// Checkpoint reads the list: a 404 from a route that is only inferred would prove nothing.
func (p *Platform) Checkpoint(ctx context.Context, ref driver.CheckpointRef) (driver.Checkpoint, error) {
	checkpoints, err := p.ListCheckpoints(ctx)
	if err != nil {
		return driver.Checkpoint{}, err
	}
	return ref.Find(checkpoints)
}

// ListCheckpoints gives the snapshots that are ready, newest first.
func (p *Platform) ListCheckpoints(ctx context.Context) (checkpoints []driver.Checkpoint, err error) {
	listed, err := p.list(ctx, listSnapshots.at())
	for _, found := range listed.Snapshots {
		if found.Status == statusReady {
			checkpoints = append(checkpoints, found.describe())
		}
	}
	slices.SortStableFunc(checkpoints, func(a, b driver.Checkpoint) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return checkpoints, httpapi.RouteExists(err)
}

// DeleteCheckpoint waits for its operation.
func (p *Platform) DeleteCheckpoint(ctx context.Context, checkpoint driver.Checkpoint) error {
	return driver.IgnoreNotFound(p.finish(ctx, deleteSnapshot.at(checkpoint.ID)))
}
