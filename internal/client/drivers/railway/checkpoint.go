package railway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/client/drivers/railway/api"
	"terraform-provider-sandbox/internal/support/wait"
)

// describeCheckpoint takes the time of capture for the ID. Railway's own ID is the name, which a
// rename changes and a new capture keeps.
func describeCheckpoint(checkpoint api.Checkpoint) driver.Checkpoint {
	return driver.Checkpoint{
		ID: "ckpt-" + strconv.FormatInt(checkpoint.CreatedAt.UnixMilli(), 10), Name: checkpoint.Id, CreatedAt: checkpoint.CreatedAt,
	}
}

func (p *Platform) readCheckpoints(ctx context.Context, _ []struct{}) (map[struct{}][]driver.Checkpoint, error) {
	environment, err := p.Scope(ctx)
	if err != nil {
		return nil, err
	}
	answer, err := api.ListCheckpoints(ctx, p, environment)
	var checkpoints []driver.Checkpoint
	for _, checkpoint := range answer.SandboxCheckpoints {
		checkpoints = append(checkpoints, describeCheckpoint(checkpoint))
	}
	return map[struct{}][]driver.Checkpoint{{}: checkpoints}, err
}

// ListCheckpoints gives the environment's checkpoints, newest first.
func (p *Platform) ListCheckpoints(ctx context.Context) ([]driver.Checkpoint, error) {
	shared, err := p.checkpoints.Get(ctx, struct{}{})
	return slices.Clone(shared), err
}

// Checkpoint filters the list, since Railway cannot read one.
func (p *Platform) Checkpoint(ctx context.Context, ref driver.CheckpointRef) (driver.Checkpoint, error) {
	all, err := p.ListCheckpoints(ctx)
	if err != nil {
		return driver.Checkpoint{}, err
	}
	return ref.Find(all)
}

// Capture relies on Railway to replace a checkpoint of the same name.
func (p *Platform) Capture(ctx context.Context, sandboxID, name string, replaces *driver.Checkpoint) (driver.Checkpoint, error) {
	environment, err := p.Scope(ctx)
	if err != nil {
		return driver.Checkpoint{}, err
	}
	stop := p.keepAlive(ctx, sandboxID)
	defer stop()
	answer, err := api.CreateCheckpoint(httpapi.Uninterruptible(ctx), p, environment, sandboxID, name)
	if err == nil {
		return describeCheckpoint(answer.SandboxCheckpointCreate), nil
	}
	if reason, ok := refused(err); ok && !reason.denied() {
		return driver.Checkpoint{}, cmp.Or(p.requireRunning(ctx, sandboxID), err)
	}
	return p.confirm(ctx, err, name, func(found driver.Checkpoint, exists bool) bool {
		return exists && (replaces == nil || found.ID != replaces.ID)
	})
}

// confirm settles a mutation whose outcome is unknown, by what holds a name afterwards. No
// mutation is conditional, so sending it again could hit a capture that someone else has made.
func (p *Platform) confirm(
	ctx context.Context, cause error, name string, took func(found driver.Checkpoint, exists bool) bool,
) (driver.Checkpoint, error) {
	if !errors.Is(cause, driver.ErrOutcomeUnknown) {
		return driver.Checkpoint{}, cause
	}
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	for pause := 250 * time.Millisecond; pause <= searchTime; pause *= 2 {
		found, err := p.Checkpoint(ctx, driver.CheckpointRef{Name: name})
		if (err == nil || errors.Is(err, driver.ErrNotFound)) && took(found, err == nil) {
			return found, nil
		}
		_ = wait.Sleep(ctx, pause)
	}
	return driver.Checkpoint{}, fmt.Errorf("%w. Checkpoint %q does not show the change, so apply again", cause, name)
}

// RenameCheckpoint fails if the name is taken.
func (p *Platform) RenameCheckpoint(ctx context.Context, checkpoint driver.Checkpoint, name string) error {
	environment, err := p.Scope(ctx)
	if err == nil {
		_, err = api.RenameCheckpoint(httpapi.Uninterruptible(ctx), p, environment, checkpoint.Name, name)
		_, err = p.confirm(ctx, err, name, func(found driver.Checkpoint, _ bool) bool { return found.ID == checkpoint.ID })
	}
	return err
}

// DeleteCheckpoint deletes by name. The client has just checked which capture has it.
func (p *Platform) DeleteCheckpoint(ctx context.Context, checkpoint driver.Checkpoint) error {
	environment, err := p.Scope(ctx)
	if err == nil {
		_, err = api.DeleteCheckpoint(ctx, p, environment, checkpoint.Name)
		_, err = p.confirm(ctx, err, checkpoint.Name, func(found driver.Checkpoint, _ bool) bool { return found.ID != checkpoint.ID })
	}
	return err
}
