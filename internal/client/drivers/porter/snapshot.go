package porter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/await"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/support/wait"
)

const (
	snapshotReady  = "ready"
	snapshotFailed = "failed"
)

type snapshot struct {
	ID, Status    string
	SandboxID     string `json:"sandbox_id"`
	CreatedMillis int64  `json:"t_created_unix_ms"`
	FailureReason string `json:"failure_reason"`
}

func (s snapshot) describe(name string) driver.Checkpoint {
	checkpoint := driver.Checkpoint{ID: s.ID, Name: name}
	if s.CreatedMillis != 0 {
		checkpoint.CreatedAt = time.UnixMilli(s.CreatedMillis)
	}
	return checkpoint
}

// snapshots lists those of one sandbox, or with no ID all of them.
func (p *Platform) snapshots(ctx context.Context, sandboxID string) ([]snapshot, error) {
	path := "/v1/snapshot"
	if sandboxID != "" {
		path += "?sandbox_id=" + url.QueryEscape(sandboxID)
	}
	listed, err := get[struct{ Snapshots []snapshot }](ctx, p, "list snapshots", path)
	return listed.Snapshots, httpapi.RouteExists(err)
}

// snapshot confirms an absence with the list, since older clusters lack the route for one.
func (p *Platform) snapshot(ctx context.Context, id string) (snapshot, error) {
	reply, err := p.send(ctx, httpapi.Request{
		Operation: "read the snapshot", Method: http.MethodGet, URL: "/v1/snapshot/" + url.PathEscape(id),
	})
	if reply.Status != http.StatusNotFound && reply.Status != http.StatusMethodNotAllowed {
		return httpapi.Decode[snapshot](reply, err)
	}
	all, err := p.snapshots(ctx, "")
	if index := slices.IndexFunc(all, func(found snapshot) bool { return found.ID == id }); index >= 0 {
		return all[index], nil
	}
	return snapshot{}, cmp.Or(err, driver.ErrNotFound)
}

// Capture has no name to send.
func (p *Platform) Capture(ctx context.Context, sandboxID, name string, replaces *driver.Checkpoint) (driver.Checkpoint, error) {
	begun, err := p.beginSnapshot(ctx, sandboxID)
	if err != nil {
		return driver.Checkpoint{}, err
	}
	latest := begun
	return await.Capture(ctx, p, begun.describe(name), replaces, func() (ready bool, err error) {
		if latest.Status != snapshotReady {
			latest, err = p.snapshot(ctx, begun.ID)
		}
		if latest.Status == snapshotFailed {
			err = fmt.Errorf("the snapshot failed: %s", cmp.Or(latest.FailureReason, "Porter gives no reason"))
		}
		return latest.Status == snapshotReady, err
	})
}

// beginSnapshot finds the snapshot of a lost reply by what is new among the sandbox's.
func (p *Platform) beginSnapshot(ctx context.Context, sandboxID string) (snapshot, error) {
	unlock, err := p.capturing.Lock(ctx, sandboxID)
	if err != nil {
		return snapshot{}, err
	}
	defer unlock()
	before, err := p.snapshots(ctx, sandboxID)
	if err != nil {
		return snapshot{}, err
	}
	begun, err := httpapi.Decode[snapshot](p.send(httpapi.Uninterruptible(ctx), httpapi.Request{
		Operation: "take a snapshot", Method: http.MethodPost, URL: sandboxPath(sandboxID) + "/snapshot", Body: []byte(`{"mode":"filesystem"}`),
	}))
	if !errors.Is(err, driver.ErrOutcomeUnknown) {
		return begun, p.explain(ctx, sandboxID, err)
	}
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	after, listErr := p.snapshots(ctx, sandboxID)
	after = slices.DeleteFunc(after, func(found snapshot) bool {
		return slices.ContainsFunc(before, func(old snapshot) bool { return old.ID == found.ID })
	})
	if listErr == nil && len(after) == 1 {
		return after[0], nil
	}
	return snapshot{},
		fmt.Errorf("%w. No one new snapshot of sandbox %s could be found: delete any that appears, and apply again", err, sandboxID)
}

// Checkpoint finds a template's snapshot by its builder's tag, for as long as Porter keeps the builder's record.
func (p *Platform) Checkpoint(ctx context.Context, ref driver.CheckpointRef) (driver.Checkpoint, error) {
	if ref.ID != "" {
		found, err := p.snapshot(ctx, ref.ID)
		if err == nil && found.Status != snapshotReady {
			err = driver.ErrNotFound
		}
		return found.describe(ref.Name), err
	}
	checkpoints, err := p.named(ctx, driver.CheckpointLabel+"="+ref.Name)
	if err != nil {
		return driver.Checkpoint{}, err
	}
	return ref.Find(checkpoints)
}

// ListCheckpoints names only the snapshots behind templates.
func (p *Platform) ListCheckpoints(ctx context.Context) ([]driver.Checkpoint, error) {
	return p.named(ctx, driver.RoleLabel+"="+driver.RoleBuilder)
}

// named lists the snapshots that are ready, with the names that the builders of a tag give them.
func (p *Platform) named(ctx context.Context, tag string) (checkpoints []driver.Checkpoint, err error) {
	builders, err := p.list(ctx, url.Values{"tag": {tag}, "phase": {phaseRunning, phaseSucceeded, phaseFailed, phaseTerminated}})
	if err != nil {
		return nil, err
	}
	names := map[string]string{}
	for _, builder := range builders {
		names[builder.ID] = builder.Tags[driver.CheckpointLabel]
	}
	all, err := p.snapshots(ctx, "")
	for _, found := range all {
		if found.Status == snapshotReady {
			checkpoints = append(checkpoints, found.describe(names[found.SandboxID]))
		}
	}
	return checkpoints, err
}

// DeleteCheckpoint removes the snapshot's record and its data.
func (p *Platform) DeleteCheckpoint(ctx context.Context, checkpoint driver.Checkpoint) error {
	_, err := p.send(ctx, httpapi.Request{
		Operation: "delete the snapshot", Method: http.MethodDelete, URL: "/v1/snapshot/" + url.PathEscape(checkpoint.ID),
	})
	return driver.IgnoreNotFound(err)
}
