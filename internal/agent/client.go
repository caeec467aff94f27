package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
	"terraform-provider-sandbox/internal/support/wire"
)

// Client calls the agent that listens on this socket. Each method gives driver.ErrNotRunning if none does.
type Client string

func (c Client) open(ctx context.Context, call request) (*wire.Conn, error) {
	conn, err := wire.Dial(ctx, string(c))
	if errors.Is(err, wire.ErrNobodyListens) {
		return nil, driver.ErrNotRunning
	}
	if err != nil {
		return nil, err
	}
	if err := wire.Put(conn, call); err != nil {
		_ = conn.Close()
		return nil, driver.ErrNotRunning
	}
	return conn, nil
}

// exchange runs a whole call.
func (c Client) exchange(ctx context.Context, call request, talk func(*wire.Conn) error) (err error) {
	conn, err := c.open(ctx, call)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer conn.Bind(ctx)(&err)
	if err = talk(conn); errors.Is(err, wire.ErrBroken) {
		err = fmt.Errorf("%w: it stopped in the middle of a call", driver.ErrNotRunning)
	}
	return err
}

// begin opens a call that goes on after the agent has accepted it.
func (c Client) begin(ctx context.Context, call request) (conn *wire.Conn, err error) {
	if conn, err = c.open(ctx, call); err != nil {
		return nil, err
	}
	defer conn.Bind(ctx)(&err)
	if err = awaitDone(conn); err != nil {
		_ = conn.Close()
		return nil, lost(err)
	}
	return conn, nil
}

func awaitDone(conn *wire.Conn) error {
	_, err := wire.Get[done](conn)
	return err
}

func lost(err error) error {
	if errors.Is(err, wire.ErrBroken) {
		return fmt.Errorf("%w: the sandbox stopped, as it does at the end of its ttl", driver.ErrOutcomeUnknown)
	}
	return err
}

// Configure sets what every command gets, and makes the working directory.
func (c Client) Configure(ctx context.Context, config Config) error {
	return c.exchange(ctx, request{Configure: &config}, awaitDone)
}

// Running tells whether an agent is there, without waiting for it.
func (c Client) Running(ctx context.Context) (bool, error) {
	conn, err := wire.Dial(ctx, string(c))
	if errors.Is(err, wire.ErrNobodyListens) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, conn.Close()
}

// Status does not count as activity.
func (c Client) Status(ctx context.Context) (status Status, err error) {
	err = c.exchange(ctx, request{Status: true}, func(conn *wire.Conn) (err error) {
		status, err = wire.Get[Status](conn)
		return err
	})
	return status, err
}

// Secrets gives the values of the secret variables.
func (c Client) Secrets(ctx context.Context) (values []string, err error) {
	err = c.exchange(ctx, request{Secrets: true}, func(conn *wire.Conn) (err error) {
		values, err = wire.Get[[]string](conn)
		return err
	})
	return values, err
}

// Upload extracts a tar at "/".
func (c Client) Upload(ctx context.Context, tar io.Reader) error {
	return c.exchange(ctx, request{Upload: true}, func(conn *wire.Conn) error {
		_, err := wire.Upload[done](conn, tar)
		return err
	})
}

// Download writes a tar of the file or directory at path.
func (c Client) Download(ctx context.Context, path string, tar io.Writer) error {
	return c.fetch(ctx, request{Download: path}, tar)
}

// Output writes what a session retains.
func (c Client) Output(ctx context.Context, session string, to io.Writer) error {
	return c.fetch(ctx, request{Output: session}, to)
}

func (c Client) fetch(ctx context.Context, call request, to io.Writer) error {
	return c.exchange(ctx, call, func(conn *wire.Conn) error {
		_, err := io.Copy(to, conn.Body())
		return err
	})
}

// Hello returns what the agent can do. One that refuses the question announces nothing.
func (c Client) Hello(ctx context.Context) (greeting wire.Greeting, err error) {
	err = c.exchange(ctx, request{Hello: true}, func(conn *wire.Conn) (err error) {
		if greeting, err = wire.Get[wire.Greeting](conn); wire.Refused(err) {
			return nil
		}
		return err
	})
	return greeting, err
}

