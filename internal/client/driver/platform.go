package driver

import (
	"context"
	"io"
	"time"
)

// Platform is a driver: it translates calls to one platform's interface and holds no policy. Its
// methods are safe for concurrent use. The other interfaces of this package are optional.
type Platform interface {
	// Capabilities depends only on its argument and the driver's settings.
	Capabilities(boot BootKind) Capabilities
	// Scope names where sandboxes live. It may use the network, but only on its first call.
	Scope(ctx context.Context) (string, error)
	// Create starts a boot, and may return before it ends. It acts on all of the spec but Files and
	// Setup, and on Services only if the platform has no Processes. Workdir exists once a process
	// runs. Whenever a sandbox may exist, it returns the ID, even with an error and even when ctx ends.
	Create(ctx context.Context, spec Spec) (Sandbox, error)
	// Get never wakes or renews a sandbox. It returns ErrNotFound only on proof of absence.
	Get(ctx context.Context, id string) (Sandbox, error)
	// List returns the scope's live and stopped sandboxes. It may leave out those that the filter does not match.
	List(ctx context.Context, filter Filter) ([]Sandbox, error)
	// Delete returns once the sandbox no longer holds its quota, names or ports. A missing one is no error.
	Delete(ctx context.Context, id string) error
}

// Transfers moves files as tar streams.
type Transfers interface {
	// Upload extracts a tar at "/". It makes missing parents, follows links to directories, leaves the
	// directories that exist as they are, and gives overwritten files what files.Overwriting says.
	// A member's Uname is its owner, written as a user is. Empty is the sandbox's user.
	Upload(ctx context.Context, id string, tar io.Reader) error
	// Download writes a tar with one top-level entry: the file or directory at path, links to it followed.
	Download(ctx context.Context, id, path string, tar io.Writer) error
}

// Checkpoints captures disks. With it, the client also provides templates and forks.
type Checkpoints interface {
	// Capture returns once the checkpoint can be booted. If replaces is set it holds the name
	// now, and goes only once the new capture exists.
	Capture(ctx context.Context, sandboxID, name string, replaces *Checkpoint) (Checkpoint, error)
	// Checkpoint returns ErrNotFound only on proof of absence. A platform that has no place for names
	// still finds a template's, by the CheckpointLabel of the sandbox that it was captured from.
	Checkpoint(ctx context.Context, ref CheckpointRef) (Checkpoint, error)
	ListCheckpoints(ctx context.Context) ([]Checkpoint, error)
	// DeleteCheckpoint harms no sandbox booted from it. A missing one is no error.
	DeleteCheckpoint(ctx context.Context, checkpoint Checkpoint) error
}

// Renamer renames checkpoints.
type Renamer interface {
	RenameCheckpoint(ctx context.Context, checkpoint Checkpoint, name string) error
}

// Forker copies a running sandbox without a checkpoint.
type Forker interface {
	// Fork is Create for BootFork.
	Fork(ctx context.Context, spec Spec) (Sandbox, error)
}

// TemplateBuilder has templates of its own, and its Create takes BootTemplate.
type TemplateBuilder interface {
	// BuildTemplate returns once the recipe, which has no files, is in the platform's cache.
	BuildTemplate(ctx context.Context, recipe Recipe) error
}

// Confirmer ends a new sandbox whose creator dies before state can record it.
type Confirmer interface {
	// Confirm keeps a sandbox for its whole lifetime. The client calls it as a create ends, even one that failed.
	Confirm(ctx context.Context, id string, lifetime Lifetime) error
}

// Resumer starts stopped sandboxes.
type Resumer interface {
	// Resume starts a sandbox with its files, the spec's variables and a fresh TTL. It harms no running one.
	Resume(ctx context.Context, id string, spec Spec) (warning string, err error)
}

// Change is an update in place.
type Change struct {
	Name   string
	Labels map[string]string
	// TTL is zero to leave the lifetime alone. Otherwise ExpiresAt is the new deadline, zero for none.
	TTL       time.Duration
	ExpiresAt time.Time
}

// Updater changes sandboxes in place. Without it, only state holds a new name or labels.
type Updater interface {
	// Update applies what the platform has a place for.
	Update(ctx context.Context, id string, change Change) error
}

// Reconfigurer changes in place what does not shape the disk: public ports, egress, the idle timeout and the action at expiry.
type Reconfigurer interface {
	// Reconfigure acts on those of the features that Capabilities lists as InPlace. It is safe to repeat.
	Reconfigure(ctx context.Context, id string, from, to Spec) error
}

// Summarizer lists sandboxes for less than a Get of each would cost.
type Summarizer interface {
	// Summaries returns every live or stopped sandbox, perhaps without labels, ports and deadlines.
	Summaries(ctx context.Context) ([]Sandbox, error)
}

// HostChecker depends on the machine that runs the provider.
type HostChecker interface {
	// CheckHost returns what this machine cannot give a spec, without using the network.
	CheckHost(spec Spec) Problems
}

// ConflictChecker can tell, without the network, what would keep a sandbox from taking a new spec or having a successor.
type ConflictChecker interface {
	// CheckConflicts looks for names that other sandboxes hold and for volumes that are missing. If the new spec
	// has the disk that the sandbox booted from, it also looks for users that the sandbox lacks.
	CheckConflicts(ctx context.Context, id string, spec Spec, sameBase bool) Problems
}

// URLPlanner has URLs that a configuration can decide.
type URLPlanner interface {
	// PlanURL returns "" for a URL that is known only once the port is published.
	PlanURL(port Port) string
}

// ImageInspector reads the images that FeatureLocalImage is about.
type ImageInspector interface {
	// ImageDigest identifies a build. It returns ErrNotFound for one that is not there.
	ImageDigest(ctx context.Context, reference string) (string, error)
}

// CommandReader has to ask a registry what an image says about running it.
type CommandReader interface {
	ImageCommand(ctx context.Context, id string) (*ImageCommand, error)
}

// ScopeMatcher has scopes whose names can change.
type ScopeMatcher interface {
	// MatchesScope reports whether the scope that state recorded for a resource is the present one.
	MatchesScope(recorded, id string) bool
}

// Locker keeps separate Terraform runs from doing the same work.
type Locker interface {
	Lock(ctx context.Context, name string) (unlock func(), err error)
}

// PollScheduler decides how often a boot is polled.
type PollScheduler interface {
	// NextPoll returns when to look next at a boot that began at start.
	NextPoll(start time.Time) time.Time
}

// Stream is a connection whose two directions end separately.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Dialer carries a TCP connection to a port on a sandbox's loopback.
type Dialer interface {
	// CheckDial finds what would make every Dial fail, without connecting to any port.
	CheckDial(ctx context.Context, id string) error
	Dial(ctx context.Context, id string, port int) (Stream, error)
}
