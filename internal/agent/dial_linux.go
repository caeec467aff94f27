package agent

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/forward"
	"terraform-provider-sandbox/internal/support/wire"
)

const (
	// patience is how long a request waits for a service that is restarting.
	patience = time.Minute
	// startTime is how long a service that has no ready_port counts as starting.
	startTime  = 10 * time.Second
	retryPause = 10 * time.Millisecond
	// drainTimeout is how long requests in progress have to finish before services stop.
	drainTimeout = 5 * time.Second
	// peerDrainTimeout is shorter, since a peer may keep a connection open with nothing in progress.
	peerDrainTimeout = 2 * time.Second
	// quietTime is how long a connection that has been answered must be silent, to count as finished.
	quietTime = 500 * time.Millisecond
)

// dialInside tries loopback, and then the sandbox's other addresses: a server may have taken only "::1", or that of its host name.
func dialInside(port int) (*net.TCPConn, error) {
	inside, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err == nil {
		return inside, nil
	}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if own, ok := address.(*net.IPNet); ok && !own.IP.IsLinkLocalUnicast() {
			if inside, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: own.IP, Port: port}); err == nil {
				return inside, nil
			}
		}
	}
	return nil, err
}

func accepts(port int) bool {
	inside, err := dialInside(port)
	return err == nil && inside.Close() == nil
}

func join(conn *wire.Conn, inside driver.Stream) {
	_ = wire.Put(conn, done{})
	forward.Join(context.Background(), conn.Raw(), inside)
}

func tunnel(conn *wire.Conn, port int) error {
	inside, err := dialInside(port)
	if err == nil {
		join(conn, inside)
	}
	return err
}

// serveRequest has a visitor joined to a public port, and makes it wait while services restart.
func (a *agent) serveRequest(port int, join func(inside driver.Stream)) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(retryPause) {
		visit := a.requests.enter(deadline)
		inside, err := dialInside(port)
		if err == nil {
			visit.Stream = inside
			join(visit)
		}
		if a.requests.leave(visit); err == nil || time.Now().After(deadline) || !a.expects(port) {
			return err
		}
	}
}

// expects reports whether a service may be about to listen on a port.
func (a *agent) expects(port int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, service := range a.services {
		latest := a.runs[name]
		if latest == nil || latest.willRestart() ||
			latest.Running && (service.ReadyPort == port || time.Since(latest.run.began) < startTime) {
			return true
		}
	}
	return a.committed != nil
}

// visit is a connection to a public port.
type visit struct {
	driver.Stream
	unanswered atomic.Bool
	activeAt   atomic.Pointer[time.Time]
}

func (v *visit) note(unanswered bool) {
	v.unanswered.Store(unanswered)
	v.activeAt.Store(new(time.Now()))
}

func (v *visit) Write(data []byte) (int, error) {
	v.note(true)
	return v.Stream.Write(data)
}

func (v *visit) Read(into []byte) (int, error) {
	defer v.note(false)
	return v.Stream.Read(into)
}

// gate holds new visits back while it is shut. Its zero value is open.
type gate struct {
	mu sync.Mutex
	// opened is nil while the gate is open.
	opened chan struct{}
	visits map[*visit]bool
}

func (g *gate) enter(deadline time.Time) *visit {
	g.mu.Lock()
	defer g.mu.Unlock()
	for opened := g.opened; opened != nil && time.Now().Before(deadline); opened = g.opened {
		g.mu.Unlock()
		select {
		case <-opened:
		case <-time.After(time.Until(deadline)):
		}
		g.mu.Lock()
	}
	entered := &visit{}
	if entered.note(false); g.visits == nil {
		g.visits = map[*visit]bool{}
	}
	g.visits[entered] = true
	return entered
}

func (g *gate) leave(left *visit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.visits, left)
}

// shut returns once the visits in progress have finished, or have had their time to.
func (g *gate) shut() {
	g.mu.Lock()
	if g.opened == nil {
		g.opened = make(chan struct{})
	}
	g.mu.Unlock()
	pollUntil(drainTimeout, func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		for open := range g.visits {
			if open.unanswered.Load() || time.Since(*open.activeAt.Load()) < quietTime {
				return false
			}
		}
		return true
	})
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}
