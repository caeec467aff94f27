package railway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/coder/websocket"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/emulate"
	"terraform-provider-sandbox/internal/support/wait"
)

// placeholder is what Railway runs in place of a session that it has forgotten. It prints no marker.
const placeholder = "echo 'the session is gone' >&2; exit 97"

type execData struct {
	Command  string        `json:"command,omitempty"`
	Durable  string        `json:"durable_session_name,omitempty"`
	Signal   driver.Signal `json:"signal,omitempty"`
	ExitCode *int          `json:"exit_code,omitempty"`
	Message  string        `json:"message,omitempty"`
}

// execEvent is one message from the exec socket.
type execEvent struct {
	frame[execData]
	stdout, stderr []byte
}

func decodeExec(kind websocket.MessageType, message []byte) (event execEvent) {
	switch {
	case kind == websocket.MessageText:
		if json.Unmarshal(message, &event.frame) != nil {
			event.Data = execData{} // Or an exit code that is no integer would read as zero.
		}
	case len(message) > 0 && message[0] == 0x01:
		event.stdout = message[1:]
	case len(message) > 0 && message[0] == 0x03:
		event.stderr = message[1:]
	}
	return event
}

// exitCode gives Railway's -1, for a process that a signal ended, as a shell would for KILL.
func exitCode(code int) int {
	if code < 0 {
		return 137
	}
	return code
}

// handle follows a durable session across dropped sockets.
type handle struct {
	platform *Platform
	sandbox  string
	name     string
	durable  string
	// fromStart means that losing any output is a failure, as it is for a command that the handle started.
	fromStart bool
	marked    bool
	stdout    replay
	stderr    replay
	// early holds what Start read before Wait was there to take it.
	early []execEvent

	mu     sync.Mutex
	socket *websocket.Conn
	signal driver.Signal // The last one sent, to send again on a new socket.
}

func (p *Platform) newHandle(id, name string, marked bool) *handle {
	h := &handle{platform: p, sandbox: id, name: name, marked: marked}
	if marked {
		h.stdout.marker, h.stderr.marker = marker(name), marker(name)
	}
	return h
}

// Start returns once Railway has confirmed the session. Input goes as a file, so that a
// dropped socket cannot cut it short.
func (p *Platform) Start(ctx context.Context, id string, process driver.Process) (driver.Handle, error) {
	script, err := emulate.Script(ctx, fileSocket{p}, id, process)
	if err != nil {
		return nil, err
	}
	socket, err := p.dial(ctx, p.config.ExecEndpoint, tokenKey{id, "shell"})
	if err != nil {
		return nil, err
	}
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	h := p.newHandle(id, process.Session, true)
	h.fromStart = true
	err = h.begin(ctx, socket, execData{Command: markCommand(process.Session, script)})
	for err == nil && h.durable == "" && len(h.early) == 0 {
		var event execEvent
		if event, err = h.next(ctx); event.Type == "exit" || event.Type == "error" || event.stdout != nil || event.stderr != nil {
			h.early = append(h.early, event)
		}
	}
	if err == nil && h.durable == "" && process.Detached {
		// Output can come ahead of the name, but a VM without sessions ends the command with its socket.
		var found session
		found, err = p.findSession(ctx, id, h.name)
		h.durable = found.Durable
	}
	if err != nil {
		if err = h.reattach(ctx, err); err != nil {
			return nil, err
		}
	}
	return emulate.WithDescendants(h, p, id, process.Session), nil
}

// Attach first checks that the session exists, since Railway would run the placeholder without a word.
func (p *Platform) Attach(ctx context.Context, id, name string) (driver.Handle, error) {
	found, err := p.findSession(ctx, id, name)
	if err != nil {
		return nil, err
	}
	own, marked := found.name()
	h := p.newHandle(id, own, marked)
	h.durable = found.Durable
	return emulate.WithDescendants(h, p, id, own), h.attach(ctx)
}

func (h *handle) attach(ctx context.Context) error {
	socket, err := h.platform.dial(ctx, h.platform.config.ExecEndpoint, tokenKey{h.sandbox, "shell"})
	if err == nil {
		_ = h.begin(ctx, socket, execData{Command: placeholder, Durable: h.durable}) // A failure shows at the next read.
	}
	return err
}

