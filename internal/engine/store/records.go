package store

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
)

// Disk is a read-only stack of layers, with what its image says about running in it.
type Disk struct {
	Layers []string `json:"layers"` // Bottom first.
	// HostDirs are the host's system directories that lie under the layers.
	HostDirs []string            `json:"host_dirs,omitempty"`
	Env      []string            `json:"env,omitempty"`
	Workdir  string              `json:"workdir,omitempty"`
	Command  driver.ImageCommand `json:"command,omitzero"`
	// Digest is that of the image at the bottom.
	Digest string `json:"digest,omitempty"`
	// Redirects means that a layer holds renamed directories, which only an overlay that follows redirects can read.
	Redirects bool `json:"redirects,omitempty"`
}

// Sandbox is a sandbox's record. It holds no variable, since any may be a secret.
type Sandbox struct {
	ID             string              `json:"id"`
	Environment    string              `json:"environment"`
	Name           string              `json:"name,omitempty"`
	Labels         map[string]string   `json:"labels,omitempty"`
	Image          string              `json:"image,omitempty"`
	Disk           Disk                `json:"disk"`
	Runtime        string              `json:"runtime"`
	CPU            float64             `json:"cpu,omitempty"`
	Memory         int64               `json:"memory,omitempty"`
	Workdir        string              `json:"workdir,omitempty"`
	TTL            time.Duration       `json:"ttl_ns"`
	OnExpiry       driver.ExpiryAction `json:"on_expiry"`
	IdleTimeout    time.Duration       `json:"idle_timeout_ns,omitempty"`
	CreatedAt      time.Time           `json:"created_at"`
	ExpiresAt      time.Time           `json:"expires_at,omitzero"`
	PrivateAddress netip.Addr          `json:"private_address,omitzero"`
	// AllowedEgress is null for the default, and empty for nothing.
	AllowedEgress []string `json:"allowed_egress"`
	Ports         []Port   `json:"ports,omitempty"`
	// Ingress is what the provider's was when the ports were published.
	Ingress Ingress `json:"ingress,omitzero"`
	// Network is empty for the default one.
	Network  string         `json:"network,omitempty"`
	Hostname string         `json:"hostname,omitempty"`
	User     string         `json:"user,omitempty"`
	Mounts   []driver.Mount `json:"mounts,omitempty"`
	// Isolation is the class that the sandbox has, which may be stronger than the one requested. Empty is a container.
	Isolation driver.Isolation `json:"isolation,omitempty"`
	// Supervisor is the protocol version of the supervisor that holds the sandbox. Read it with SupervisorVersion.
	Supervisor int `json:"supervisor,omitempty"`
	// Provisional means that no state has recorded the sandbox, so it goes with its creator.
	Provisional bool `json:"provisional,omitempty"`
	// UnsyncedInBoot is the host's boot in which what the sandbox's create wrote may not be on disk yet.
	UnsyncedInBoot string `json:"unsynced_in_boot,omitempty"`
}

// SupervisorVersion returns the protocol version of the supervisor that holds the sandbox.
func (s Sandbox) SupervisorVersion() int { return cmp.Or(s.Supervisor, 1) }

// Lifetime returns when the sandbox ends, and how.
func (s Sandbox) Lifetime() driver.Lifetime {
	return driver.Lifetime{TTL: s.TTL, OnExpiry: s.OnExpiry, IdleTimeout: s.IdleTimeout}
}

// Incomplete reports whether a sandbox that does not run may lack what its create wrote. A confirmed
// sandbox that is meant to last never does: its create waits for the disk.
func (s Sandbox) Incomplete() bool {
	return s.Provisional || s.UnsyncedInBoot != "" && s.UnsyncedInBoot != HostBoot() && !s.Lifetime().Persistent()
}

// Checkpoint is a checkpoint's record.
type Checkpoint struct {
	ID          string    `json:"id"`
	Environment string    `json:"environment"`
	Name        string    `json:"name"`
	Disk        Disk      `json:"disk"`
	CreatedAt   time.Time `json:"created_at"`
}

// WithSettings returns the record with those settings of another that can change in place. A port keeps the host's port that it has.
func (s Sandbox) WithSettings(of Sandbox) Sandbox {
	published := s.Ports
	s.OnExpiry, s.IdleTimeout, s.AllowedEgress = of.OnExpiry, of.IdleTimeout, of.AllowedEgress
	s.Ingress, s.Ports = of.Ingress, slices.Clone(of.Ports)
	for _, old := range published {
		asked := slices.ContainsFunc(of.Ports, func(port Port) bool { return port.HostPort == old.HostPort })
		index := slices.IndexFunc(s.Ports, func(port Port) bool { return port.Number == old.Number && port.HostPort == 0 && port.Route == "" })
		if index >= 0 && !asked {
			s.Ports[index].HostPort = old.HostPort
		}
	}
	return s
}
