// Package supervisor is the process that owns a store's sandboxes, and its client.
//
// The provider starts it on demand, and it leaves when it has nothing to do. It is PID 1 of a
// PID namespace and has a mount namespace of its own, so however it ends, no sandbox and no
// mount outlives it.
package supervisor

import (
	"time"

	"terraform-provider-sandbox/internal/client/local/store"
)

// The first arguments that make the provider's binary act as one of the platform's own processes.
const (
	RoleSupervisor = "supervisor"
	RoleAgent      = "agent"
)

// request is a call. One field is set.
type request struct {
	Create           *Creation `json:"create,omitempty"`
	Resume           *Creation `json:"resume,omitempty"`
	Update           *Update   `json:"update,omitempty"`
	Delete           string    `json:"delete,omitempty"`
	Capture          *Capture  `json:"capture,omitempty"`
	Rename           *renaming `json:"rename,omitempty"`
	DeleteCheckpoint string    `json:"delete_checkpoint,omitempty"`
	ImportLayer      string    `json:"import_layer,omitempty"`
	Clean            bool      `json:"clean,omitempty"`
	Lock             string    `json:"lock,omitempty"`
}

// Creation is a sandbox to boot: from a checkpoint, a fork, the record's disk, or else the host.
type Creation struct {
	Record     store.Sandbox     `json:"record"`
	Variables  map[string]string `json:"variables,omitempty"`
	Checkpoint string            `json:"checkpoint,omitempty"`
	ForkOf     string            `json:"fork_of,omitempty"`
	Private    bool              `json:"private,omitempty"`
	// Hidden are directories that a base made from the host must not show.
	Hidden []string `json:"hidden,omitempty"`
}

// Update is a change in place.
type Update struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels"`
	TTL       time.Duration     `json:"ttl_ns"` // Zero leaves the lifetime alone.
	ExpiresAt time.Time         `json:"expires_at"`
}

// Capture is a checkpoint to make.
type Capture struct {
	SandboxID string `json:"sandbox_id"`
	Name      string `json:"name"`
	Replaces  string `json:"replaces,omitempty"`
}

type renaming struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// greeting promises that the supervisor will stay for the call.
type greeting struct{}

type reply struct {
	Sandbox    store.Sandbox    `json:"sandbox,omitzero"`
	Checkpoint store.Checkpoint `json:"checkpoint,omitzero"`
}

func socketPath(s store.Store) string { return s.Path("supervisor.sock") }

// lockPath gives the file that a supervisor keeps locked for as long as it runs.
func lockPath(s store.Store) string { return s.Path("supervisor.lock") }
