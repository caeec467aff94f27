package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

// listingLife is how long one listing serves the refreshes of a run.
const listingLife = 5 * time.Second

// Expectation is what a caller remembers of a sandbox, which platforms do not all report.
type Expectation struct {
	ExpiresAt time.Time
	OnExpiry  driver.ExpiryAction
	Services  []string
	// Revision is that of the latest deployment that the caller knows of.
	Revision string
}

func (e Expectation) pastDeadline() bool {
	return !e.ExpiresAt.IsZero() && time.Now().After(e.ExpiresAt)
}

// Expired tells whether the sandbox is past a deadline at which it is deleted.
func (e Expectation) Expired() bool { return e.OnExpiry == driver.ExpiryDelete && e.pastDeadline() }

// Get gives all that the platform can tell of a sandbox, or ErrNotFound.
func (c *Client) Get(ctx context.Context, id string) (driver.Sandbox, error) {
	return c.platform.Get(ctx, id)
}

// Refresh gives a sandbox's status and deadline, without waking, renewing or running anything.
// It gives ErrNotFound only on proof of absence.
func (c *Client) Refresh(ctx context.Context, id string, expected Expectation) (driver.Sandbox, error) {
	sandbox, err := c.readStatus(ctx, id, expected)
	if err != nil {
		return driver.Sandbox{}, err
	}
	sandbox.ExpiresAt = cmp.Or(sandbox.ExpiresAt, expected.ExpiresAt)
	expected.ExpiresAt, expected.OnExpiry = sandbox.ExpiresAt, cmp.Or(sandbox.OnExpiry, expected.OnExpiry)
	switch {
	case expected.Expired():
		sandbox.Status = driver.StatusExpired
	case sandbox.Status == driver.StatusRunning:
		degraded, err := c.degraded(ctx, sandbox, expected)
		if err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, driver.ErrNotRunning) {
			return driver.Sandbox{}, err
		}
		if degraded {
			sandbox.Status = driver.StatusDegraded
		}
	}
	return sandbox, nil
}

// readStatus uses a listing that the run's refreshes share, if that shows the sandbox running. Only a read by ID proves anything else.
func (c *Client) readStatus(ctx context.Context, id string, expected Expectation) (driver.Sandbox, error) {
	summarizer, ok := c.platform.(driver.Summarizer)
	if !ok || expected.pastDeadline() {
		return c.platform.Get(ctx, id)
	}
	listed, err := c.listing.Get(ctx, struct{}{}, func() (map[string]driver.Sandbox, error) {
		sandboxes, err := summarizer.Summaries(ctx)
		byID := make(map[string]driver.Sandbox, len(sandboxes))
		for _, sandbox := range sandboxes {
			byID[sandbox.ID] = sandbox
		}
		return byID, err
	})
	if err != nil || listed[id].Status == driver.StatusRunning {
		return listed[id], err
	}
	return c.platform.Get(ctx, id)
}

func (c *Client) forgetListing() { c.listing.Forget(struct{}{}) }

// degraded reports whether a running sandbox needs an apply: a service has died, or it is not as the caller last left it.
func (c *Client) degraded(ctx context.Context, sandbox driver.Sandbox, expected Expectation) (bool, error) {
	if unknown, err := c.hasOtherRevision(ctx, sandbox, expected.Revision); unknown || err != nil {
		return unknown, err
	}
	drifted, vouched := sandbox.Drifted && !sandbox.Outdated, sandbox.Vouched != nil && sandbox.Vouched.ServicesRun
	if drifted || vouched || len(expected.Services) == 0 || !c.Supports(driver.FeatureServiceStatus) {
		return drifted, nil
	}
	processes, err := implementation[driver.Processes](c, driver.FeatureServiceStatus)
	if err != nil {
		return false, err
	}
	sessions, err := processes.Sessions(ctx, sandbox.ID)
	dead := func(name string) bool { return !process.LatestRun(sessions, name).Running }
	return err == nil && slices.ContainsFunc(expected.Services, dead), err
}
