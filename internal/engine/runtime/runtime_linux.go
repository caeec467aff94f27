// Package runtime is the seam between the supervisor and whatever confines a sandbox.
package runtime

import (
	"context"
	"net/netip"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/cgroup"
	"terraform-provider-sandbox/internal/engine/disk"
	"terraform-provider-sandbox/internal/engine/network"
)

// Runtime starts sandboxes of one isolation class.
type Runtime interface {
	Isolation() driver.Isolation
	// Start returns once the agent's socket takes calls.
	Start(config Config) (Instance, error)
}

// Config describes a sandbox to start.
type Config struct {
	ID       string
	Hostname string
	// Program is the path of the OCI runtime or hypervisor.
	Program string
	// Socket is where the agent is to be reached.
	Socket string
	Mounts disk.Mounts
	Limits cgroup.Limits
	Caller cgroup.Membership
}

// Instance is a running sandbox. It ends with the supervisor.
type Instance interface {
	Agent() agent.Client
	// Link gives the sandbox a network interface with an address, and returns its far end.
	Link(address netip.Addr) (network.Link, error)
	// Pause keeps the workload from running until resume. Pauses may overlap.
	Pause(ctx context.Context) (resume func(), err error)
	// Stop ends every process at once, and waits for that.
	Stop()
	// Done is closed once no process is left.
	Done() <-chan struct{}
}
