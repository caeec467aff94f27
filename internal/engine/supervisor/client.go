package supervisor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/support/wait"
)

// holder returns the version of the supervisor that holds a sandbox.
func (c Client) holder(id string) int {
	if record, err := c.Store.Sandbox(id); err == nil {
		return record.SupervisorVersion()
	}
	return Version
}

// placement returns the version of the supervisor that is to run a sandbox: the present one,
// unless its peers on the private network run under another, which alone can route to them.
func (c Client) placement(ctx context.Context, creation Creation) int {
	if !creation.Private || creation.Record.Network != "" || !otherSupervisorRuns(c.Store) {
		return Version
	}
	records, _ := c.Store.Sandboxes()
	for _, peer := range records {
		if peer.SupervisorVersion() != Version && peer.PrivateAddress.IsValid() && peer.Environment == creation.Record.Environment {
			if running, _ := agent.At(c.Store.AgentSocket(peer.ID)).Running(ctx); running {
				return peer.SupervisorVersion()
			}
		}
	}
	return Version
}

const olderPeers = "this sandbox's peers on the private network run under an older version of the provider, which alone can join it to them"

// admit refuses a sandbox that the supervisor would get wrong, and warns of one that it serves less well.
func (conn *connection) admit(creation Creation, disk store.Disk) (warning string, err error) {
	const wayOut = "Replace those peers in the same apply, with -replace, or choose another network_name"
	for _, capability := range creation.needs(disk) {
		if slices.Contains(conn.Capabilities, capability) {
			continue
		}
		if conn.version == Version {
			return "", fmt.Errorf("the local platform's supervisor cannot %s: leave that out, or choose another platform", capability)
		}
		return "", fmt.Errorf("%s, and it cannot %s. %s", olderPeers, capability, wayOut)
	}
	if creation.Record.Lifetime().Persistent() && !slices.Contains(conn.Capabilities, capabilityDurability) {
		warning = fmt.Sprintf("%s, and it cannot %s. %s", olderPeers, capabilityDurability, wayOut)
	}
	return warning, nil
}

// Created is a new sandbox. It is deleted if Close, or the caller's death, comes before Confirm.
type Created struct {
	Record  store.Sandbox
	Warning string
	lease   *connection
}

// Confirm keeps the sandbox. For one that is meant to last, it returns once its files are on disk.
func (c Created) Confirm(ctx context.Context) error {
	if c.lease == nil {
		return nil
	}
	defer c.Close()
	_, err := exchange(ctx, c.lease, confirmation{}, nil)
	return err
}

// Close gives up a sandbox that is not confirmed.
func (c Created) Close() {
	if c.lease != nil {
		_ = c.lease.Close()
	}
}

// Create returns once the sandbox takes commands. After any error but an unknown outcome, nothing is left of it.
func (c Client) Create(ctx context.Context, creation Creation) (created Created, err error) {
	conn, err := c.connect(ctx, c.placement(ctx, creation))
	if err != nil {
		return created, err
	}
	defer func() {
		if created.lease == nil {
			_ = conn.Close()
		}
	}()
	if creation.ForkOf != "" && c.holder(creation.ForkOf) != conn.version {
		// Only the source's own supervisor can capture it.
		copied, err := c.Capture(ctx, Capture{SandboxID: creation.ForkOf, Name: driver.InternalPrefix + "fork-" + driver.RandomName(16)})
		if err != nil {
			return created, driver.WithAttribute(string(driver.BootFork), err)
		}
		defer func() { _ = c.DeleteCheckpoint(context.WithoutCancel(ctx), copied.ID) }()
		creation.ForkOf, creation.Checkpoint = "", copied.ID
	}
	source, _ := c.Store.Checkpoint(creation.Checkpoint)
	if created.Warning, err = conn.admit(creation, source.Disk); err != nil {
		return created, err
	}
	answer, err := conn.send(ctx, request{Create: &creation})
	if created.Record = answer.Sandbox; answer.AwaitsConfirmation {
		created.lease = conn
	}
	return created, err
}

