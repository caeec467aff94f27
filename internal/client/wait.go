package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	pollInterval = 250 * time.Millisecond
	// cleanupTimeout bounds work that must still happen after its context has ended.
	cleanupTimeout = time.Minute
)

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}

// NextTick gives the next multiple of interval on the clock. Waiters that use it wake
// together, so a driver can serve them with one request.
func NextTick(interval time.Duration) time.Time { return time.Now().Truncate(interval).Add(interval) }

// Poll calls check at once and then four times a second, until it is done or fails.
func Poll(ctx context.Context, check func() (done bool, err error)) error {
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		if err := Sleep(ctx, time.Until(NextTick(pollInterval))); err != nil {
			return err
		}
	}
}

// Linger gives a context that ends a minute after ctx does, for work that must not be cut short.
func Linger(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = Sleep(lingering, cleanupTimeout)
		cancel(context.Cause(ctx))
	})
	return lingering, func() { stop(); cancel(nil) }
}

// AwaitBoot waits until a sandbox runs and publishes its ports. It returns the last state seen, with any error.
func AwaitBoot(ctx context.Context, platform Lifecycle, sandbox Sandbox, ports []Port) (Sandbox, error) {
	start := time.Now()
	// A platform may publish its routes some time after the boot.
	for sandbox.Status == StatusCreating || sandbox.Status == StatusRunning && !sandbox.Publishes(ports) {
		next := NextTick(pollInterval)
		if pacer, ok := platform.(Pacer); ok {
			next = pacer.NextPoll(start)
		}
		if err := Sleep(ctx, time.Until(next)); err != nil {
			return sandbox, fmt.Errorf("waiting for sandbox %s to boot: %w", sandbox.ID, err)
		}
		latest, err := platform.Get(ctx, sandbox.ID)
		if errors.Is(err, ErrNotFound) {
			return sandbox, fmt.Errorf("sandbox %s ended while it was booting", sandbox.ID)
		}
		if err != nil {
			return sandbox, err
		}
		sandbox = latest
	}
	if sandbox.Status != StatusRunning {
		reason := cmp.Or(sandbox.Failure, "the platform gives no reason")
		return sandbox, fmt.Errorf("sandbox %s is %s, not running: %s", sandbox.ID, sandbox.Status, reason)
	}
	return sandbox, nil
}
