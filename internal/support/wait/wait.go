// Package wait sleeps, polls and extends contexts.
package wait

import (
	"context"
	"time"
)

const (
	// PollInterval is how often Poll checks.
	PollInterval = 250 * time.Millisecond
	// GracePeriod bounds work that must still happen after its context has ended.
	GracePeriod = time.Minute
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
		if err := Sleep(ctx, time.Until(NextTick(PollInterval))); err != nil {
			return err
		}
	}
}

// WithGracePeriod returns a context that ends GracePeriod after ctx does, for work that must not be cut short.
func WithGracePeriod(ctx context.Context) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = Sleep(extended, GracePeriod)
		cancel(context.Cause(ctx))
	})
	return extended, func() { stop(); cancel(nil) }
}
