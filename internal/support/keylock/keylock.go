// Package keylock provides locks by name whose wait honours a context.
package keylock

import (
	"context"
	"sync"
)

// Set holds the locks that are taken. Its zero value is ready.
type Set struct {
	mu   sync.Mutex
	held map[string]chan struct{} // Each is closed on unlock.
}

// Lock waits for a name, unless ctx ends first.
func (s *Set) Lock(ctx context.Context, name string) (unlock func(), err error) {
	for {
		released, taken := s.tryLock(name)
		if taken {
			return func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				delete(s.held, name)
				close(released)
			}, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *Set) tryLock(name string) (released chan struct{}, taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if released, held := s.held[name]; held {
		return released, false
	}
	if s.held == nil {
		s.held = map[string]chan struct{}{}
	}
	s.held[name] = make(chan struct{})
	return s.held[name], true
}