func (h *handle) begin(ctx context.Context, socket *websocket.Conn, data execData) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.socket, h.early = socket, nil
	err := errors.Join(send(ctx, socket, frame[execData]{Type: "init_exec", Data: data}),
		send(ctx, socket, frame[execData]{Type: "stdin_close"}))
	if h.signal != "" {
		err = errors.Join(err, send(ctx, socket, frame[execData]{Type: "signal", Data: execData{Signal: h.signal}}))
	}
	return err
}

// reattach follows the session again after its socket failed. It never runs the command again.
func (h *handle) reattach(ctx context.Context, cause error) error {
	_ = h.Close()
	found, err := h.platform.findSession(ctx, h.sandbox, h.name)
	if err == nil {
		h.durable = found.Durable
		err = h.attach(ctx)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, driver.ErrNotRunning) && h.durable == "":
		return err
	case errors.Is(err, driver.ErrNotFound):
		return unknown("%v, and Railway has no session for the command", cause)
	}
	return unknown("%v; %v", cause, err)
}

func unknown(format string, args ...any) error {
	return fmt.Errorf("%w: %s", driver.ErrOutcomeUnknown, fmt.Sprintf(format, args...))
}

func (h *handle) next(ctx context.Context) (execEvent, error) {
	if len(h.early) > 0 {
		event := h.early[0]
		h.early = h.early[1:]
		return event, nil
	}
	kind, message, err := h.socket.Read(ctx)
	if err != nil {
		return execEvent{}, err
	}
	event := decodeExec(kind, message)
	if event.Type == "durable_session" {
		h.durable = cmp.Or(h.durable, event.Data.Durable)
	}
	return event, nil
}

var (
	errDropped    = errors.New("the socket dropped")
	errOutputLost = unknown("Railway no longer holds the start of the command's output, so some of it is lost")
)

func (h *handle) Wait(ctx context.Context, stdout, stderr io.Writer) (driver.Exit, error) {
	defer h.platform.keepAlive(ctx, h.sandbox)()
	for failures := 0; ; failures++ {
		before, start := h.stdout.delivered+h.stderr.delivered, time.Now()
		h.stdout.restart(stdout)
		h.stderr.restart(stderr)
		exit, err := h.follow(ctx)
		if ctx.Err() != nil && err != nil {
			return exit, context.Cause(ctx)
		}
		if !errors.Is(err, errDropped) {
			return exit, err
		}
		if h.stdout.delivered+h.stderr.delivered > before || time.Since(start) > 10*time.Second {
			failures = 0
		}
		// Without a marker, a second replay could not be lined up with the first.
		if h.fromStart = true; failures == socketAttempts || !h.marked {
			return exit, unknown("%v", err)
		}
		_ = backOff(ctx, failures)
		if err := h.reattach(ctx, err); err != nil {
			return exit, err
		}
	}
}

func (h *handle) follow(ctx context.Context) (driver.Exit, error) {
	for {
		event, err := h.next(ctx)
		if err != nil {
			return driver.Exit{}, fmt.Errorf("%w (%w)", errDropped, err)
		}
		switch {
		case event.stdout != nil:
			_, err = h.stdout.Write(event.stdout)
		case event.stderr != nil:
			_, err = h.stderr.Write(event.stderr)
		case event.Type == "error":
			err = unknown("Railway reports: %s", event.Data.Message)
		case event.Type == "exit" && event.Data.ExitCode == nil:
			err = unknown("Railway gave no exit code")
		case event.Type == "exit":
			return h.finish(ctx, exitCode(*event.Data.ExitCode))
		}
		if err == nil && h.fromStart && (h.stdout.lost() || h.stderr.lost()) {
			err = errOutputLost
		}
		if err != nil {
			return driver.Exit{}, err
		}
	}
}

func (h *handle) finish(ctx context.Context, code int) (driver.Exit, error) {
	if !h.marked || h.stdout.whole() && h.stderr.whole() {
		return driver.Exit{Code: code}, nil
	}
	// This may be the placeholder's exit.
	if found, err := h.platform.findSession(ctx, h.sandbox, h.name); h.fromStart || err != nil || found.Durable != h.durable {
		return driver.Exit{}, errOutputLost
	}
	return driver.Exit{Code: code, Truncated: true}, nil
}

func (h *handle) Signal(ctx context.Context, signal driver.Signal) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.signal = signal
	return send(ctx, h.socket, frame[execData]{Type: "signal", Data: execData{Signal: signal}})
}

// Close only detaches.
func (h *handle) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	_ = h.socket.CloseNow()
	return nil
}