// Quiesce waits for uploads to end, and holds new uploads and commands back until release.
func (c Client) Quiesce(ctx context.Context) (release func(), err error) {
	return c.hold(ctx, request{Quiesce: true})
}

// Pause stops every process in the sandbox, with signals, until resume.
func (c Client) Pause(ctx context.Context) (resume func(), err error) {
	return c.hold(ctx, request{Pause: true})
}

func (c Client) hold(ctx context.Context, call request) (release func(), err error) {
	conn, err := c.begin(ctx, call)
	if err != nil {
		return nil, err
	}
	return func() { _ = conn.Close() }, nil
}

// Shutdown returns once the sandbox's processes have ended, or have had their time to.
func (c Client) Shutdown(ctx context.Context) error {
	return c.exchange(ctx, request{Shutdown: true}, awaitDone)
}

// Start runs a process, and sends it stdin in the background.
func (c Client) Start(ctx context.Context, process Process, stdin io.Reader) (driver.Handle, error) {
	// The reply is prompt, and without it the caller could not stop what it started.
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	conn, err := c.begin(ctx, request{Start: &process})
	if err != nil {
		return nil, err
	}
	started := &handle{agent: c, conn: conn, session: process.Session}
	if stdin == nil {
		stdin = strings.NewReader("")
	}
	sent := make(chan error, 1)
	go func() {
		err := conn.SendAll(stdin)
		if err != nil && !errors.Is(err, wire.ErrBroken) {
			_ = conn.Close()
		}
		sent <- err
	}()
	if process.Detached {
		started.stdinSent = sent
	}
	return started, nil
}

// Attach follows a session from the start of the output that it retains.
func (c Client) Attach(ctx context.Context, session string) (driver.Handle, error) {
	conn, err := c.begin(ctx, request{Attach: session})
	if err != nil {
		return nil, err
	}
	return &handle{agent: c, conn: conn, session: session}, nil
}

type handle struct {
	agent     Client
	conn      *wire.Conn
	session   string
	stdinSent <-chan error
	waited    bool
}

func (h *handle) Wait(ctx context.Context, stdout, stderr io.Writer) (result driver.Exit, err error) {
	h.waited = true
	defer h.conn.Bind(ctx)(&err)
	for err == nil {
		var kind wire.Kind
		var payload []byte
		switch kind, payload, err = h.conn.Next(); kind {
		case wire.Data:
			_, err = stdout.Write(payload)
		case wire.Stderr:
			_, err = stderr.Write(payload)
		case wire.Message:
			var ended exit
			err = json.Unmarshal(payload, &ended)
			return driver.Exit(ended), err
		case wire.Failure, wire.End:
		}
	}
	return result, lost(err)
}

func (h *handle) Signal(ctx context.Context, signal driver.Signal) error {
	return h.agent.exchange(ctx, request{Signal: &signalRequest{h.session, signal}}, awaitDone)
}

func (h *handle) Close() error {
	if h.stdinSent != nil && !h.waited {
		// Unread output would hold the process up, and with it the rest of its input.
		go h.conn.AwaitClose()
		<-h.stdinSent
	}
	_ = h.conn.Close()
	return nil
}

// Dial connects to a port in the sandbox.
func (c Client) Dial(ctx context.Context, dial Dial) (driver.Stream, error) {
	conn, err := c.begin(ctx, request{Dial: &dial})
	if err != nil {
		return nil, err
	}
	return conn.Raw(), nil
}

// Shell runs an interactive shell to its end, and resizes its terminal as told.
func (c Client) Shell(
	ctx context.Context, terminal Terminal, resizes <-chan Terminal, input io.Reader, output io.Writer,
) (driver.Exit, error) {
	conn, err := c.begin(ctx, request{Shell: &terminal})
	if err != nil {
		return driver.Exit{}, err
	}
	defer conn.Close()
	go func() { _ = conn.SendAll(input) }()
	go func() {
		for resized := range resizes {
			_ = wire.Put(conn, resized)
		}
	}()
	return (&handle{conn: conn}).Wait(ctx, output, output)
}
