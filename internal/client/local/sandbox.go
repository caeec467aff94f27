package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local/store"
	"terraform-provider-sandbox/internal/client/local/supervisor"
)

// roleConnect is the first argument with which the provider's binary opens a shell.
const roleConnect = "connect"

// Create returns once the sandbox takes commands.
func (p *Platform) Create(ctx context.Context, spec client.Spec) (client.Sandbox, error) {
	creation, err := p.creation("sbx-"+client.RandomName(16), spec)
	if err != nil {
		return client.Sandbox{}, err
	}
	switch spec.Boot.Kind {
	case client.BootImage:
		creation.Record.Image = spec.Boot.Image
		creation.Record.Disk, err = p.images.Pull(ctx, spec.Boot.Image)
	case client.BootCheckpoint:
		creation.Checkpoint = spec.Boot.Checkpoint.ID
	case client.BootFork:
		creation.ForkOf = spec.Boot.ForkOf
		_, err = p.agent(spec.Boot.ForkOf)
	case client.BootDefault, client.BootTemplate:
		creation.Hidden = p.privateDirs()
	}
	if err != nil {
		return client.Sandbox{}, client.Blame(string(spec.Boot.Kind), err)
	}
	record, err := p.supervisor.Create(ctx, creation)
	if err != nil && (ctx.Err() != nil || errors.Is(err, client.ErrOutcomeUnknown)) {
		return client.Sandbox{ID: creation.Record.ID}, err
	}
	if err != nil {
		return client.Sandbox{}, err
	}
	return p.describe(record, client.StatusRunning), nil
}

func (p *Platform) creation(id string, spec client.Spec) (supervisor.Creation, error) {
	runtime, err := p.findRuntime()
	var ports []store.Port
	for _, port := range spec.Network.Ports {
		ports = append(ports, store.Port(port))
	}
	return supervisor.Creation{
		Variables: spec.Variables.Literal(), Private: spec.Network.Private,
		Record: store.Sandbox{
			ID: id, Environment: p.config.Environment, Name: spec.Name, Labels: spec.Labels,
			Runtime: runtime, CPU: spec.CPU, Memory: spec.Memory, Workdir: spec.Workdir,
			TTL: spec.Lifetime.TTL, OnExpiry: spec.Lifetime.OnExpiry, IdleTimeout: spec.Lifetime.IdleTimeout,
			AllowedEgress: spec.Network.AllowedEgress, Ports: ports,
		},
	}, err
}

// privateDirs must not show in a sandbox, even if they lie under a system directory.
func (p *Platform) privateDirs() (resolved []string) {
	home, _ := os.UserHomeDir()
	workdir, _ := os.Getwd()
	_ = os.MkdirAll(string(p.store), 0o700) // Links in its path resolve only once it exists.
	for _, directory := range []string{home, workdir, string(p.store)} {
		if target, err := filepath.EvalSymlinks(directory); err == nil {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

// record reads a sandbox of this environment.
func (p *Platform) record(id string) (store.Sandbox, error) {
	record, err := p.store.Sandbox(id)
	if err == nil && record.Environment != p.config.Environment {
		return store.Sandbox{}, client.ErrNotFound
	}
	return record, err
}

// Get reads the store, and starts no supervisor.
func (p *Platform) Get(ctx context.Context, id string) (client.Sandbox, error) {
	record, err := p.record(id)
	if err != nil {
		return client.Sandbox{}, err
	}
	return p.observe(ctx, record)
}

func (p *Platform) observe(ctx context.Context, record store.Sandbox) (client.Sandbox, error) {
	running, err := p.agentOf(record).Running(ctx)
	switch {
	case running:
		return p.describe(record, client.StatusRunning), err
	case record.Damaged():
		sandbox := p.describe(record, client.StatusFailed)
		sandbox.Failure = "the host went down before the sandbox's files were on disk"
		return sandbox, err
	}
	return p.describe(record, client.StatusStopped), err
}

func (p *Platform) describe(record store.Sandbox, status client.Status) client.Sandbox {
	sandbox := client.Sandbox{
		ID: record.ID, Name: record.Name, Labels: record.Labels, Status: status, Image: record.Image,
		CreatedAt: record.CreatedAt, ExpiresAt: record.ExpiresAt, OnExpiry: record.OnExpiry,
		Enforcement: hostCapabilities().EnforcementOf(client.Lifetime{TTL: record.TTL, IdleTimeout: record.IdleTimeout}),
		Private:     record.PrivateAddress.IsValid(), URLs: map[int]string{},
		ConnectCommand: shellescape.QuoteCommand([]string{p.store.Executable(), roleConnect, record.ID}),
	}
	if sandbox.Private {
		sandbox.PrivateAddress = record.PrivateAddress.String()
	}
	for _, port := range record.Ports {
		host := "127.0.0.1"
		if port.Subdomain != "" {
			host = port.Subdomain + ".localhost"
		}
		sandbox.URLs[port.Number] = fmt.Sprintf("http://%s:%d", host, port.HostPort)
	}
	return sandbox
}

// List gives the environment's sandboxes.
func (p *Platform) List(ctx context.Context) ([]client.Sandbox, error) {
	records, err := p.store.Sandboxes()
	var sandboxes []client.Sandbox
	for _, record := range records {
		if record.Environment != p.config.Environment {
			continue
		}
		sandbox, err := p.observe(ctx, record)
		if err != nil {
			return nil, err
		}
		sandboxes = append(sandboxes, sandbox)
	}
	return sandboxes, err
}

// Update changes the name, labels and deadline.
func (p *Platform) Update(ctx context.Context, id string, change client.Change) error {
	return p.supervisor.Update(ctx, supervisor.Update{ID: id, Name: change.Name, Labels: change.Labels, TTL: change.TTL, ExpiresAt: change.ExpiresAt})
}

// Resume boots a stopped sandbox on its own files.
func (p *Platform) Resume(ctx context.Context, id string, spec client.Spec) error {
	creation, err := p.creation(id, spec)
	if err != nil {
		return err
	}
	return p.supervisor.Resume(ctx, creation)
}

// Delete returns once none of the sandbox's processes is left.
func (p *Platform) Delete(ctx context.Context, id string) error {
	if _, err := p.record(id); errors.Is(err, client.ErrNotFound) {
		return nil
	}
	return p.supervisor.Delete(ctx, id)
}
