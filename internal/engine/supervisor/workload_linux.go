package supervisor

import (
	"sync"
	"time"
)

// exitDelay spares starting a new supervisor between two calls that follow each other.
const exitDelay = 30 * time.Millisecond

// workload counts the reasons to stay: calls, sandboxes with a future, and files being deleted.
type workload struct {
	over  chan struct{}
	mu    sync.Mutex
	count int
	ended bool
}

func newWorkload() *workload { return &workload{over: make(chan struct{})} }

// tryBegin adds a reason, unless the supervisor has decided to leave.
func (w *workload) tryBegin() (done func(), accepted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count++
	return w.finish, !w.ended
}

// begin adds a reason on behalf of work that is already counted.
func (w *workload) begin() (done func()) {
	done, _ = w.tryBegin()
	return done
}

// end refuses all further calls.
func (w *workload) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = true
}

func (w *workload) finish() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.count--; w.count > 0 {
		return
	}
	time.AfterFunc(exitDelay, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.count == 0 && !w.ended {
			w.ended = true
			close(w.over)
		}
	})
}
