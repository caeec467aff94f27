package agent

import (
	"context"
	"errors"
	"net"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wire"
)

// listenerFD is the socket that the supervisor passes in. It has no name inside the sandbox.
const listenerFD = 3

type agent struct {
	// changes is read-locked by whatever the agent does that a capture must wait for.
	changes sync.RWMutex
	// deploying is locked for as long as a deployment lasts.
	deploying        sync.Mutex
	quiesced, paused sharedHold
	requests         gate
	// pod is nil under a supervisor.
	pod *pod
	// secrets only grows.
	secrets atomic.Pointer[[]string]

	mu     sync.Mutex
	config Config
	// committed holds, during a deployment, the settings from before it.
	committed *Settings
	sessions  map[string]*session
	children  map[int]*session // By process ID, while they run.
	services  map[string]driver.OrderedService
	runs      map[string]*session // The latest of each service.
	marks     marks
	// ended are the sessions that count toward retained, oldest first.
	ended      []*session
	retained   int
	stopping   bool
	busy       int
	lastActive time.Time
}

// Main serves calls until the sandbox is killed.
func Main() error {
	inherited := os.NewFile(listenerFD, "listener")
	listener, err := net.FileListener(inherited)
	if err != nil {
		return err
	}
	_ = inherited.Close()
	a, err := start(scoreMarker{})
	if err == nil {
		acceptEach(listener, func(socket net.Conn) { a.serve(wire.NewConn(socket)) })
	}
	return err
}

// start takes up the duties of PID 1.
func start(marker marker) (*agent, error) {
	// The workload must not read the agent's memory or take its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	unix.Umask(0o022)
	a := &agent{
		sessions: map[string]*session{}, children: map[int]*session{}, services: map[string]driver.OrderedService{}, runs: map[string]*session{},
		marks: marks{marker: marker, owners: map[int]*session{}}, lastActive: time.Now(),
	}
	a.secrets.Store(new([]string))
	// Go would exit on these, and "kill 1" must not end the sandbox.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGABRT)
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func() {
		for range exits {
			a.reap()
		}
	}()
	return a, nil
}

// acceptEach serves each connection in the background, until the listener is closed.
func acceptEach(listener net.Listener, serve func(net.Conn)) {
	for {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // Out of descriptors, for now.
		default:
			go serve(socket)
		}
	}
}

func (a *agent) serve(conn *wire.Conn) {
	defer conn.Close()
	call, err := wire.GetRequest[request](conn)
	if err == nil {
		err = a.dispatch(conn, call)
	}
	if err != nil {
		conn.Fail(err)
	}
}

func (a *agent) dispatch(conn *wire.Conn, call request) error {
	switch {
	case call.Configure != nil:
		return reply(conn, a.configure(*call.Configure))
	case call.Status:
		return wire.Put(conn, a.status())
	case call.Hello:
		return wire.Put(conn, wire.Greeting{Capabilities: []wire.Capability{CapabilityMasking}})
	case call.Shutdown:
		return wire.Put(conn, a.shutdown())
	case call.Revision:
		return wire.Put(conn, readRevision())
	case call.CheckUser != "":
		found, err := lookUpAccount(call.CheckUser)
		if err != nil {
			return err
		}
		return wire.Put(conn, Account{found.Uid, found.Gid})
	case call.Probe != 0:
		return wire.Put(conn, accepts(call.Probe))
	case call.Output != "":
		return a.sendOutput(conn, call.Output)
	case call.Signal != nil:
		return reply(conn, a.signal(*call.Signal))
	case call.Dial != nil && !call.Dial.Active:
		return a.serveRequest(call.Dial.Port, func(inside driver.Stream) { join(conn, inside) })
	}
	defer a.markBusy()()
	switch {
	case call.Dial != nil:
		return tunnel(conn, call.Dial.Port)
	case call.StopService != "":
		return reply(conn, a.stopService(call.StopService))
	case call.SetVariables != nil:
		a.setVariables(*call.SetVariables)
		return reply(conn, nil)
	case call.Deploy != nil:
		return a.deploy(conn, call.Deploy.Services)
	case call.Shell != nil:
		return a.shell(conn, *call.Shell)
	case call.Start != nil:
		return a.start(conn, *call.Start)
	case call.Attach != "":
		return a.attach(conn, call.Attach)
	case call.Upload:
		return reply(conn, a.upload(conn.Body()))
	case call.Download != "":
		return download(conn, call.Download)
	case call.Quiesce:
		return a.quiesced.hold(conn, a.quiesce)
	case call.Pause:
		return a.paused.hold(conn, stopWorkload)
	case a.pod != nil:
		return a.pod.dispatch(conn, call)
	}
	return driver.ErrOutdated
}

func reply(conn *wire.Conn, err error) error {
	if err != nil {
		return err
	}
	return wire.Put(conn, done{})
}

func (a *agent) markBusy() (release func()) {
	change := func(by int) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.busy += by
		a.lastActive = time.Now()
	}
	change(1)
	return func() { change(-1) }
}

// quiesce waits for deployments and uploads to end, and holds back whatever else would change files.
func (a *agent) quiesce() (release func()) {
	a.deploying.Lock()
	a.changes.Lock()
	return func() {
		a.changes.Unlock()
		a.deploying.Unlock()
	}
}

// self returns a client of this agent that no process of the workload can reach.
func (a *agent) self() Client {
	return Client{func(context.Context) (*wire.Conn, error) {
		ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		nearFile, farFile := os.NewFile(uintptr(ends[0]), "agent"), os.NewFile(uintptr(ends[1]), "agent")
		defer closeAll(nearFile, farFile)
		far, err := net.FileConn(farFile)
		if err != nil {
			return nil, err
		}
		go a.serve(wire.NewConn(far))
		near, err := net.FileConn(nearFile)
		return wire.NewConn(near), err
	}}
}
