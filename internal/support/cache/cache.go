// Package cache keeps answers for a while, so that callers share a request.
package cache

import (
	"context"
	"sync"
	"time"
)

// Cache keeps values for a while, and fetches each once however many callers want it.
type Cache[Key comparable, Value any] struct {
	Life time.Duration

	mu      sync.Mutex
	entries map[Key]*entry[Value]
}

type entry[Value any] struct {
	turn    chan struct{}
	value   Value
	expires time.Time
}

// Get calls fetch unless a value is kept. Errors are not kept.
func (c *Cache[Key, Value]) Get(ctx context.Context, key Key, fetch func() (Value, error)) (value Value, err error) {
	c.mu.Lock()
	if c.entries == nil {
		c.entries = map[Key]*entry[Value]{}
	}
	kept := c.entries[key]
	if kept == nil {
		kept = &entry[Value]{turn: make(chan struct{}, 1)}
		c.entries[key] = kept
	}
	c.mu.Unlock()
	select {
	case <-ctx.Done():
		return value, context.Cause(ctx)
	case kept.turn <- struct{}{}:
		defer func() { <-kept.turn }()
	}
	if time.Now().After(kept.expires) {
		if kept.value, err = fetch(); err != nil {
			return value, err
		}
		kept.expires = time.Now().Add(c.Life)
	}
	return kept.value, nil
}

// Forget drops a value.
func (c *Cache[Key, Value]) Forget(key Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}
