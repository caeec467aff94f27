package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/wait"
	"terraform-provider-sandbox/internal/support/wire"
)

// Client calls an agent. Each method returns driver.ErrNotRunning if none answers.
type Client struct {
	connect func(context.Context) (*wire.Conn, error)
}

// At returns the client of the agent that listens on a socket.
func At(socket string) Client {
	return Client{func(ctx context.Context) (*wire.Conn, error) { return wire.Dial(ctx, socket) }}
}

// Runner returns a runner of processes in the agent's sandbox.
func (c Client) Runner() process.Runner {
	return process.Runner{Processes: Locator(func(string) (Client, error) { return c, nil })}
}

func (c Client) open(ctx context.Context, call request) (*wire.Conn, error) {
	conn, err := c.connect(ctx)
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

// ask runs a call that has one reply.
func ask[Reply any](ctx context.Context, c Client, call request) (reply Reply, err error) {
	err = c.exchange(ctx, call, func(conn *wire.Conn) (err error) {
		reply, err = wire.Get[Reply](conn)
		return err
	})
	return reply, err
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
		return fmt.Errorf("%w: the sandbox stopped, as it does at the end of its ttl, or the way to it broke", driver.ErrOutcomeUnknown)
	}
	return err
}

// Configure sets what every command gets, and makes the working directory.
func (c Client) Configure(ctx context.Context, config Config) error {
	return c.exchange(ctx, request{Configure: &config}, awaitDone)
}

// Running tells whether an agent is there, without waiting for it.
func (c Client) Running(ctx context.Context) (bool, error) {
	conn, err := c.connect(ctx)
	if errors.Is(err, wire.ErrNobodyListens) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, conn.Close()
}

// Status does not count as activity.
func (c Client) Status(ctx context.Context) (Status, error) {
	return ask[Status](ctx, c, request{Status: true})
}

// Secrets gives the values of the secret variables.
func (c Client) Secrets(ctx context.Context) ([]string, error) {
	return ask[[]string](ctx, c, request{Secrets: true})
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
func (c Client) Shutdown(ctx context.Context) (Settings, error) {
	return ask[Settings](ctx, c, request{Shutdown: true})
}

// CheckUser returns a user's IDs, or why the sandbox has no such user.
func (c Client) CheckUser(ctx context.Context, user string) (Account, error) {
	return ask[Account](ctx, c, request{CheckUser: user})
}

// Start runs a process, and sends it stdin in the background.
func (c Client) Start(ctx context.Context, command Process, stdin io.Reader) (driver.Handle, error) {
	// The reply is prompt, and without it the caller could not stop what it started.
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	conn, err := c.begin(ctx, request{Start: &command})
	if err != nil {
		return nil, err
	}
	started := &handle{agent: c, conn: conn, session: command.Session}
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
	if command.Detached {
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
