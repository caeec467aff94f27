package client

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-sandbox/internal/client/await"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
)

// templateBootAttempts bounds the boots of a template whose cached build other runs keep deleting.
const templateBootAttempts = 5

// bootSource starts a sandbox from its source. It may return before the boot ends.
func (c *Client) bootSource(ctx context.Context, spec driver.Spec) (sandbox driver.Sandbox, err error) {
	switch spec.Boot.Kind {
	case driver.BootTemplate:
		return c.bootTemplate(ctx, spec)
	case driver.BootFork:
		return c.fork(ctx, spec)
	case driver.BootCheckpoint:
		if spec.Boot.Checkpoint, err = c.bootableCheckpoint(ctx, spec.Boot.Checkpoint); err != nil {
			return sandbox, &driver.AttributeError{Attribute: string(driver.BootCheckpoint), Err: err}
		}
	case driver.BootDefault, driver.BootImage:
	}
	return c.platform.Create(ctx, spec)
}

// bootFully returns once the sandbox no longer needs the checkpoint that it boots.
func (c *Client) bootFully(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	sandbox, err := c.platform.Create(ctx, spec)
	if err != nil {
		return sandbox, err
	}
	return await.Boot(ctx, c.platform, sandbox, nil)
}

// bootTemplate builds the recipe again if another run deletes the cached build before the boot has it.
func (c *Client) bootTemplate(ctx context.Context, spec driver.Spec) (sandbox driver.Sandbox, err error) {
	recipe := spec.Boot.Template
	for attempt := 1; ; attempt++ {
		if spec.Boot, err = c.prepareTemplate(ctx, recipe, false); err != nil {
			return driver.Sandbox{}, &driver.AttributeError{Attribute: string(driver.BootTemplate), Err: err}
		}
		sandbox, err = c.bootFully(ctx, spec)
		if err == nil || spec.Boot.Kind != driver.BootCheckpoint || errors.Is(err, driver.ErrOutcomeUnknown) || attempt == templateBootAttempts {
			return sandbox, err
		}
		if _, lookErr := c.Checkpoint(ctx, spec.Boot.Checkpoint); !errors.Is(lookErr, driver.ErrNotFound) || c.discard(ctx, sandbox.ID) != nil {
			return sandbox, err
		}
	}
}

func (c *Client) fork(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	if spec.Network.AllowedEgress == nil && c.Supports(driver.FeatureAllowedEgress) {
		source, err := c.platform.Get(ctx, spec.Boot.ForkOf)
		if source.EgressRestricted {
			err = ErrForkOpensEgress
		}
		if driver.IgnoreNotFound(err) != nil {
			return driver.Sandbox{}, err
		}
	}
	if forker, ok := c.platform.(driver.Forker); ok {
		return forker.Fork(ctx, spec)
	}
	checkpoints, err := c.checkpoints()
	if err != nil {
		return driver.Sandbox{}, err
	}
	checkpoint, err := checkpoints.Capture(ctx, spec.Boot.ForkOf, driver.InternalPrefix+"fork-"+driver.RandomName(16), nil)
	var sandbox driver.Sandbox
	if err = driver.WithAttribute(string(driver.BootFork), err); err == nil {
		spec.Boot = driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: checkpoint.Ref()}
		sandbox, err = c.bootFully(ctx, spec)
	}
	if checkpoint.ID != "" {
		err = errors.Join(err, await.Discard(ctx, checkpoints, checkpoint))
	}
	return sandbox, err
}

// Update changes a sandbox's name, labels or deadline, and nothing else.
func (c *Client) Update(ctx context.Context, id string, change driver.Change) error {
	defer c.forgetListing()
	if updater, ok := c.platform.(driver.Updater); ok {
		return updater.Update(ctx, id, change)
	}
	if change.TTL != 0 {
		return driver.AttributeErrorf("ttl", "the %s platform cannot change it in place", c.Name())
	}
	return nil
}

// Delete ends a sandbox. A missing one is no error.
func (c *Client) Delete(ctx context.Context, id string) error {
	defer c.forgetListing()
	c.secrets.forget(id)
	return c.platform.Delete(ctx, id)
}

// discard deletes a sandbox that no state will record, even when ctx has ended.
func (c *Client) discard(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	if err := c.Delete(ctx, id); err != nil {
		return fmt.Errorf("sandbox %s could not be deleted, and runs until its lifetime ends: %w", id, err)
	}
	return nil
}
