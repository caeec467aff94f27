package client

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
)

var checkpointName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// CheckCheckpointName refuses a name that some platform would refuse or alter.
func CheckCheckpointName(name string) error {
	if !checkpointName.MatchString(name) {
		return fmt.Errorf("%q is not a checkpoint name: use up to 63 letters, digits, dots, hyphens and underscores, "+
			"starting with a letter or digit", name)
	}
	if strings.HasPrefix(name, driver.InternalPrefix) {
		return fmt.Errorf("names that start with %q are reserved for templates and forks", driver.InternalPrefix)
	}
	return nil
}

func (c *Client) checkpoints() (driver.Checkpoints, error) {
	return implementation[driver.Checkpoints](c, driver.FeatureCheckpoint)
}

// Naming is the name that a checkpoint should have.
type Naming struct {
	Name      string
	Overwrite bool // Another checkpoint that has the name may be deleted.
}

// Capture checkpoints a sandbox. The previous capture, if any, goes only once the new one exists.
// With an error it still returns a checkpoint that was made.
func (c *Client) Capture(ctx context.Context, sandboxID string, naming Naming, previous *driver.Checkpoint) (driver.Checkpoint, error) {
	checkpoints, err := c.checkpoints()
	if err != nil {
		return driver.Checkpoint{}, err
	}
	unlock, err := c.lock(ctx, "checkpoint-"+naming.Name)
	if err != nil {
		return driver.Checkpoint{}, err
	}
	defer unlock()
	holder, err := c.claimName(ctx, naming, previous)
	if err != nil {
		return driver.Checkpoint{}, err
	}
	captured, err := checkpoints.Capture(ctx, sandboxID, naming.Name, holder)
	if err != nil || previous == nil || holder != nil && holder.ID == previous.ID {
		return captured, err
	}
	if err := c.DeleteCheckpoint(ctx, previous.Ref()); err != nil {
		return captured, fmt.Errorf("the previous capture, %s, could not be deleted, so delete it by hand: %w", previous.ID, err)
	}
	return captured, nil
}

// claimName gives the checkpoint that has the name now, if there is one and it may be replaced.
func (c *Client) claimName(ctx context.Context, naming Naming, own *driver.Checkpoint) (*driver.Checkpoint, error) {
	if !c.Supports(driver.FeatureCheckpointName) {
		return nil, nil
	}
	holder, err := c.Checkpoint(ctx, driver.CheckpointRef{Name: naming.Name})
	switch {
	case errors.Is(err, driver.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case naming.Overwrite || own != nil && own.ID == holder.ID:
		return &holder, nil
	}
	return nil, driver.WithAttribute("name", fmt.Errorf("%w: a checkpoint named %q exists. Choose another name, "+
		"or set overwrite = true to replace it", driver.ErrNameTaken, naming.Name))
}

// RenameCheckpoint gives a capture another name.
func (c *Client) RenameCheckpoint(ctx context.Context, ref driver.CheckpointRef, naming Naming) error {
	renamer, ok := c.platform.(driver.Renamer)
	if !ok {
		return c.capabilities.Require(driver.FeatureRename) // Which is nil where only state holds names.
	}
	unlock, err := c.lock(ctx, "checkpoint-"+naming.Name)
	if err != nil {
		return err
	}
	defer unlock()
	own, err := c.Checkpoint(ctx, ref)
	if err != nil {
		return fmt.Errorf("checkpoint %s: %w", ref, err)
	}
	holder, err := c.claimName(ctx, naming, &own)
	if err != nil || own.Name == naming.Name {
		return err
	}
	if holder != nil {
		if err := c.DeleteCheckpoint(ctx, holder.Ref()); err != nil {
			return err
		}
	}
	return renamer.RenameCheckpoint(ctx, own, naming.Name)
}

// Checkpoint finds one checkpoint, or gives ErrNotFound.
func (c *Client) Checkpoint(ctx context.Context, ref driver.CheckpointRef) (driver.Checkpoint, error) {
	if err := c.capabilities.Require(driver.FeatureCheckpointName); err != nil && ref.ID == "" {
		return driver.Checkpoint{}, err
	}
	checkpoints, err := c.checkpoints()
	if err != nil {
		return driver.Checkpoint{}, err
	}
	return checkpoints.Checkpoint(ctx, ref)
}

// ListCheckpoints gives the scope's checkpoints, oldest first, less those behind templates and forks.
func (c *Client) ListCheckpoints(ctx context.Context) ([]driver.Checkpoint, error) {
	checkpoints, err := c.checkpoints()
	if err != nil {
		return nil, errors.New(err.Error()) // No attribute asked for it.
	}
	all, err := checkpoints.ListCheckpoints(ctx)
	slices.SortStableFunc(all, func(a, b driver.Checkpoint) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return slices.DeleteFunc(all, func(checkpoint driver.Checkpoint) bool {
		return strings.HasPrefix(checkpoint.Name, driver.InternalPrefix)
	}), err
}

// DeleteCheckpoint deletes the capture referred to, and never one that has since taken its name.
func (c *Client) DeleteCheckpoint(ctx context.Context, ref driver.CheckpointRef) error {
	checkpoints, err := c.checkpoints()
	if err != nil {
		return err
	}
	checkpoint, err := checkpoints.Checkpoint(ctx, ref)
	if err != nil {
		return driver.IgnoreNotFound(err)
	}
	return checkpoints.DeleteCheckpoint(ctx, checkpoint)
}

func (c *Client) bootableCheckpoint(ctx context.Context, ref driver.CheckpointRef) (driver.CheckpointRef, error) {
	checkpoint, err := c.Checkpoint(ctx, ref)
	if errors.Is(err, driver.ErrNotFound) {
		err = fmt.Errorf("checkpoint %q does not exist here, or was captured again since the plan: "+
			"check its name and the provider's scope, and plan again. To copy a sandbox, use fork_of", ref)
	}
	return checkpoint.Ref(), err
}
