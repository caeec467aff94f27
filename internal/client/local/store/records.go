package store

import (
	"net/netip"
	"time"

	"terraform-provider-sandbox/internal/client"
)

// Disk is a read-only stack of layers, with what its image says about running in it.
type Disk struct {
	Layers []string `json:"layers"` // Bottom first.
	// HostDirs are the host's system directories that lie under the layers.
	HostDirs []string `json:"host_dirs,omitempty"`
	Env      []string `json:"env,omitempty"`
	Workdir  string   `json:"workdir,omitempty"`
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
	OnExpiry       client.ExpiryAction `json:"on_expiry"`
	IdleTimeout    time.Duration       `json:"idle_timeout_ns,omitempty"`
	CreatedAt      time.Time           `json:"created_at"`
	ExpiresAt      time.Time           `json:"expires_at,omitzero"`
	PrivateAddress netip.Addr          `json:"private_address,omitzero"`
	// AllowedEgress is null for the default, and empty for nothing.
	AllowedEgress []string `json:"allowed_egress"`
	Ports         []Port   `json:"ports,omitempty"`
	// UnsyncedInBoot is the host's boot in which the sandbox's files may not be on disk yet.
	// It is empty after a clean stop.
	UnsyncedInBoot string `json:"unsynced_in_boot,omitempty"`
}

// Port is a port that is published on the host's loopback.
type Port struct {
	Number    int    `json:"number"`
	Subdomain string `json:"subdomain,omitempty"`
	HostPort  int    `json:"host_port"`
}

// Damaged tells whether the host went down while the sandbox's files were not all on disk.
func (s Sandbox) Damaged() bool { return s.UnsyncedInBoot != "" && s.UnsyncedInBoot != HostBoot() }

// Checkpoint is a checkpoint's record.
type Checkpoint struct {
	ID          string    `json:"id"`
	Environment string    `json:"environment"`
	Name        string    `json:"name"`
	Disk        Disk      `json:"disk"`
	CreatedAt   time.Time `json:"created_at"`
}
