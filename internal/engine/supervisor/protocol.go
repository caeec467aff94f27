// Package supervisor is the process that owns a store's sandboxes, and its client.
//
// The provider starts it on demand, and it leaves when it has nothing to do. It is PID 1 of a
// PID namespace and has a mount namespace of its own, so however it ends, no sandbox and no
// mount outlives it.
//
// Each protocol version has a supervisor of its own. After an upgrade the older one keeps the sandboxes
// that it runs, and the newer one takes the new sandboxes, and each old one once it has stopped.
package supervisor

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/cgroup"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/support/wire"
)

// Role is the first argument that makes the provider's binary a supervisor.
const Role = "supervisor"

// Version is that of the protocol, the agent's included. Raise it with each change to a request or a record.
const Version = 2

// What a supervisor can do that the first release could not. Each is worded to follow "it cannot".
const (
	capabilityIdleAction wire.Capability = "stop an idle sandbox"
	capabilityAnyEgress  wire.Capability = `combine "*" with other egress`
	capabilityRedirects  wire.Capability = "boot a disk with renamed directories"
	capabilityDurability wire.Capability = "honour fsync, or give services time to stop"
	capabilityPreviews   wire.Capability = "give it a host name, a user, a volume, an ingress, a redeploy or a service's newer settings"
)

// isolationCapability is announced for each runtime. Every version has containers.
func isolationCapability(class driver.Isolation) wire.Capability {
	return wire.Capability("run a " + class)
}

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
	AssembleImage    []string  `json:"assemble_image,omitempty"`
	Clean            bool      `json:"clean,omitempty"`
	Lock             string    `json:"lock,omitempty"`

	Reconfigure  *store.Sandbox `json:"reconfigure,omitempty"`
	HoldPeers    string         `json:"hold_peers,omitempty"`
	SaveVolume   *store.Volume  `json:"save_volume,omitempty"`
	DeleteVolume string         `json:"delete_volume,omitempty"`
}

// Creation is a sandbox to boot: from a checkpoint, a fork, the record's disk, or else the host.
type Creation struct {
	Record    store.Sandbox     `json:"record"`
	Variables map[string]string `json:"variables,omitempty"`
	// Secrets is the text to mask.
	Secrets    []string `json:"secrets,omitempty"`
	Checkpoint string   `json:"checkpoint,omitempty"`
	ForkOf     string   `json:"fork_of,omitempty"`
	Private    bool     `json:"private,omitempty"`
	// Isolation is the weakest class accepted.
	Isolation driver.Isolation `json:"isolation,omitempty"`
	// Disposable spares the sandbox every wait for the disk.
	Disposable bool `json:"disposable,omitempty"`
	// Hidden are directories that a base made from the host must not show.
	Hidden []string `json:"hidden,omitempty"`
	// Caller is where the creating run is, whose limits the sandbox stays under.
	Caller cgroup.Membership `json:"caller,omitempty"`
	// Extended means that the sandbox is to have something that the first release's supervisor and agent would ignore.
	Extended bool `json:"-"`
}

// needs lists the capabilities without which a supervisor would make another sandbox than the one asked for.
func (c Creation) needs(disk store.Disk) (needed []wire.Capability) {
	for capability, used := range map[wire.Capability]bool{
		isolationCapability(c.Isolation): !driver.Container.Satisfies(c.Isolation),
		capabilityIdleAction:             c.Record.IdleTimeout > 0 && c.Record.OnExpiry != driver.ExpiryDelete,
		capabilityAnyEgress:              slices.Contains(c.Record.AllowedEgress, driver.PublicInternet),
		capabilityRedirects:              disk.Redirects,
		capabilityPreviews:               c.Extended,
	} {
		if used {
			needed = append(needed, capability)
		}
	}
	slices.Sort(needed)
	return needed
}

// confirmation follows a create on its connection. If that closes first, the sandbox is deleted.
type confirmation struct{}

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

type reply struct {
	Sandbox    store.Sandbox    `json:"sandbox,omitzero"`
	Checkpoint store.Checkpoint `json:"checkpoint,omitzero"`
	Layers     []string         `json:"layers,omitempty"`
	// AwaitsConfirmation means that a confirmation must follow.
	AwaitsConfirmation bool `json:"awaits_confirmation,omitempty"`
}

// versionedPath returns one of the files of a version's supervisor.
func versionedPath(s store.Store, version int, extension string) string {
	if version == 1 {
		return s.Path("supervisor" + extension)
	}
	return s.Path(fmt.Sprint("supervisor-", version, extension))
}

func socketPath(s store.Store, version int) string { return versionedPath(s, version, ".sock") }

// lockPath returns the file that a supervisor keeps locked for as long as it runs.
func lockPath(s store.Store, version int) string { return versionedPath(s, version, ".lock") }

// otherSupervisorRuns reports whether a supervisor of another version holds its lock.
func otherSupervisorRuns(s store.Store) bool {
	entries, _ := os.ReadDir(string(s))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		path := s.Path(entry.Name())
		return strings.HasPrefix(entry.Name(), "supervisor") && strings.HasSuffix(path, ".lock") && path != lockPath(s, Version) && isLocked(path)
	})
}

func isLocked(path string) bool {
	lock := flock.New(path)
	defer lock.Close()
	taken, _ := lock.TryRLock()
	return !taken
}
