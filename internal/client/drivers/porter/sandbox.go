package porter

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/formats/quantity"
	"terraform-provider-sandbox/internal/support/wait"
)

const (
	phaseQueued     = "queued"
	phaseCreating   = "creating"
	phaseRunning    = "running"
	phaseSucceeded  = "succeeded"
	phaseFailed     = "failed"
	phaseTerminated = "terminated"
)

type status struct {
	ID, Name, Image, Phase, Host string
	Tags                         map[string]string
	CreatedAt                    time.Time         `json:"created_at"`
	StartedAt                    time.Time         `json:"started_at"`
	ExitCode                     int               `json:"exit_code"`
	TerminationReason            string            `json:"termination_reason"`
	VolumeMounts                 map[string]string `json:"volume_mounts"`
}

func (s status) ended() bool {
	return s.Phase == phaseSucceeded || s.Phase == phaseFailed || s.Phase == phaseTerminated
}

func (s status) describe() driver.Sandbox {
	sandbox := driver.Sandbox{
		ID: s.ID, Name: cmp.Or(s.Tags[nameTag], driver.TrimUnique(s.Name)), Labels: maps.Clone(s.Tags), Status: driver.StatusCreating,
		Image: s.Image, CreatedAt: s.CreatedAt, OnExpiry: driver.ExpiryDelete, URLs: map[int]string{},
		EgressRestricted: s.Tags[egressTag] != "",
	}
	maps.DeleteFunc(sandbox.Labels, func(tag, _ string) bool { return slices.Contains([]string{nameTag, ttlTag, portTag, egressTag}, tag) })
	for _, path := range slices.Sorted(maps.Keys(s.VolumeMounts)) {
		sandbox.Mounts = append(sandbox.Mounts, driver.Mount{VolumeID: s.VolumeMounts[path], Path: path})
	}
	if s.Phase == phaseRunning {
		sandbox.Status = driver.StatusRunning
	} else if s.ended() {
		sandbox.Status = driver.StatusFailed
		sandbox.Failure = fmt.Sprintf("%s, with exit code %d. The image must exist and have /bin/sh, and its own command, if that is run, "+
			"must keep running",
			cmp.Or(s.TerminationReason, "its main process ended"), s.ExitCode)
	}
	if ttl, err := quantity.ParseTTL(s.Tags[ttlTag]); err == nil {
		lifetime := driver.Lifetime{TTL: ttl}
		sandbox.ExpiresAt = lifetime.Deadline(cmp.Or(s.StartedAt, s.CreatedAt))
		sandbox.Enforcement = Capabilities(driver.BootDefault).EnforcementOf(lifetime)
	}
	if port, err := strconv.Atoi(s.Tags[portTag]); err == nil && s.Host != "" {
		sandbox.URLs[port] = "https://" + s.Host
	}
	return sandbox
}

func (p *Platform) status(ctx context.Context, id string) (status, error) {
	return get[status](ctx, p, "read the sandbox", sandboxPath(id))
}

// Get takes a terminated sandbox's record for its absence.
func (p *Platform) Get(ctx context.Context, id string) (driver.Sandbox, error) {
	found, err := p.status(ctx, id)
	if err == nil && found.Phase == phaseTerminated {
		err = driver.ErrNotFound
	}
	return found.describe(), err
}

func (p *Platform) list(ctx context.Context, filter url.Values) (all []status, err error) {
	for page := 1; ; page++ {
		filter.Set("page", strconv.Itoa(page))
		listed, err := get[struct {
			Sandboxes  []status
			Pagination struct {
				HasNextPage bool `json:"has_next_page"`
			}
		}](ctx, p, "list sandboxes", "/v1/sandbox?"+filter.Encode())
		if all = append(all, listed.Sandboxes...); err != nil || !listed.Pagination.HasNextPage {
			return all, httpapi.RouteExists(err)
		}
	}
}

// List returns the summaries, which have every detail.
func (p *Platform) List(ctx context.Context, _ driver.Filter) ([]driver.Sandbox, error) {
	return p.Summaries(ctx)
}

// Summaries leaves out the sandboxes that have ended.
func (p *Platform) Summaries(ctx context.Context) (sandboxes []driver.Sandbox, err error) {
	listed, err := p.list(ctx, url.Values{"phase": {phaseQueued, phaseCreating, phaseRunning}})
	// A sandbox that is made between two pages pushes another onto both.
	seen := map[string]bool{}
	for _, found := range listed {
		if !seen[found.ID] {
			seen[found.ID], sandboxes = true, append(sandboxes, found.describe())
		}
	}
	return sandboxes, err
}

// Delete waits for a final phase, which frees the sandbox's domain.
func (p *Platform) Delete(ctx context.Context, id string) error {
	_, err := p.send(ctx, httpapi.Request{Operation: "terminate the sandbox", Method: http.MethodDelete, URL: sandboxPath(id)})
	if err == nil {
		err = wait.Poll(ctx, func() (bool, error) {
			found, err := p.status(ctx, id)
			return found.ended(), err
		})
	}
	return driver.IgnoreNotFound(err)
}
