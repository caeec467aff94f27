package client

import (
	"context"
	"io"
	"time"

	"terraform-provider-sandbox/internal/client/forward"
)

// Platform is a driver: it translates calls to one platform's interface and holds no policy.
// Its methods are safe for concurrent use. The client calls none that Capabilities refuses.
type Platform interface {
	// Capabilities uses neither credentials nor the network.
	Capabilities(boot BootKind) Capabilities
	Lifecycle
	Processes
	Transfers
	Checkpoints
}

// Lifecycle makes, reads and ends sandboxes.
type Lifecycle interface {
	// Scope names where sandboxes live. It may use the network, but only on its first call.
	Scope(ctx context.Context) (string, error)
	// Create starts a boot, and may return before it ends. It acts on all of the spec but Files,
	// Setup and Services, and Workdir exists once a process runs. Whenever a sandbox may exist,
	// it returns the ID, even with an error and even when ctx ends.
	Create(ctx context.Context, spec Spec) (Sandbox, error)
	// Get never wakes or renews a sandbox. It gives ErrNotFound only on proof of absence.
	Get(ctx context.Context, id string) (Sandbox, error)
	// List gives every live or stopped sandbox in the scope, perhaps with less detail than Get.
	List(ctx context.Context) ([]Sandbox, error)
	// Delete returns once the sandbox no longer holds its quota, names or ports. A missing one is no error.
	Delete(ctx context.Context, id string) error
}

// Change is an update in place.
type Change struct {
	Name   string
	Labels map[string]string
	// TTL is zero to leave the lifetime alone. Otherwise ExpiresAt is the new deadline, zero for none.
	TTL       time.Duration
	ExpiresAt time.Time
}

// Processes runs commands. Each method gives ErrNotRunning if the sandbox is stopped or gone.
type Processes interface {
	// Start runs a process at most once. If it may have started, the error is ErrOutcomeUnknown.
	Start(ctx context.Context, id string, process Process) (Handle, error)
	// Attach follows a session from the start of the output that it retains, or gives ErrNotFound.
	Attach(ctx context.Context, id, session string) (Handle, error)
	// Sessions lists running and recently ended processes, oldest first.
	Sessions(ctx context.Context, id string) ([]Session, error)
	// Output writes what a session retains, without waiting for more.
	Output(ctx context.Context, id, session string, to io.Writer) error
}

// Process is a command to start, in a process group of its own.
type Process struct {
	Session   string // A fresh name, chosen by the client.
	Argv      []string
	Workdir   string // Empty is the sandbox's.
	Variables Variables
	Stdin     io.Reader // Nil is empty.
	Detached  bool      // It goes on when its handle is closed.
}

// Handle is a connection to a process.
type Handle interface {
	// Wait copies the process's output until it exits, or gives ErrOutcomeUnknown.
	Wait(ctx context.Context, stdout, stderr io.Writer) (Exit, error)
	// Signal sends to the process group. It may be called during Wait, and after it.
	Signal(ctx context.Context, signal Signal) error
	// Close lets go of the process, once a detached one has been given all of its input.
	Close() error
}

// Signal is a signal's name without "SIG".
type Signal string

// The signals that stop a command.
const (
	SignalTerm Signal = "TERM"
	SignalKill Signal = "KILL"
)

// Exit is how a process ended.
type Exit struct {
	Code      int
	Truncated bool // The platform had dropped some of the output.
}

// Session is a process that can be attached to.
type Session struct {
	Name     string
	Running  bool
	ExitCode int
}

// Transfers moves files as tar streams.
type Transfers interface {
	// Upload extracts a tar at "/", making missing parents.
	Upload(ctx context.Context, id string, tar io.Reader) error
	// Download writes a tar with one top-level entry: the file or directory at path, links to it followed.
	Download(ctx context.Context, id, path string, tar io.Writer) error
}

// Checkpoints captures disks.
type Checkpoints interface {
	// Capture returns once the checkpoint can be booted. If replaces is set it holds the name
	// now, and goes only once the new capture exists.
	Capture(ctx context.Context, sandboxID, name string, replaces *Checkpoint) (Checkpoint, error)
	// Checkpoint gives ErrNotFound only on proof of absence. A platform that has no place for names
	// still finds a template's, by the CheckpointLabel of the sandbox that it was captured from.
	Checkpoint(ctx context.Context, ref CheckpointRef) (Checkpoint, error)
	ListCheckpoints(ctx context.Context) ([]Checkpoint, error)
	// DeleteCheckpoint harms no sandbox booted from it. A missing one is no error.
	DeleteCheckpoint(ctx context.Context, checkpoint Checkpoint) error
}

// Renamer is a platform that can rename a checkpoint.
type Renamer interface {
	RenameCheckpoint(ctx context.Context, checkpoint Checkpoint, name string) error
}

// Resumer is a platform whose sandboxes can be stopped.
type Resumer interface {
	// Resume starts a stopped sandbox with its files, the spec's variables and a fresh TTL. It harms no running one.
	Resume(ctx context.Context, id string, spec Spec) error
}

// Updater is a platform that can change something in place. Elsewhere only state holds a new name or labels.
type Updater interface {
	// Update applies what the platform has a place for.
	Update(ctx context.Context, id string, change Change) error
}

// TemplateBuilder is a platform with templates of its own: Create then takes BootTemplate.
// Elsewhere the client makes templates from checkpoints.
type TemplateBuilder interface {
	// BuildTemplate returns once the recipe is in the platform's cache.
	BuildTemplate(ctx context.Context, recipe Recipe) error
}

// SecretReader is a platform that can read back, without logging them, the values of the
// variables that SecretNamesVariable lists. They serve only to mask a service's output.
type SecretReader interface {
	Secrets(ctx context.Context, id string) ([]string, error)
}

// Locker is a platform that can keep separate Terraform runs from doing the same work.
type Locker interface {
	Lock(ctx context.Context, name string) (unlock func(), err error)
}

// Pacer is a platform that decides how often a boot is polled.
type Pacer interface {
	// NextPoll gives the time of the next look at a boot that began at start.
	NextPoll(start time.Time) time.Time
}

// Dialer is a platform that can carry a TCP connection to a port on a sandbox's loopback.
type Dialer interface {
	// CheckDial finds what would make every Dial fail, without connecting to any port.
	CheckDial(ctx context.Context, id string) error
	Dial(ctx context.Context, id string, port int) (forward.Stream, error)
}
