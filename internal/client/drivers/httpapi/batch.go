package httpapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
)

// Batch serves the calls that arrive together with one request. Each caller gets an answer that
// was asked for after its own call began, so nothing is stale.
type Batch[Key comparable, Value any] struct {
	// Window is how long the first call waits for company.
	Window time.Duration
	// Limit is the most keys in one request.
	Limit int
	// Fetch leaves out the keys that do not exist.
	Fetch func(ctx context.Context, keys []Key) (map[Key]Value, error)

	mu   sync.Mutex
	open *round[Key, Value]
}

// KeyErrors is an error of Fetch that concerns only some keys.
type KeyErrors[Key comparable] map[Key]error

func (e KeyErrors[Key]) Error() string { return fmt.Sprint(map[Key]error(e)) }

type round[Key comparable, Value any] struct {
	keys   []Key
	done   chan struct{}
	values map[Key]Value
	err    error
}

// Get gives driver.ErrNotFound for a key that Fetch left out.
func (b *Batch[Key, Value]) Get(ctx context.Context, key Key) (value Value, err error) {
	joined := b.join(ctx, key)
	select {
	case <-ctx.Done():
		return value, context.Cause(ctx)
	case <-joined.done:
	}
	value, found := joined.values[key]
	err = joined.err
	if each, apart := errors.AsType[KeyErrors[Key]](err); apart {
		err = each[key]
	}
	if err == nil && !found {
		err = driver.ErrNotFound
	}
	return value, err
}

func (b *Batch[Key, Value]) join(ctx context.Context, key Key) *round[Key, Value] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open == nil || len(b.open.keys) >= b.Limit {
		b.open = &round[Key, Value]{done: make(chan struct{})}
		go b.run(ctx, b.open)
	}
	if !slices.Contains(b.open.keys, key) {
		b.open.keys = append(b.open.keys, key)
	}
	return b.open
}

func (b *Batch[Key, Value]) run(first context.Context, r *round[Key, Value]) {
	defer close(r.done)
	// The others must not fail because the first caller has left, but its deadline bounds the wait for a rate limit.
	deadline, set := first.Deadline()
	if !set {
		deadline = time.Now().Add(20 * time.Minute)
	}
	ctx, cancel := context.WithDeadline(context.WithoutCancel(first), deadline.Add(time.Second))
	defer cancel()
	time.Sleep(b.Window)
	b.mu.Lock()
	if b.open == r {
		b.open = nil
	}
	b.mu.Unlock()
	r.values, r.err = b.Fetch(ctx, r.keys)
}
