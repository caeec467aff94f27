package railway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"al.essio.dev/pkg/shellescape"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/railway/api"
	"terraform-provider-sandbox/internal/support/wait"
)

const sandboxFields = "id status region networkIsolation idleTimeoutMinutes createdAt domains { port domain }"

// boot is what this run has seen of a sandbox that it made.
type boot struct {
	began time.Time // Zero once it is up.
	// stillBooting is its age when it was last seen booting.
	stillBooting time.Duration
}

func (p *Platform) madeHere(id string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.made[id] != nil
}

func (p *Platform) remember(created api.Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.made[created.Id] = &boot{began: time.Now()}
}

// observe learns how long boots take.
func (p *Platform) observe(sandbox api.Sandbox) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch seen := p.made[sandbox.Id]; {
	case seen == nil || seen.began.IsZero():
	case sandbox.Status == api.SandboxStatusCreating:
		seen.stillBooting = time.Since(seen.began)
	default:
		if p.shortestBoot < 0 || seen.stillBooting > 0 {
			p.shortestBoot = seen.stillBooting
		} else {
			p.shortestBoot /= 2 // It was up at the first look, so boots may have got quicker.
		}
		seen.began = time.Time{}
	}
}

// NextPoll puts all waiters on one beat, which starts when earlier boots were still unfinished,
// and slows for a small budget and for a boot that drags.
func (p *Platform) NextPoll(start time.Time) time.Time {
	interval := 400 * time.Millisecond
	if budget := p.hourlyBudget.Load(); budget > 0 && budget < 1000 {
		interval *= 4
	}
	for waited := time.Since(start); waited > 8*time.Second && interval < 20*time.Second; waited /= 2 {
		interval *= 2
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if earliest := start.Add(min(p.shortestBoot*3/4, 3*time.Second)); earliest.After(time.Now()) {
		return earliest.Truncate(interval).Add(interval)
	}
	return wait.NextTick(interval)
}

func live(sandbox api.Sandbox) bool {
	return sandbox.Status != api.SandboxStatusDestroying && sandbox.Status != api.SandboxStatusDestroyed
}

func (p *Platform) describe(environment string, sandbox api.Sandbox) driver.Sandbox {
	described := driver.Sandbox{
		ID: sandbox.Id, Status: driver.StatusCreating, Region: sandbox.Region, CreatedAt: sandbox.CreatedAt,
		OnExpiry: driver.ExpiryDelete, Enforcement: driver.EnforcedByIdling,
		Private: sandbox.NetworkIsolation == api.SandboxNetworkIsolationPrivate, URLs: map[int]string{},
	}
	switch sandbox.Status {
	case api.SandboxStatusRunning:
		described.Status = driver.StatusRunning
	case api.SandboxStatusFailed:
		described.Status = driver.StatusFailed
	default: // A status that is new to us is waited on.
	}
	if sandbox.IdleTimeoutMinutes != nil && *sandbox.IdleTimeoutMinutes == 0 {
		described.Enforcement = driver.NotEnforced
	}
	for _, domain := range sandbox.Domains {
		described.URLs[domain.Port] = "https://" + domain.Domain
	}
	host, port, _ := net.SplitHostPort(p.config.SSHEndpoint)
	command := []string{"ssh", sshUser(environment, sandbox.Id) + "@" + host}
	if port != "22" {
		command = append(command, "-p", port)
	}
	described.ConnectCommand = shellescape.QuoteCommand(command)
	return described
}

func sshUser(environment, id string) string { return "sbx:" + environment + ":" + id }

func (p *Platform) readMany(ctx context.Context, ids []string) (map[string]api.Sandbox, error) {
	return aliased[api.Sandbox](ctx, p, "query", "ReadSandboxes", "sandbox", sandboxFields, ids)
}

func (p *Platform) destroyMany(ctx context.Context, ids []string) (map[string]api.Sandbox, error) {
	return aliased[api.Sandbox](ctx, p, "mutation", "DestroySandboxes", "sandboxDestroy", "id status", ids)
}

// read asks Railway afresh.
func (p *Platform) read(ctx context.Context, id string) (api.Sandbox, error) {
	sandbox, err := p.reads.Get(ctx, id)
	if err == nil && !live(sandbox) {
		err = driver.ErrNotFound
	}
	p.observe(sandbox)
	return sandbox, err
}

func (p *Platform) requireRunning(ctx context.Context, id string) error {
	sandbox, err := p.read(ctx, id)
	if errors.Is(err, driver.ErrNotFound) || err == nil && sandbox.Status != api.SandboxStatusRunning {
		return fmt.Errorf("%w: %s has idled out, failed or been destroyed", driver.ErrNotRunning, id)
	}
	return err
}

// Get shares its request with the reads that arrive with it.
func (p *Platform) Get(ctx context.Context, id string) (driver.Sandbox, error) {
	environment, err := p.Scope(ctx)
	if err != nil {
		return driver.Sandbox{}, err
	}
	sandbox, err := p.read(ctx, id)
	return p.describe(environment, sandbox), err
}

func (p *Platform) list(ctx context.Context) (sandboxes []api.Sandbox, err error) {
	environment, err := p.Scope(ctx)
	// With no page size, Railway gives the whole list; its cursor is followed should that change.
	for after := (*string)(nil); err == nil; {
		var answer *api.ListSandboxesResponse
		if answer, err = api.ListSandboxes(ctx, p, environment, after); err != nil {
			break
		}
		for _, edge := range answer.Sandboxes.Edges {
			if live(edge.Node) {
				sandboxes = append(sandboxes, edge.Node)
			}
		}
		if after = answer.Sandboxes.PageInfo.EndCursor; !answer.Sandboxes.PageInfo.HasNextPage || after == nil {
			return sandboxes, nil
		}
	}
	return nil, err
}

// List returns the summaries, which have every detail.
func (p *Platform) List(ctx context.Context, _ driver.Filter) ([]driver.Sandbox, error) {
	return p.Summaries(ctx)
}

// Summaries gives the environment's sandboxes, newest first.
func (p *Platform) Summaries(ctx context.Context) (sandboxes []driver.Sandbox, err error) {
	listed, err := p.list(ctx)
	for _, sandbox := range listed {
		environment, _ := p.Scope(ctx)
		sandboxes = append(sandboxes, p.describe(environment, sandbox))
	}
	return sandboxes, err
}

// Delete waits while the sandbox still counts toward the cap.
func (p *Platform) Delete(ctx context.Context, id string) error {
	sandbox, err := p.destroys.Get(ctx, id)
	for start := time.Now(); err == nil && live(sandbox) && sandbox.Status != api.SandboxStatusFailed; {
		if err = wait.Sleep(ctx, time.Until(p.NextPoll(start))); err == nil {
			sandbox, err = p.read(ctx, id)
		}
	}
	return driver.IgnoreNotFound(err)
}

// keepAlive sends heartbeats until it is stopped, for as long as a command, transfer or tunnel lasts.
func (p *Platform) keepAlive(ctx context.Context, id string) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		environment, _ := p.Scope(ctx)
		// The shortest idle timeout is a minute. The first answer gives the real one.
		for minutes := 1; wait.Sleep(ctx, p.minute*time.Duration(minutes)*2/3) == nil; {
			answer, err := api.Heartbeat(ctx, p, environment, id)
			if beat := answer.SandboxHeartbeat; err == nil && beat != nil && beat.IdleTimeoutMinutes != nil {
				minutes = cmp.Or(*beat.IdleTimeoutMinutes, 120)
			}
		}
	}()
	return stop
}
