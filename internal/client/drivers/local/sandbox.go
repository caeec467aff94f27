package local

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/cgroup"
	"terraform-provider-sandbox/internal/engine/image"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/engine/supervisor"
)

// ConnectCommand is the first argument with which the provider's binary opens a shell.
const ConnectCommand = "connect"

// Create returns once the sandbox takes commands.
func (p *Platform) Create(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	creation, err := p.creation("sbx-"+driver.RandomName(16), spec)
	if err != nil {
		return driver.Sandbox{}, err
	}
	switch spec.Boot.Kind {
	case driver.BootImage:
		creation.Record.Image = spec.Boot.Image
		if driver.IsLocalImage(spec.Boot.Image) {
			creation.Record.Disk, err = p.images.Load(ctx, spec.Boot.Image, spec.Boot.ImageDigest)
		} else {
			creation.Record.Disk, err = p.images.Pull(ctx, spec.Boot.Image)
		}
	case driver.BootCheckpoint:
		creation.Checkpoint = spec.Boot.Checkpoint.ID
	case driver.BootFork:
		creation.ForkOf = spec.Boot.ForkOf
		_, err = p.findAgent(spec.Boot.ForkOf)
	case driver.BootDefault, driver.BootTemplate:
		creation.Hidden = p.privateDirs()
	}
	if err != nil {
		return driver.Sandbox{}, driver.WithAttribute(string(spec.Boot.Kind), err)
	}
	created, err := p.supervisor.Create(ctx, creation)
	if err != nil && (ctx.Err() != nil || errors.Is(err, driver.ErrOutcomeUnknown)) {
		return driver.Sandbox{ID: creation.Record.ID}, err
	}
	if err != nil {
		return driver.Sandbox{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unconfirmed[created.Record.ID] = created
	sandbox := p.describe(created.Record, driver.StatusRunning)
	sandbox.Warning = created.Warning
	return sandbox, p.recordHost()
}

// Fork is Create, which takes a source.
func (p *Platform) Fork(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	return p.Create(ctx, spec)
}

// Confirm keeps a sandbox that would otherwise go with this process.
func (p *Platform) Confirm(ctx context.Context, id string, _ driver.Lifetime) error {
	return p.takeUnconfirmed(id).Confirm(ctx)
}

func (p *Platform) takeUnconfirmed(id string) supervisor.Created {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.unconfirmed, id)
	return p.unconfirmed[id]
}

var ownCgroups = sync.OnceValue(cgroup.Own)

func (p *Platform) creation(id string, spec driver.Spec) (creation supervisor.Creation, err error) {
	creation = supervisor.Creation{
		Record: p.newRecord(id, spec), Variables: spec.Variables.Literal(), Secrets: spec.Variables.SecretValues(),
		Private: spec.Network.Private, Isolation: spec.Isolation, Disposable: spec.Disposable, Caller: ownCgroups(),
	}
	creation.Extended = slices.ContainsFunc(creation.Record.Ports, func(port store.Port) bool { return port.Route != "" }) ||
		slices.ContainsFunc(spec.Features(), func(feature driver.Feature) bool { return slices.Contains(extendedFeatures, feature) })
	creation.Record.Runtime, err = p.findRuntime()
	return creation, err
}

// extendedFeatures are those that the first release's supervisor and agent lack.
var extendedFeatures = []driver.Feature{
	driver.FeatureHostname, driver.FeatureUser, driver.FeatureMount, driver.FeatureRedeploy,
	driver.FeatureImageCommand, driver.FeatureReadyPort, driver.FeatureRestartPolicy,
}

func (p *Platform) newRecord(id string, spec driver.Spec) store.Sandbox {
	record := store.Sandbox{
		ID: id, Environment: p.config.Environment, Name: spec.Name, Labels: spec.Labels,
		CPU: spec.CPU, Memory: spec.Memory, Workdir: spec.Workdir, User: spec.User, Mounts: spec.Mounts,
		TTL: spec.Lifetime.TTL, OnExpiry: spec.Lifetime.OnExpiry, IdleTimeout: spec.Lifetime.IdleTimeout,
		Network: spec.Network.Name, Hostname: spec.Network.Hostname,
	}
	if !slices.Equal(spec.Network.AllowedEgress, []string{driver.PublicInternet}) { // Every version takes nil for that.
		record.AllowedEgress = spec.Network.AllowedEgress
	}
	for _, port := range spec.Network.Ports {
		record.Ingress, record.Ports = p.ingress, append(record.Ports, p.portOf(id, port))
	}
	return record
}

// ImageDigest reads an archive, or asks the Docker daemon.
func (p *Platform) ImageDigest(ctx context.Context, reference string) (string, error) {
	return image.Digest(ctx, reference)
}

// Reconfigure changes the ports, the egress, the idle timeout and the action at expiry.
func (p *Platform) Reconfigure(ctx context.Context, id string, _, to driver.Spec) error {
	return p.supervisor.Reconfigure(ctx, p.newRecord(id, to))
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
		return store.Sandbox{}, driver.ErrNotFound
	}
	return record, err
}