// Resume boots a stopped sandbox, with the variables, TTL and runtime given.
func (c Client) Resume(ctx context.Context, creation Creation) (warning string, err error) {
	record, err := c.Store.Sandbox(creation.Record.ID)
	if err != nil {
		return "", err
	}
	version := record.SupervisorVersion()
	running, _ := agent.At(c.Store.AgentSocket(record.ID)).Running(ctx)
	if version < Version && !running && c.placement(ctx, creation) != version {
		// With no deadline, the older supervisor never touches the sandbox again, and the present one can take it.
		release := Update{ID: record.ID, Name: record.Name, Labels: record.Labels, TTL: driver.Forever}
		if err := c.Update(ctx, release); err != nil {
			return "", err
		}
		version = Version
	}
	conn, err := c.connect(ctx, version)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if warning, err = conn.admit(creation, record.Disk); err == nil {
		_, err = conn.send(ctx, request{Resume: &creation})
	}
	return warning, err
}

// Update changes a sandbox's record.
func (c Client) Update(ctx context.Context, update Update) error {
	return c.do(ctx, c.holder(update.ID), request{Update: &update})
}

// Reconfigure gives a running sandbox those settings of a record that can change in place.
func (c Client) Reconfigure(ctx context.Context, settings store.Sandbox) error {
	if c.holder(settings.ID) != Version {
		return driver.ErrOutdated
	}
	return c.do(ctx, Version, request{Reconfigure: &settings})
}

// SaveVolume makes or changes a volume's record, or returns driver.ErrNameTaken.
func (c Client) SaveVolume(ctx context.Context, volume store.Volume) error {
	return c.do(ctx, Version, request{SaveVolume: &volume})
}

// DeleteVolume refuses a volume that a sandbox mounts.
func (c Client) DeleteVolume(ctx context.Context, id string) error {
	return c.do(ctx, Version, request{DeleteVolume: id})
}

// Delete returns once none of the sandbox's processes is left.
func (c Client) Delete(ctx context.Context, id string) error {
	return c.do(ctx, c.holder(id), request{Delete: id})
}

// Capture returns once the checkpoint is on disk.
func (c Client) Capture(ctx context.Context, capture Capture) (store.Checkpoint, error) {
	version, replaced := c.holder(capture.SandboxID), ""
	if version != Version {
		// An older supervisor would free layers that it does not know to be in use.
		replaced, capture.Replaces = capture.Replaces, ""
	}
	answer, err := c.call(ctx, version, request{Capture: &capture})
	if err == nil && replaced != "" {
		err = c.DeleteCheckpoint(context.WithoutCancel(ctx), replaced)
	}
	return answer.Checkpoint, err
}

// RenameCheckpoint changes a checkpoint's name.
func (c Client) RenameCheckpoint(ctx context.Context, id, name string) error {
	return c.do(ctx, Version, request{Rename: &renaming{id, name}})
}

// DeleteCheckpoint leaves the layers that sandboxes still use.
func (c Client) DeleteCheckpoint(ctx context.Context, id string) error {
	return c.do(ctx, Version, request{DeleteCheckpoint: id})
}

// ImportLayer caches an image's layer from its uncompressed tar, unless reading that fails.
func (c Client) ImportLayer(ctx context.Context, id string, tar io.Reader) error {
	conn, err := c.connect(ctx, Version)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = exchange(ctx, conn, request{ImportLayer: id}, tar)
	return err
}

// AssembleImage returns the layers to mount for an image's imported ones.
func (c Client) AssembleImage(ctx context.Context, imported []string) ([]string, error) {
	answer, err := c.call(ctx, Version, request{AssembleImage: imported})
	return answer.Layers, err
}

// Lock is held against every user of the store, until unlock or the caller's death.
func (c Client) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return c.hold(ctx, request{Lock: name})
}

// HoldPeers makes new connections from a sandbox's peers wait, until release or the caller's death.
func (c Client) HoldPeers(ctx context.Context, id string) (release func(), err error) {
	return c.hold(ctx, request{HoldPeers: id})
}

func (c Client) hold(ctx context.Context, call request) (release func(), err error) {
	conn, err := c.connect(ctx, Version)
	if err != nil {
		return nil, err
	}
	if _, err := exchange(ctx, conn, call, nil); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return func() { _ = conn.Close() }, nil
}

// Clean deletes the cached layers that nothing uses.
func (c Client) Clean(ctx context.Context) error { return c.do(ctx, Version, request{Clean: true}) }

// AwaitExit returns once no supervisor runs.
func (c Client) AwaitExit(ctx context.Context) error {
	for isLocked(lockPath(c.Store, Version)) || otherSupervisorRuns(c.Store) {
		if err := wait.Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
