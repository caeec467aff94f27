package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gofrs/flock"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/support/wait"
	"terraform-provider-sandbox/internal/support/wire"
)

// Client calls a store's supervisors, and starts the present version's if it does not run.
type Client struct {
	Store store.Store
	// Executable is the provider's binary.
	Executable string
}

// connection is a call that a supervisor has greeted, and so will stay for.
type connection struct {
	*wire.Conn
	wire.Greeting
	version int
	logPath string
}

func (c Client) logPath() string { return c.Store.Path("supervisor.log") }

// dial returns wire.ErrNobodyListens also for a supervisor that was on its way out.
func (c Client) dial(ctx context.Context, version int) (_ *connection, err error) {
	conn, err := wire.Dial(ctx, socketPath(c.Store, version))
	if err != nil {
		return nil, err
	}
	defer conn.Bind(ctx)(&err)
	greeting, err := wire.Get[wire.Greeting](conn)
	if err != nil {
		_ = conn.Close()
		return nil, wire.ErrNobodyListens
	}
	return &connection{conn, greeting, version, c.logPath()}, nil
}

// connect reaches the supervisor of a version if it runs, and otherwise the present version's.
func (c Client) connect(ctx context.Context, version int) (*connection, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	conn, err := c.dial(ctx, version)
	switch {
	case !errors.Is(err, wire.ErrNobodyListens):
		return conn, err
	case version != Version:
		return c.connect(ctx, Version)
	}
	if err := c.Store.Init(); err != nil {
		return nil, err
	}
	launching := flock.New(c.Store.Path("launch.lock"))
	if _, err := launching.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, err
	}
	defer launching.Close()
	for attempt := 0; ; attempt++ {
		if conn, err = c.dial(ctx, Version); !errors.Is(err, wire.ErrNobodyListens) || attempt == 3 {
			return conn, err
		}
		if err := c.launch(ctx); err != nil {
			return nil, err
		}
	}
}

// exchange sends a message, with a body if there is one, and gets the reply. It leaves the connection open.
func exchange[Message any](ctx context.Context, conn *connection, message Message, body io.Reader) (answer reply, err error) {
	defer conn.Bind(ctx)(&err)
	switch err = wire.Put(conn.Conn, message); {
	case err == nil && body != nil:
		answer, err = wire.Upload[reply](conn.Conn, body)
	case err == nil:
		answer, err = wire.Get[reply](conn.Conn)
	}
	if errors.Is(err, wire.ErrBroken) {
		err = fmt.Errorf("%w: the local platform's supervisor stopped; apply again, and if that fails see %s",
			driver.ErrOutcomeUnknown, conn.logPath)
	}
	return answer, err
}

// send finishes a change even if ctx ends, so that the caller learns what it made.
func (conn *connection) send(ctx context.Context, call request) (reply, error) {
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	return exchange(ctx, conn, call, nil)
}

func (c Client) call(ctx context.Context, version int, call request) (reply, error) {
	conn, err := c.connect(ctx, version)
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	return conn.send(ctx, call)
}

func (c Client) do(ctx context.Context, version int, call request) error {
	_, err := c.call(ctx, version, call)
	return err
}