// Get reads the store, and starts no supervisor.
func (p *Platform) Get(ctx context.Context, id string) (driver.Sandbox, error) {
	record, err := p.record(id)
	if err != nil {
		return driver.Sandbox{}, err
	}
	return p.observe(ctx, record)
}

func (p *Platform) observe(ctx context.Context, record store.Sandbox) (driver.Sandbox, error) {
	running, err := agent.At(p.store.AgentSocket(record.ID)).Running(ctx)
	switch {
	case running:
		return p.describe(record, driver.StatusRunning), err
	case record.Incomplete():
		sandbox := p.describe(record, driver.StatusFailed)
		sandbox.Failure = "its create was cut short, by the end of the run or of the host"
		return sandbox, err
	}
	return p.describe(record, driver.StatusStopped), err
}

func (p *Platform) describe(record store.Sandbox, status driver.Status) driver.Sandbox {
	sandbox := driver.Sandbox{
		ID: record.ID, Name: record.Name, Labels: record.Labels, Status: status, Image: record.Image,
		CreatedAt: record.CreatedAt, ExpiresAt: record.ExpiresAt, OnExpiry: record.OnExpiry,
		Enforcement:      Capabilities(driver.BootDefault).EnforcementOf(record.Lifetime()),
		Isolation:        cmp.Or(record.Isolation, driver.Container),
		EgressRestricted: driver.Network{AllowedEgress: record.AllowedEgress}.Restricted(),
		Private:          record.PrivateAddress.IsValid(), URLs: map[int]string{},
		ConnectCommand: shellescape.QuoteCommand([]string{p.store.Executable(), ConnectCommand, record.ID}),

		ImageDigest: record.Disk.Digest, ImageCommand: &record.Disk.Command, User: cmp.Or(record.User, driver.Root), Mounts: record.Mounts,
		NetworkName: record.Network, Hostname: record.Hostname,
		Outdated: status == driver.StatusRunning && record.SupervisorVersion() < supervisor.Version,
		Drifted:  len(record.Ports) > 0 && record.Ingress != p.ingress,
	}
	if sandbox.Private {
		sandbox.PrivateAddress = record.PrivateAddress.String()
	}
	for _, port := range record.Ports {
		sandbox.URLs[port.Number] = record.Ingress.URLOf(port)
	}
	return sandbox
}

// List gives the environment's sandboxes.
func (p *Platform) List(ctx context.Context, _ driver.Filter) ([]driver.Sandbox, error) {
	records, err := p.store.Sandboxes()
	var sandboxes []driver.Sandbox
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
func (p *Platform) Update(ctx context.Context, id string, change driver.Change) error {
	return p.supervisor.Update(ctx, supervisor.Update{
		ID: id, Name: change.Name, Labels: change.Labels, TTL: change.TTL, ExpiresAt: change.ExpiresAt,
	})
}

// Resume boots a stopped sandbox on its own files.
func (p *Platform) Resume(ctx context.Context, id string, spec driver.Spec) (warning string, err error) {
	creation, err := p.creation(id, spec)
	if err != nil {
		return "", err
	}
	return p.supervisor.Resume(ctx, creation)
}

// Delete returns once none of the sandbox's processes is left.
func (p *Platform) Delete(ctx context.Context, id string) error {
	defer p.takeUnconfirmed(id).Close()
	if _, err := p.record(id); errors.Is(err, driver.ErrNotFound) {
		return nil
	}
	return p.supervisor.Delete(ctx, id)
}
