package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gofrs/flock"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local/store"
	"terraform-provider-sandbox/internal/client/local/wire"
)

// Client calls a store's supervisor, and starts one if there is none.
type Client struct {
	Store store.Store
	// Executable is the provider's binary.
	Executable string
}

// greeted gives wire.ErrNobodyListens also for a supervisor that was on its way out.
func (c Client) greeted(ctx context.Context) (conn *wire.Conn, err error) {
	if conn, err = wire.Dial(ctx, socketPath(c.Store)); err != nil {
		return nil, err
	}
	defer conn.Bind(ctx)(&err)
	if _, err := wire.Get[greeting](conn); err != nil {
		_ = conn.Close()
		return nil, wire.ErrNobodyListens
	}
	return conn, nil
}

func (c Client) connect(ctx context.Context) (*wire.Conn, error) {
	conn, err := c.greeted(ctx)
	if !errors.Is(err, wire.ErrNobodyListens) {
		return conn, err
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
		if conn, err = c.greeted(ctx); !errors.Is(err, wire.ErrNobodyListens) || attempt == 3 {
			return conn, err
		}
		if err := c.launch(ctx); err != nil {
			return nil, err
		}
	}
}

// exchange leaves the connection open, unless it fails.
func (c Client) exchange(ctx context.Context, call request, body io.Reader) (conn *wire.Conn, answer reply, err error) {
	if conn, err = c.connect(ctx); err != nil {
		return nil, answer, err
	}
	defer conn.Bind(ctx)(&err)
	switch err = wire.Put(conn, call); {
	case err == nil && body != nil:
		answer, err = wire.Upload[reply](conn, body)
	case err == nil:
		answer, err = wire.Get[reply](conn)
	}
	if errors.Is(err, wire.ErrBroken) {
		err = fmt.Errorf("%w: the local platform's supervisor stopped; apply again, and if that fails see %s", client.ErrOutcomeUnknown, c.logPath())
	}
	if err != nil {
		_ = conn.Close()
	}
	return conn, answer, err
}

// call sees a change through even if ctx ends, so that the caller learns what it made.
func (c Client) call(ctx context.Context, call request) (reply, error) {
	if ctx.Err() != nil {
		return reply{}, context.Cause(ctx)
	}
	ctx, cancel := client.Linger(ctx)
	defer cancel()
	conn, answer, err := c.exchange(ctx, call, nil)
	if err == nil {
		_ = conn.Close()
	}
	return answer, err
}

func (c Client) do(ctx context.Context, call request) error {
	_, err := c.call(ctx, call)
	return err
}

func (c Client) logPath() string { return c.Store.Path("supervisor.log") }

// Create returns once the sandbox takes commands. After any error but an unknown outcome, nothing is left of it.
func (c Client) Create(ctx context.Context, creation Creation) (store.Sandbox, error) {
	answer, err := c.call(ctx, request{Create: &creation})
	return answer.Sandbox, err
}

// Resume boots a stopped sandbox, with the variables, TTL and runtime given.
func (c Client) Resume(ctx context.Context, creation Creation) error {
	return c.do(ctx, request{Resume: &creation})
}

// Update changes a sandbox's record.
func (c Client) Update(ctx context.Context, update Update) error {
	return c.do(ctx, request{Update: &update})
}

// Delete returns once none of the sandbox's processes is left.
func (c Client) Delete(ctx context.Context, id string) error { return c.do(ctx, request{Delete: id}) }

// Capture returns once the checkpoint is on disk.
func (c Client) Capture(ctx context.Context, capture Capture) (store.Checkpoint, error) {
	answer, err := c.call(ctx, request{Capture: &capture})
	return answer.Checkpoint, err
}

// RenameCheckpoint changes a checkpoint's name.
func (c Client) RenameCheckpoint(ctx context.Context, id, name string) error {
	return c.do(ctx, request{Rename: &renaming{id, name}})
}

// DeleteCheckpoint leaves the layers that sandboxes still use.
func (c Client) DeleteCheckpoint(ctx context.Context, id string) error {
	return c.do(ctx, request{DeleteCheckpoint: id})
}

// ImportLayer caches an image's layer from its uncompressed tar, unless reading that fails.
func (c Client) ImportLayer(ctx context.Context, id string, tar io.Reader) error {
	conn, _, err := c.exchange(ctx, request{ImportLayer: id}, tar)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

// Lock is held against every user of the store, until unlock or the caller's death.
func (c Client) Lock(ctx context.Context, name string) (unlock func(), err error) {
	conn, _, err := c.exchange(ctx, request{Lock: name}, nil)
	if err != nil {
		return nil, err
	}
	return func() { _ = conn.Close() }, nil
}

// Clean deletes the cached layers that nothing uses.
func (c Client) Clean(ctx context.Context) error { return c.do(ctx, request{Clean: true}) }

// AwaitExit returns once no supervisor runs.
func (c Client) AwaitExit(ctx context.Context) error {
	owner := flock.New(lockPath(c.Store))
	defer owner.Close()
	_, err := owner.TryLockContext(ctx, 5*time.Millisecond)
	return err
}
