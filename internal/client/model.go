// Package client holds the model of a sandbox, the Platform interface that each driver
// implements, and everything that is written once on top of it.
package client

import (
	"maps"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/files"
	"terraform-provider-sandbox/internal/spec/quantity"
)

// Spec describes a sandbox to create.
type Spec struct {
	Name      string
	Labels    map[string]string
	Boot      Boot
	Lifetime  Lifetime
	Isolation Isolation // The weakest boundary accepted; empty accepts any.
	Network   Network
	Variables Variables
	CPU       float64 // Zero is the platform's default.
	Memory    int64   // Bytes; zero is the platform's default.
	Workdir   string
	Files     []files.Entry
	Setup     []string
	Services  []Service

	Kits           []Kit
	ServiceSecrets map[string]string // Tokens that the platform holds for the sandbox, by service.
	EnvGroups      []string
}

// SecretNames lists, sorted, the secret variables and then the services that are given a token.
func (s Spec) SecretNames() []string {
	names := s.Variables.SecretNames()
	for _, service := range slices.Sorted(maps.Keys(s.ServiceSecrets)) {
		names = append(names, "service:"+service)
	}
	return names
}

// Kit is an OCI artifact from which a platform assembles a sandbox.
type Kit struct {
	Ref  string            `json:"ref"`
	Args map[string]string `json:"args,omitempty"`
}

// BootKind says where a sandbox's disk comes from. Each value is the attribute that chooses it.
type BootKind string

// The sources of a disk.
const (
	BootDefault    BootKind = ""
	BootImage      BootKind = "image"
	BootTemplate   BootKind = "template"
	BootCheckpoint BootKind = "checkpoint"
	BootFork       BootKind = "fork_of"
)

// Boot is a sandbox's source. Only the field that Kind names is set.
type Boot struct {
	Kind       BootKind
	Image      string
	Template   Recipe
	Checkpoint CheckpointRef
	ForkOf     string
}

// Forever is the TTL of a sandbox with no deadline.
const Forever = quantity.Forever

// DeadlineSlack is how far a deadline may be from the planned one: it covers a boot, and clocks that differ.
const DeadlineSlack = 2 * time.Minute

// Lifetime says when a sandbox ends, and how.
type Lifetime struct {
	TTL         time.Duration // Zero is the platform's default.
	OnExpiry    ExpiryAction
	IdleTimeout time.Duration // Zero is none.
}

// Deadline gives the end of a lifetime that began at start, or the zero time if it has none.
func (l Lifetime) Deadline(start time.Time) time.Time {
	if l.TTL == 0 || l.TTL == Forever {
		return time.Time{}
	}
	return start.Add(l.TTL)
}

// ExpiryAction is what happens at the deadline.
type ExpiryAction string

// The actions at a deadline.
const (
	ExpiryDelete  ExpiryAction = "delete"
	ExpiryStop    ExpiryAction = "stop"
	ExpiryRestart ExpiryAction = "restart"
)

// Isolation is the kind of boundary around a sandbox.
type Isolation string

// The isolation classes, weakest first.
const (
	Container Isolation = "container"
	MicroVM   Isolation = "microvm"
)

// Network says what a sandbox reaches, and what reaches it.
type Network struct {
	Private bool
	// AllowedEgress is nil for the platform's default, and empty for nothing at all.
	AllowedEgress []string
	Ports         []Port
}

// Port is a port to publish.
type Port struct {
	Number    int
	Subdomain string
	HostPort  int
}

// Variables are a sandbox's or a build's environment, by how each may be stored.
type Variables struct {
	Plain      map[string]string
	References map[string]string
	Secret     map[string]string
}

// Literal gives the plain and the secret variables together.
func (v Variables) Literal() map[string]string {
	all := make(map[string]string, len(v.Plain)+len(v.Secret))
	maps.Copy(all, v.Plain)
	maps.Copy(all, v.Secret)
	return all
}

// SecretNames lists, sorted, the variables whose values stay out of state.
func (v Variables) SecretNames() []string {
	names := slices.AppendSeq(slices.AppendSeq([]string{}, maps.Keys(v.Secret)), maps.Keys(v.References))
	slices.Sort(names)
	return names
}

// Service is a long-running process.
type Service struct {
	Name         string
	Argv         []string
	ReadyCommand string
}

// Shell gives the argv that runs a shell command.
func Shell(command string) []string { return []string{"/bin/sh", "-c", "--", command} }

// Status is the state of a sandbox.
type Status string

// The states of a sandbox. Drivers report the first four; the client derives the rest.
const (
	StatusCreating Status = "creating"
	StatusRunning  Status = "running"
	StatusStopped  Status = "stopped"
	StatusFailed   Status = "failed"
	StatusDegraded Status = "degraded"
	StatusExpired  Status = "expired"
)

// Sandbox is what a platform reports. What it does not give is left zero.
type Sandbox struct {
	ID             string
	Name           string
	Labels         map[string]string
	Status         Status
	Failure        string // Why it failed, where the platform says.
	Image          string
	Isolation      Isolation // Where the platform has more than one class.
	Region         string
	CreatedAt      time.Time
	ExpiresAt      time.Time
	OnExpiry       ExpiryAction
	Enforcement    Enforcement
	Private        bool // It is on the private network.
	URLs           map[int]string
	PrivateAddress string
	ConnectCommand string
}

// Publishes tells whether each of the ports has its URL.
func (s Sandbox) Publishes(ports []Port) bool {
	return !slices.ContainsFunc(ports, func(port Port) bool { return s.URLs[port.Number] == "" })
}

// Checkpoint is a captured disk.
type Checkpoint struct {
	ID        string // New with each capture, and kept by a rename.
	Name      string // Empty where the platform has no place for one.
	CreatedAt time.Time
}

// CheckpointRef finds a checkpoint by ID if that is set, and otherwise by name.
type CheckpointRef struct {
	ID   string
	Name string
}

// Ref refers to this capture and no other.
func (c Checkpoint) Ref() CheckpointRef { return CheckpointRef{ID: c.ID, Name: c.Name} }

func (r CheckpointRef) String() string {
	if r.Name != "" {
		return r.Name
	}
	return r.ID
}

// Find picks the checkpoint referred to from a list, or gives ErrNotFound.
func (r CheckpointRef) Find(checkpoints []Checkpoint) (Checkpoint, error) {
	found, err := Checkpoint{}, ErrNotFound
	for _, checkpoint := range checkpoints {
		switch {
		case r.Name != "" && checkpoint.Name == r.Name && (r.ID == "" || checkpoint.ID == r.ID):
			return checkpoint, nil
		case checkpoint.ID == r.ID:
			found, err = checkpoint, nil
		}
	}
	return found, err
}
