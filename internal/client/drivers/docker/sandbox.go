package docker

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/support/wait"
)

type sandbox struct {
	named
	ID, Status string
	Failure    failure
	Labels     map[string]string
	CreatedAt  time.Time           `json:"created_at"`
	ExpiresAt  time.Time           `json:"expires_at"`
	OnTimeout  driver.ExpiryAction `json:"on_timeout"`
	Ports      []struct {
		Number int `json:"sandbox_port"`
		URL    string
	}
}

func (s sandbox) describe() driver.Sandbox {
	described := driver.Sandbox{
		ID: s.ID, Name: driver.TrimUnique(s.DisplayName), Labels: s.Labels, Status: driver.StatusCreating,
		CreatedAt: s.CreatedAt, ExpiresAt: s.ExpiresAt, OnExpiry: s.OnTimeout, URLs: map[int]string{},
	}
	switch s.Status {
	case statusRunning:
		described.Status = driver.StatusRunning
	case statusStopping, statusStopped, statusStarting:
		described.Status = driver.StatusStopped
	case statusDegraded:
		described.Status, described.Failure = driver.StatusDegraded,
			"Docker has lost contact with it, and it may recover. Apply again later, or with -replace"
	case statusFailed:
		described.Status, described.Failure = driver.StatusFailed, s.Failure.String()
	}
	if !s.ExpiresAt.IsZero() {
		described.Enforcement = driver.EnforcedByDeadline
	}
	for _, port := range s.Ports {
		described.URLs[port.Number] = port.URL
	}
	return described
}

func (p *Platform) read(ctx context.Context, id string) (sandbox, error) {
	found, err := call[sandbox](ctx, p, getSandbox.at(id))
	if found.Status == statusDeleting {
		err = driver.ErrNotFound
	}
	return found, err
}

// Get calls no process or file route, which could wake the sandbox.
func (p *Platform) Get(ctx context.Context, id string) (driver.Sandbox, error) {
	found, err := p.read(ctx, id)
	return found.describe(), err
}

// detailReads is how many sandboxes of a list are read at a time.
const detailReads = 8

// List reads each sandbox whose summary matches, since a summary lacks labels, ports and deadlines.
func (p *Platform) List(ctx context.Context, filter driver.Filter) ([]driver.Sandbox, error) {
	found, err := p.Summaries(ctx)
	if err != nil {
		return nil, err
	}
	filter.Labels = nil
	found = slices.DeleteFunc(found, func(summary driver.Sandbox) bool { return !filter.Matches(summary) })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(detailReads)
	for index, summary := range found {
		group.Go(func() (err error) {
			if found[index], err = p.Get(ctx, summary.ID); err != nil {
				found[index] = driver.Sandbox{}
			}
			return driver.IgnoreNotFound(err)
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(found, func(sandbox driver.Sandbox) bool { return sandbox.ID == "" }), err
}

// Summaries costs one request for each hundred sandboxes.
func (p *Platform) Summaries(ctx context.Context) (sandboxes []driver.Sandbox, err error) {
	listed, err := p.list(ctx, listSandboxes.at())
	for _, found := range listed.Sandboxes {
		if found.Status != statusDeleting {
			sandboxes = append(sandboxes, found.describe())
		}
	}
	return sandboxes, httpapi.RouteExists(err)
}

func (p *Platform) renew(ctx context.Context, id string, deadline time.Time) error {
	return p.finish(ctx, withJSON(renewSandbox.at(id), map[string]int{"timeout_seconds": seconds(time.Until(deadline))}))
}

// Update leaves labels alone, since only a create can set them.
func (p *Platform) Update(ctx context.Context, id string, change driver.Change) error {
	found, err := p.read(ctx, id)
	if err == nil && change.Name != "" && !found.describe().Named(change.Name) {
		request := withJSON(renameSandbox.at(id), named{driver.UniqueName(driver.Slug(change.Name))})
		request.Header.Set("Content-Type", renameContentType)
		err = p.finish(ctx, request)
	}
	if err == nil && change.TTL != 0 {
		err = driver.WithAttribute("ttl", p.renew(ctx, id, change.ExpiresAt))
	}
	return err
}

// Resume writes the variables again, since the local daemon keeps only the disk.
func (p *Platform) Resume(ctx context.Context, id string, spec driver.Spec) (warning string, _ error) {
	err := wait.Poll(ctx, func() (bool, error) {
		found, err := p.read(ctx, id)
		if err == nil && found.Status == statusStopped {
			if err = p.finish(ctx, startSandbox.at(id)); refusedWith(err, http.StatusConflict) {
				err = nil // It has begun to start, on an attempt whose reply was lost.
			}
		}
		return found.describe().Status != driver.StatusStopped, err
	})
	if err != nil {
		return "", err
	}
	// A start sets a deadline of its own. Where Docker will not move that, expires_at shows it.
	if err := p.renew(ctx, id, time.Now().Add(spec.Lifetime.TTL)); err != nil && !refusedWith(err, http.StatusBadRequest) {
		return "", err
	}
	return "", p.writeVariables(ctx, id, spec)
}

// Delete waits for its operation, which frees the quota.
func (p *Platform) Delete(ctx context.Context, id string) error {
	return driver.IgnoreNotFound(p.finish(ctx, withQuery(deleteSandbox.at(id), url.Values{"force": {"true"}})))
}
