package client

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// internalPrefix starts the names of the checkpoints behind templates and forks.
const internalPrefix = "tf-internal-"

var checkpointName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// CheckCheckpointName refuses a name that some platform would refuse or alter.
func CheckCheckpointName(name string) error {
	if !checkpointName.MatchString(name) {
		return fmt.Errorf("%q is not a checkpoint name: use up to 63 letters, digits, dots, hyphens and underscores, starting with a letter or digit", name)
	}
	if strings.HasPrefix(name, internalPrefix) {
		return fmt.Errorf("names that start with %q are reserved for templates and forks", internalPrefix)
	}
	return nil
}

// Naming is the name that a checkpoint should have.
type Naming struct {
	Name      string
	Overwrite bool // Another checkpoint that has the name may be deleted.
}

// Capture checkpoints a sandbox. The previous capture, if any, goes only once the new one exists.
// With an error it still returns a checkpoint that was made.
func (c *Client) Capture(ctx context.Context, sandboxID string, naming Naming, previous *Checkpoint) (Checkpoint, error) {
	unlock, err := c.lock(ctx, "checkpoint-"+naming.Name)
	if err != nil {
		return Checkpoint{}, err
	}
	defer unlock()
	holder, err := c.claimName(ctx, naming, previous)
	if err != nil {
		return Checkpoint{}, err
	}
	captured, err := c.platform.Capture(ctx, sandboxID, naming.Name, holder)
	if err != nil || previous == nil || holder != nil && holder.ID == previous.ID {
		return captured, err
	}
	return captured, leftBehind(*previous, c.DeleteCheckpoint(ctx, previous.Ref()))
}

// NamesCheckpoints tells whether the platform has a place for a checkpoint's name.
func (c *Client) NamesCheckpoints() bool {
	return c.Capabilities(BootDefault).Require(FeatureCheckpointName) == nil
}

// claimName gives the checkpoint that has the name now, if there is one and it may be replaced.
func (c *Client) claimName(ctx context.Context, naming Naming, own *Checkpoint) (*Checkpoint, error) {
	if !c.NamesCheckpoints() {
		return nil, nil
	}
	holder, err := c.platform.Checkpoint(ctx, CheckpointRef{Name: naming.Name})
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case naming.Overwrite || own != nil && own.ID == holder.ID:
		return &holder, nil
	}
	return nil, Blame("name", fmt.Errorf("%w: a checkpoint named %q exists. Choose another name, or set overwrite = true to replace it", ErrNameTaken, naming.Name))
}

// RenameCheckpoint gives a capture another name.
func (c *Client) RenameCheckpoint(ctx context.Context, ref CheckpointRef, naming Naming) error {
	renamer, ok := c.platform.(Renamer)
	if !ok {
		return c.Capabilities(BootDefault).Require(FeatureRename) // Which is nil where only state holds names.
	}
	unlock, err := c.lock(ctx, "checkpoint-"+naming.Name)
	if err != nil {
		return err
	}
	defer unlock()
	own, err := c.platform.Checkpoint(ctx, ref)
	if err != nil {
		return fmt.Errorf("checkpoint %s: %w", ref, err)
	}
	holder, err := c.claimName(ctx, naming, &own)
	if err != nil || own.Name == naming.Name {
		return err
	}
	if holder != nil {
		if err := c.platform.DeleteCheckpoint(ctx, *holder); err != nil {
			return err
		}
	}
	return renamer.RenameCheckpoint(ctx, own, naming.Name)
}

// Checkpoint finds one checkpoint, or gives ErrNotFound.
func (c *Client) Checkpoint(ctx context.Context, ref CheckpointRef) (Checkpoint, error) {
	if err := c.Capabilities(BootDefault).Require(FeatureCheckpointName); err != nil && ref.ID == "" {
		return Checkpoint{}, err
	}
	return c.platform.Checkpoint(ctx, ref)
}

// ListCheckpoints gives the scope's checkpoints, oldest first, less those behind templates and forks.
func (c *Client) ListCheckpoints(ctx context.Context) ([]Checkpoint, error) {
	if err := c.Capabilities(BootDefault).Require(FeatureCheckpoint); err != nil {
		return nil, errors.Unwrap(err) // No attribute asked for it.
	}
	all, err := c.platform.ListCheckpoints(ctx)
	slices.SortStableFunc(all, func(a, b Checkpoint) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return slices.DeleteFunc(all, func(checkpoint Checkpoint) bool { return strings.HasPrefix(checkpoint.Name, internalPrefix) }), err
}

// DeleteCheckpoint deletes the capture referred to, and never one that has since taken its name.
func (c *Client) DeleteCheckpoint(ctx context.Context, ref CheckpointRef) error {
	checkpoint, err := c.platform.Checkpoint(ctx, ref)
	if err != nil {
		return UnlessGone(err)
	}
	return c.platform.DeleteCheckpoint(ctx, checkpoint)
}

// FinishCapture is the end of Capture for a platform that captures in the background. It deletes
// a capture that fails or is given up, and the one that it replaces only once it is ready.
func FinishCapture(ctx context.Context, platform Checkpoints, begun Checkpoint, replaces *Checkpoint, ready func() (bool, error)) (Checkpoint, error) {
	err := Poll(ctx, ready)
	ctx, cancel := Linger(ctx)
	defer cancel()
	switch {
	case err != nil:
		return Checkpoint{}, errors.Join(err, leftBehind(begun, platform.DeleteCheckpoint(ctx, begun)))
	case replaces != nil:
		err = leftBehind(*replaces, platform.DeleteCheckpoint(ctx, *replaces))
	}
	return begun, err
}

func leftBehind(checkpoint Checkpoint, deleteErr error) error {
	if deleteErr == nil {
		return nil
	}
	return fmt.Errorf("checkpoint %s is no longer needed and could not be deleted, so delete it by hand: %w", checkpoint.ID, deleteErr)
}

func (c *Client) bootableCheckpoint(ctx context.Context, ref CheckpointRef) (CheckpointRef, error) {
	checkpoint, err := c.Checkpoint(ctx, ref)
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("checkpoint %q does not exist here, or was captured again since the plan: check its name and the provider's scope, and plan again. To copy a sandbox, use fork_of", ref)
	}
	return checkpoint.Ref(), err
}

func (c *Client) forkThroughCheckpoint(ctx context.Context, spec Spec) (Sandbox, error) {
	checkpoint, err := c.platform.Capture(ctx, spec.Boot.ForkOf, internalPrefix+"fork-"+RandomName(16), nil)
	var sandbox Sandbox
	if err = Blame(string(BootFork), err); err == nil {
		spec.Boot = Boot{Kind: BootCheckpoint, Checkpoint: checkpoint.Ref()}
		sandbox, err = c.boot(ctx, spec)
	}
	if checkpoint.ID == "" {
		return sandbox, err
	}
	ctx, cancel := Linger(ctx)
	defer cancel()
	return sandbox, errors.Join(err, leftBehind(checkpoint, c.platform.DeleteCheckpoint(ctx, checkpoint)))
}
