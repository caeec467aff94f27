package agent

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/support/wire"
)

const (
	// settleTimeout bounds the wait for a process that is stuck in the kernel.
	settleTimeout = 5 * time.Second
	stoppedStates = "TtZX"
)

// sharedHold keeps something in force while any caller's connection is open.
type sharedHold struct {
	mu      sync.Mutex
	holders int
	release func()
}

// hold calls acquire for the first holder, and its result after the last has hung up, even by dying.
func (h *sharedHold) hold(conn *wire.Conn, acquire func() (release func())) error {
	h.mu.Lock()
	if h.holders++; h.holders == 1 {
		h.release = acquire()
	}
	h.mu.Unlock()
	err := wire.Put(conn, done{})
	conn.AwaitClose()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holders--; h.holders == 0 {
		h.release()
	}
	return err
}

// stopWorkload pauses with signals, for a host with no freezer. Parents stop before their children and
// continue after them, since one that sees its child stop, as su does, stops itself for good.
func stopWorkload() (resume func()) {
	var stopped []int
	signalled := map[int]bool{}
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline); {
		procs := workload()
		running := map[int]bool{}
		for _, found := range procs {
			running[found.pid] = !signalled[found.pid] && !threadsAreIn(found.pid, stoppedStates)
		}
		var generation []int
		for _, found := range procs {
			if running[found.pid] && !running[found.parent] {
				_ = unix.Kill(found.pid, unix.SIGSTOP)
				generation, signalled[found.pid] = append(generation, found.pid), true
			}
		}
		if len(generation) == 0 {
			break
		}
		stopped = append(stopped, generation...)
		pollUntil(settleTimeout/5, func() bool {
			return !slices.ContainsFunc(generation, func(pid int) bool { return !threadsAreIn(pid, stoppedStates) })
		})
	}
	return func() {
		for _, pid := range slices.Backward(stopped) {
			_ = unix.Kill(pid, unix.SIGCONT)
		}
	}
}
