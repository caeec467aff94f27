package driver

import (
	"context"
	"io"
	"slices"
)

// Processes runs commands. Each method returns ErrNotRunning if the sandbox is stopped or gone.
type Processes interface {
	// Start runs a process at most once. If it may have started, the error is ErrOutcomeUnknown.
	Start(ctx context.Context, id string, process Process) (Handle, error)
	// Attach follows a session from the start of the output that it retains, or returns ErrNotFound.
	Attach(ctx context.Context, id, session string) (Handle, error)
	// Sessions lists running and recently ended processes, oldest first.
	Sessions(ctx context.Context, id string) ([]Session, error)
	// Output writes what a session retains, without waiting for more.
	Output(ctx context.Context, id, session string, to io.Writer) error
	// Secrets returns what the caller must mask in the sandbox's output: every secret given to the
	// sandbox or to a process in it, unless the platform masks it itself.
	Secrets(ctx context.Context, id string) (Secrets, error)
}

// Secrets is text to mask.
type Secrets struct {
	Values []string
	// Fingerprints stand for values that cannot be read back. The output package makes and matches them.
	Fingerprints []string
}

// With returns the secrets together with more values.
func (s Secrets) With(values ...string) Secrets {
	s.Values = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Values, values))))
	return s
}

// Process is a command to start, in a process group of its own.
type Process struct {
	Session   string // A fresh name, chosen by the client.
	Argv      []string
	Workdir   string // Empty is the sandbox's.
	User      string // Empty is the sandbox's.
	Variables Variables
	Stdin     io.Reader // Nil is empty.
	Detached  bool      // It goes on when its handle is closed.
	// Service is set if the process is one of the sandbox's services.
	Service *OrderedService
}

// Handle is a connection to a process.
type Handle interface {
	// Wait copies the process's output until it exits, or returns ErrOutcomeUnknown.
	Wait(ctx context.Context, stdout, stderr io.Writer) (Exit, error)
	// Signal sends to the process and to all that it started, even in other groups and sessions.
	// It may be called during Wait, and after it.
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
	Service  string // The service that it is a run of, if any.
	Running  bool
	ExitCode int
}
