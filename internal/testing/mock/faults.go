package mock

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"
)

// FaultKind is a way for a call to go wrong.
type FaultKind int

// The kinds of fault.
const (
	None FaultKind = iota
	// RateLimited answers 429, and does nothing.
	RateLimited
	// Unavailable answers 503, and does nothing.
	Unavailable
	// FailedAfter does the work, and answers with the vendor's failure of unknown outcome.
	FailedAfter
	// LostReply does the work, and closes the connection.
	LostReply
	// LostRequest closes the connection, and does nothing.
	LostRequest
	// Garbled does the work, and answers 200 with a proxy's page.
	Garbled
	// Dropped closes a socket after it has carried Fault.After bytes of output.
	Dropped
)

// Fault is a failure to inject.
type Fault struct {
	// Operation is the call to fail, as the log names it.
	Operation string
	Kind      FaultKind
	// Times is how many calls fail. Zero is one.
	Times      int
	RetryAfter time.Duration
	After      int
}

// Faults logs calls, and decides which of them fail.
type Faults struct {
	mu       sync.Mutex
	planned  []*Fault
	calls    []string
	chaos    *rand.Rand
	share    float64
	injected int
}

// Inject makes the next calls of an operation fail.
func (f *Faults) Inject(fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.planned = append(f.planned, &fault)
}

// Chaos makes a share of all calls fail in seeded ways. A share of zero ends it, and all planned faults.
func (f *Faults) Chaos(seed uint64, share float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.chaos, f.share, f.planned = rand.New(rand.NewPCG(seed, seed)), share, nil
}

// Calls counts the requests so far: those of the operations given, or all.
func (f *Faults) Calls(operations ...string) (count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, call := range f.calls {
		if len(operations) == 0 || slices.Contains(operations, call) {
			count++
		}
	}
	return count
}

// Injected counts the faults so far.
func (f *Faults) Injected() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.injected
}

// Draw gives the fault, if any, that an operation meets now. Chaos picks among the kinds given.
func (f *Faults) Draw(operation string, kinds ...FaultKind) (fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if index := slices.IndexFunc(f.planned, func(planned *Fault) bool { return planned.Operation == operation }); index >= 0 {
		fault = *f.planned[index]
		if f.planned[index].Times--; fault.Times <= 1 {
			f.planned = slices.Delete(f.planned, index, index+1)
		}
	} else if f.share > 0 && f.chaos.Float64() < f.share {
		fault = Fault{Kind: kinds[f.chaos.IntN(len(kinds))], After: f.chaos.IntN(100)}
	}
	if fault.Kind != None {
		f.injected++
	}
	return fault
}

// Serve logs a request, and calls its handler with the lock held, unless a fault takes its place.
// fail writes the vendor's error for an HTTP status.
func (c *Core) Serve(
	w http.ResponseWriter, operation string, fail func(w http.ResponseWriter, status int), handle func(http.ResponseWriter),
) {
	c.mu.Lock()
	c.calls = append(c.calls, operation)
	c.mu.Unlock()
	time.Sleep(c.Latency)
	w.Header().Set("Date", c.Now().Format(http.TimeFormat))

	fault := c.Draw(operation, RateLimited, Unavailable, FailedAfter, LostReply, LostRequest)
	run := func(w http.ResponseWriter) { c.Change(func() { handle(w) }) }
	switch fault.Kind {
	case RateLimited:
		w.Header().Set("Retry-After", strconv.Itoa(int(fault.RetryAfter.Seconds())))
		fail(w, http.StatusTooManyRequests)
	case Unavailable:
		if fault.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(fault.RetryAfter.Seconds())))
		}
		fail(w, http.StatusServiceUnavailable)
	case FailedAfter:
		run(httptest.NewRecorder())
		fail(w, http.StatusGatewayTimeout)
	case LostReply:
		run(httptest.NewRecorder())
		panic(http.ErrAbortHandler)
	case Garbled:
		run(httptest.NewRecorder())
		_, _ = w.Write([]byte("<html>"))
	case LostRequest:
		panic(http.ErrAbortHandler)
	default:
		run(w)
	}
}
