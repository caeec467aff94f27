package kubernetes

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"terraform-provider-sandbox/internal/client/await"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
)

// A checkpoint is an image in the registry, under the tag SCOPE.ID.NAME, so one request lists them all. Its ID holds its time.

// heldName is that of a checkpoint that has been deleted, and that a sandbox still needs as the base of its own captures.
const heldName = driver.InternalPrefix + "held"

func newCheckpointID() string {
	return "ckpt-" + strconv.FormatInt(time.Now().UnixMilli(), 36) + "-" + driver.RandomName(8)
}

func (p *Platform) tagPrefix(ctx context.Context) (string, error) {
	scope, err := p.Scope(ctx)
	return derivedName("scope", scope) + ".", err
}

func (p *Platform) tagOf(ctx context.Context, checkpoint driver.Checkpoint) (name.Tag, error) {
	prefix, err := p.tagPrefix(ctx)
	if err != nil {
		return name.Tag{}, err
	}
	return name.NewTag(p.config.Registry + ":" + prefix + checkpoint.ID + "." + checkpoint.Name)
}

// allCheckpoints includes the held ones.
func (p *Platform) allCheckpoints(ctx context.Context) (checkpoints []driver.Checkpoint, _ error) {
	prefix, scopeErr := p.tagPrefix(ctx)
	repository, err := name.NewRepository(p.config.Registry)
	if err := cmp.Or(scopeErr, err); err != nil {
		return nil, err
	}
	tags, err := remote.List(repository, p.registryOptions(ctx)...)
	if hasCode(err, transport.NameUnknownErrorCode) {
		return nil, nil // Nothing has been pushed to it yet.
	}
	for _, tag := range tags {
		rest, ours := strings.CutPrefix(tag, prefix)
		id, name, _ := strings.Cut(rest, ".")
		if parts := strings.Split(id, "-"); ours && len(parts) == 3 {
			created, _ := strconv.ParseInt(parts[1], 36, 64)
			checkpoints = append(checkpoints, driver.Checkpoint{ID: id, Name: name, CreatedAt: time.UnixMilli(created)})
		}
	}
	slices.SortFunc(checkpoints, func(a, b driver.Checkpoint) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return checkpoints, registryFailed("listing "+p.config.Registry, err)
}

// ListCheckpoints returns the scope's checkpoints, newest first.
func (p *Platform) ListCheckpoints(ctx context.Context) ([]driver.Checkpoint, error) {
	all, err := p.allCheckpoints(ctx)
	return slices.DeleteFunc(all, func(checkpoint driver.Checkpoint) bool { return checkpoint.Name == heldName }), err
}

// Checkpoint implements driver.Checkpoints.
func (p *Platform) Checkpoint(ctx context.Context, ref driver.CheckpointRef) (driver.Checkpoint, error) {
	all, err := p.ListCheckpoints(ctx)
	if err != nil {
		return driver.Checkpoint{}, err
	}
	return ref.Find(all)
}

// Capture pushes what the sandbox has changed as one more layer on its image.
func (p *Platform) Capture(ctx context.Context, sandboxID, name string, replaces *driver.Checkpoint) (driver.Checkpoint, error) {
	if err := p.CheckDial(ctx, sandboxID); err != nil {
		return driver.Checkpoint{}, err
	}
	directory, err := os.MkdirTemp("", "sandbox-capture")
	if err != nil {
		return driver.Checkpoint{}, err
	}
	defer os.RemoveAll(directory)
	image, err := p.captureImage(ctx, sandboxID, directory)
	captured := driver.Checkpoint{ID: newCheckpointID(), Name: name}
	if err == nil {
		err = p.push(ctx, captured, image)
	}
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	// Even a push that failed may have arrived.
	captured, lookErr := p.Checkpoint(ctx, captured.Ref())
	if lookErr != nil {
		return driver.Checkpoint{}, cmp.Or(err, lookErr)
	}
	if replaces != nil {
		return captured, await.Discard(ctx, p, *replaces)
	}
	return captured, nil
}

// push gives each tag a manifest of its own, since a registry deletes by digest.
func (p *Platform) push(ctx context.Context, checkpoint driver.Checkpoint, image v1.Image) error {
	tag, err := p.tagOf(ctx, checkpoint)
	if err != nil {
		return err
	}
	image, _ = mutate.Annotations(image, map[string]string{prefix + "tag": tag.TagStr()}).(v1.Image)
	return registryFailed("pushing to "+p.config.Registry, remote.Write(tag, image, p.registryOptions(ctx)...))
}

// RenameCheckpoint keeps the ID.
func (p *Platform) RenameCheckpoint(ctx context.Context, checkpoint driver.Checkpoint, name string) error {
	tag, err := p.tagOf(ctx, checkpoint)
	if err != nil {
		return err
	}
	image, err := remote.Image(tag, p.registryOptions(ctx)...)
	if err != nil {
		return registryFailed("reading "+tag.String(), err)
	}
	if err := p.push(ctx, driver.Checkpoint{ID: checkpoint.ID, Name: name}, image); err != nil {
		return err
	}
	return p.untag(ctx, checkpoint)
}

func (p *Platform) untag(ctx context.Context, checkpoint driver.Checkpoint) error {
	tag, err := p.tagOf(ctx, checkpoint)
	if err != nil {
		return err
	}
	manifest, err := remote.Get(tag, p.registryOptions(ctx)...)
	if err == nil {
		err = remote.Delete(tag.Context().Digest(manifest.Digest.String()), p.registryOptions(ctx)...)
	}
	if hasCode(err, transport.ManifestUnknownErrorCode) {
		return nil
	}
	return registryFailed("deleting "+tag.String()+", which the registry must allow", err)
}

// inUse returns the IDs of the checkpoints that live sandboxes have booted from.
func (p *Platform) inUse(ctx context.Context) (map[string]bool, error) {
	_, sandboxes, err := p.objects(ctx)
	used := map[string]bool{}
	for _, sandbox := range sandboxes {
		used[sandbox.record().Checkpoint] = true
	}
	return used, err
}

// DeleteCheckpoint only hides one that a sandbox has booted from, until that has gone.
func (p *Platform) DeleteCheckpoint(ctx context.Context, checkpoint driver.Checkpoint) error {
	used, err := p.inUse(ctx)
	if err == nil && used[checkpoint.ID] {
		err = p.RenameCheckpoint(ctx, checkpoint, heldName)
	} else if err == nil {
		err = p.untag(ctx, checkpoint)
	}
	if err != nil && !hasCode(err, transport.ManifestUnknownErrorCode) {
		return err
	}
	return p.dropHeld(ctx)
}

// dropHeld deletes the held checkpoints whose sandboxes have been deleted or have expired.
func (p *Platform) dropHeld(ctx context.Context) error {
	all, err := p.allCheckpoints(ctx)
	held := slices.DeleteFunc(all, func(checkpoint driver.Checkpoint) bool { return checkpoint.Name != heldName })
	if err != nil || len(held) == 0 {
		return err
	}
	used, err := p.inUse(ctx)
	for _, checkpoint := range held {
		if err == nil && !used[checkpoint.ID] {
			err = p.untag(ctx, checkpoint)
		}
	}
	return err
}
