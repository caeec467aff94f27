// Package await waits for work that a platform does in the background. The client and the drivers share it.
package await

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
)

// Boot waits until a sandbox runs and publishes its ports. It returns the last state seen, with any error.
func Boot(ctx context.Context, platform driver.Platform, sandbox driver.Sandbox, ports []driver.Port) (driver.Sandbox, error) {
	start := time.Now()
	// A platform may publish its routes some time after the boot.
	for sandbox.Status == driver.StatusCreating || sandbox.Status == driver.StatusRunning && !sandbox.Publishes(ports) {
		next := wait.NextTick(wait.PollInterval)
		if scheduler, ok := platform.(driver.PollScheduler); ok {
			next = scheduler.NextPoll(start)
		}
		if err := wait.Sleep(ctx, time.Until(next)); err != nil {
			return sandbox, fmt.Errorf("waiting for sandbox %s to boot: %w", sandbox.ID, err)
		}
		latest, err := platform.Get(ctx, sandbox.ID)
		if errors.Is(err, driver.ErrNotFound) {
			return sandbox, fmt.Errorf("sandbox %s ended while it was booting", sandbox.ID)
		}
		if err != nil {
			return sandbox, err
		}
		sandbox = latest
	}
	if sandbox.Status != driver.StatusRunning {
		reason := cmp.Or(sandbox.Failure, "the platform gives no reason")
		return sandbox, fmt.Errorf("sandbox %s is %s, not running: %s", sandbox.ID, sandbox.Status, reason)
	}
	return sandbox, nil
}

// Capture waits for a capture to be ready. It deletes one that fails or is given up, and the one
// that it replaces only once it is ready.
func Capture(
	ctx context.Context, platform driver.Checkpoints, begun driver.Checkpoint, replaces *driver.Checkpoint, ready func() (bool, error),
) (driver.Checkpoint, error) {
	switch err := wait.Poll(ctx, ready); {
	case err != nil:
		return driver.Checkpoint{}, errors.Join(err, Discard(ctx, platform, begun))
	case replaces != nil:
		return begun, Discard(ctx, platform, *replaces)
	}
	return begun, nil
}

// Discard deletes a checkpoint that no state will record, even when ctx has ended.
func Discard(ctx context.Context, platform driver.Checkpoints, checkpoint driver.Checkpoint) error {
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	if err := platform.DeleteCheckpoint(ctx, checkpoint); err != nil {
		return fmt.Errorf("checkpoint %s is no longer needed and could not be deleted, so delete it by hand: %w", checkpoint.ID, err)
	}
	return nil
}
