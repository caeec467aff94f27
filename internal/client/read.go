package client

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// listingLife is how long one listing serves the refreshes of a run.
const listingLife = 5 * time.Second

// Expectation is what a caller remembers of a sandbox, which platforms do not all report.
type Expectation struct {
	ExpiresAt time.Time
	OnExpiry  ExpiryAction
	Services  []string
}

func (e Expectation) pastDeadline() bool {
	return !e.ExpiresAt.IsZero() && time.Now().After(e.ExpiresAt)
}

// Expired tells whether the sandbox is past a deadline at which it is deleted.
func (e Expectation) Expired() bool { return e.OnExpiry == ExpiryDelete && e.pastDeadline() }

// Get gives all that the platform can tell of a sandbox, or ErrNotFound.
func (c *Client) Get(ctx context.Context, id string) (Sandbox, error) { return c.platform.Get(ctx, id) }

// Refresh gives a sandbox's status and deadline, without waking, renewing or running anything.
// It gives ErrNotFound only on proof of absence.
func (c *Client) Refresh(ctx context.Context, id string, expected Expectation) (Sandbox, error) {
	sandbox, err := c.glance(ctx, id, expected)
	if err != nil {
		return Sandbox{}, err
	}
	sandbox.ExpiresAt = cmp.Or(sandbox.ExpiresAt, expected.ExpiresAt)
	expected.ExpiresAt, expected.OnExpiry = sandbox.ExpiresAt, cmp.Or(sandbox.OnExpiry, expected.OnExpiry)
	switch {
	case expected.Expired():
		sandbox.Status = StatusExpired
	case sandbox.Status == StatusRunning && len(expected.Services) > 0 && c.Capabilities(BootDefault).ReportsServices:
		dead, err := c.deadServices(ctx, id, expected.Services)
		if err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, ErrNotRunning) {
			return Sandbox{}, err
		}
		if len(dead) > 0 {
			sandbox.Status = StatusDegraded
		}
	}
	return sandbox, nil
}

// glance takes a shared listing's word that all is as expected. Only a read by ID proves anything else.
func (c *Client) glance(ctx context.Context, id string, expected Expectation) (Sandbox, error) {
	if !c.Capabilities(BootDefault).RefreshesByList || expected.pastDeadline() {
		return c.platform.Get(ctx, id)
	}
	listed, err := c.listing.Get(ctx, struct{}{}, func() (map[string]Sandbox, error) {
		sandboxes, err := c.platform.List(ctx)
		byID := make(map[string]Sandbox, len(sandboxes))
		for _, sandbox := range sandboxes {
			byID[sandbox.ID] = sandbox
		}
		return byID, err
	})
	if err != nil || listed[id].Status == StatusRunning {
		return listed[id], err
	}
	return c.platform.Get(ctx, id)
}

func (c *Client) forgetListing() { c.listing.Forget(struct{}{}) }
