package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/httpapi"
)

type snapshot struct {
	named
	ID, Status string
	Failure    failure
	CreatedAt  time.Time `json:"created_at"`
}

func (s snapshot) describe() client.Checkpoint {
	return client.Checkpoint{ID: s.ID, Name: client.Plain(s.DisplayName), CreatedAt: s.CreatedAt}
}

// Capture takes the disk alone, since a capture of memory ends the sandbox.
func (p *Platform) Capture(ctx context.Context, sandboxID, name string, replaces *client.Checkpoint) (client.Checkpoint, error) {
	unique := client.Unique(name) // The old capture holds the name until the new one exists.
	begun, err := call[snapshot](httpapi.SeeThrough(ctx), p, withJSON(createSnapshot.at(sandboxID), map[string]string{"display_name": unique, "capture_mode": "disk"}))
	if errors.Is(err, client.ErrOutcomeUnknown) {
		err = fmt.Errorf("%w. If a snapshot named %s appears in the account, it is this one: remove it", err, unique)
	}
	if err != nil {
		return client.Checkpoint{}, inSandbox(sandboxID, err)
	}
	return client.FinishCapture(ctx, p, begun.describe(), replaces, func() (bool, error) {
		latest, err := call[snapshot](ctx, p, getSnapshot.at(begun.ID))
		if latest.Status == statusFailed {
			err = fmt.Errorf("the snapshot failed: %s", latest.Failure)
		}
		return latest.Status == statusReady, err
	})
}

// Checkpoint reads the list: a 404 from a route that is only inferred would prove nothing.
func (p *Platform) Checkpoint(ctx context.Context, ref client.CheckpointRef) (client.Checkpoint, error) {
	checkpoints, err := p.ListCheckpoints(ctx)
	if err != nil {
		return client.Checkpoint{}, err
	}
	return ref.Find(checkpoints)
}

// ListCheckpoints gives the snapshots that are ready, newest first.
func (p *Platform) ListCheckpoints(ctx context.Context) (checkpoints []client.Checkpoint, err error) {
	listed, err := p.list(ctx, listSnapshots.at())
	for _, found := range listed.Snapshots {
		if found.Status == statusReady {
			checkpoints = append(checkpoints, found.describe())
		}
	}
	slices.SortStableFunc(checkpoints, func(a, b client.Checkpoint) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return checkpoints, httpapi.RouteExists(err)
}

// DeleteCheckpoint waits for its operation.
func (p *Platform) DeleteCheckpoint(ctx context.Context, checkpoint client.Checkpoint) error {
	return client.UnlessGone(p.finish(ctx, deleteSnapshot.at(checkpoint.ID)))
}
