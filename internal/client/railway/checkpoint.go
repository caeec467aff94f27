package railway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/httpapi"
	"terraform-provider-sandbox/internal/client/railway/api"
)

// describeCheckpoint takes the time of capture for the ID. Railway's own ID is the name, which a
// rename changes and a new capture keeps.
func describeCheckpoint(checkpoint api.Checkpoint) client.Checkpoint {
	return client.Checkpoint{ID: "ckpt-" + strconv.FormatInt(checkpoint.CreatedAt.UnixMilli(), 10), Name: checkpoint.Id, CreatedAt: checkpoint.CreatedAt}
}

func (p *Platform) readCheckpoints(ctx context.Context, _ []struct{}) (map[struct{}][]client.Checkpoint, error) {
	environment, err := p.Scope(ctx)
	if err != nil {
		return nil, err
	}
	answer, err := api.ListCheckpoints(ctx, p, environment)
	var checkpoints []client.Checkpoint
	for _, checkpoint := range answer.SandboxCheckpoints {
		checkpoints = append(checkpoints, describeCheckpoint(checkpoint))
	}
	return map[struct{}][]client.Checkpoint{{}: checkpoints}, err
}

// ListCheckpoints gives the environment's checkpoints, newest first.
func (p *Platform) ListCheckpoints(ctx context.Context) ([]client.Checkpoint, error) {
	shared, err := p.checkpoints.Get(ctx, struct{}{})
	return slices.Clone(shared), err
}

// Checkpoint filters the list, since Railway cannot read one.
func (p *Platform) Checkpoint(ctx context.Context, ref client.CheckpointRef) (client.Checkpoint, error) {
	all, err := p.ListCheckpoints(ctx)
	if err != nil {
		return client.Checkpoint{}, err
	}
	return ref.Find(all)
}

// Capture relies on Railway to replace a checkpoint of the same name.
func (p *Platform) Capture(ctx context.Context, sandboxID, name string, replaces *client.Checkpoint) (client.Checkpoint, error) {
	environment, err := p.Scope(ctx)
	if err != nil {
		return client.Checkpoint{}, err
	}
	stop := p.keepAlive(ctx, sandboxID)
	defer stop()
	answer, err := api.CreateCheckpoint(httpapi.SeeThrough(ctx), p, environment, sandboxID, name)
	if err == nil {
		return describeCheckpoint(answer.SandboxCheckpointCreate), nil
	}
	if reason, ok := refused(err); ok && !reason.denied() {
		return client.Checkpoint{}, cmp.Or(p.requireRunning(ctx, sandboxID), err)
	}
	return p.confirm(ctx, err, name, func(found client.Checkpoint, exists bool) bool {
		return exists && (replaces == nil || found.ID != replaces.ID)
	})
}

// confirm settles a mutation whose outcome is unknown, by what holds a name afterwards. No
// mutation is conditional, so sending it again could hit a capture that someone else has made.
func (p *Platform) confirm(ctx context.Context, cause error, name string, took func(found client.Checkpoint, exists bool) bool) (client.Checkpoint, error) {
	if !errors.Is(cause, client.ErrOutcomeUnknown) {
		return client.Checkpoint{}, cause
	}
	ctx, cancel := client.Linger(ctx)
	defer cancel()
	for pause := 250 * time.Millisecond; pause <= searchTime; pause *= 2 {
		found, err := p.Checkpoint(ctx, client.CheckpointRef{Name: name})
		if (err == nil || errors.Is(err, client.ErrNotFound)) && took(found, err == nil) {
			return found, nil
		}
		_ = client.Sleep(ctx, pause)
	}
	return client.Checkpoint{}, fmt.Errorf("%w. Checkpoint %q does not show the change, so apply again", cause, name)
}

// RenameCheckpoint fails if the name is taken.
func (p *Platform) RenameCheckpoint(ctx context.Context, checkpoint client.Checkpoint, name string) error {
	environment, err := p.Scope(ctx)
	if err == nil {
		_, err = api.RenameCheckpoint(httpapi.SeeThrough(ctx), p, environment, checkpoint.Name, name)
		_, err = p.confirm(ctx, err, name, func(found client.Checkpoint, _ bool) bool { return found.ID == checkpoint.ID })
	}
	return err
}

// DeleteCheckpoint deletes by name. The client has just checked which capture has it.
func (p *Platform) DeleteCheckpoint(ctx context.Context, checkpoint client.Checkpoint) error {
	environment, err := p.Scope(ctx)
	if err == nil {
		_, err = api.DeleteCheckpoint(ctx, p, environment, checkpoint.Name)
		_, err = p.confirm(ctx, err, checkpoint.Name, func(found client.Checkpoint, _ bool) bool { return found.ID != checkpoint.ID })
	}
	return err
}
