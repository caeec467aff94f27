package emulate

import (
	"context"
	_ "embed"
	"fmt"
	"hash/crc32"
	"io"

	"al.essio.dev/pkg/shellescape"

	"terraform-provider-sandbox/internal/client/driver"
)

// sessionVariable marks the processes of a command.
const sessionVariable = "SANDBOX_SESSION"

//go:embed sh/signal.sh
var signalScript string

// markerOf returns a session's second mark, for processes that clear their environment. It is
// their soft limit on file locks, which Linux passes on and does not enforce.
func markerOf(session string) string {
	return fmt.Sprint(1<<30 + crc32.ChecksumIEEE([]byte(session))>>2)
}

// markScript marks a shell and all that it starts. Shells differ in their letter for the limit.
func markScript(session string) string {
	return fmt.Sprintf("export %s=%s; { ulimit -S -w %s || ulimit -S -x %[3]s; } 2>/dev/null\n",
		sessionVariable, shellescape.Quote(session), markerOf(session))
}

// WithDescendants makes a handle's signals reach the processes that have left the command's group.
func WithDescendants(handle driver.Handle, processes driver.Processes, id, session string) driver.Handle {
	return familyHandle{handle, processes, id, session}
}

type familyHandle struct {
	driver.Handle
	processes   driver.Processes
	id, session string
}

func (h familyHandle) Signal(ctx context.Context, signal driver.Signal) error {
	marks := []string{string(signal), sessionVariable + "=" + h.session, markerOf(h.session)}
	err := shell(ctx, h.processes, h.id, nil, io.Discard, signalScript, marks...)
	_ = h.Handle.Signal(ctx, signal) // The group may have ended by now.
	return err
}
