package agent

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"time"

	archive "github.com/moby/go-archive"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/files"
	"terraform-provider-sandbox/internal/client/forward"
	"terraform-provider-sandbox/internal/client/local/wire"
)

// listenerFD is the socket that the supervisor passes in. It has no name inside the sandbox.
const listenerFD = 3

type agent struct {
	pauser pauser

	mu         sync.Mutex
	config     Config
	sessions   []*session // Oldest first.
	children   map[int]*session
	busy       int
	lastActive time.Time
}

// Main serves calls until the sandbox is killed.
func Main() error {
	// The workload must not read the agent's memory or take its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	unix.Umask(0o022)
	inherited := os.NewFile(listenerFD, "listener")
	listener, err := net.FileListener(inherited)
	if err != nil {
		return err
	}
	_ = inherited.Close()

	a := &agent{children: map[int]*session{}, lastActive: time.Now()}
	// Go would exit on these, and "kill 1" must not end the sandbox.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGABRT)
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func() {
		for range exits {
			a.reap()
		}
	}()
	for {
		socket, err := listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // Out of descriptors, for now.
			continue
		}
		go a.serve(wire.NewConn(socket))
	}
}

func (a *agent) serve(conn *wire.Conn) {
	defer conn.Close()
	call, err := wire.Get[request](conn)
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
	case call.Secrets:
		return wire.Put(conn, a.secrets())
	case call.Output != "":
		return a.sendOutput(conn, call.Output)
	case call.Signal != nil:
		return reply(conn, a.signal(*call.Signal))
	case call.Dial != nil && !call.Dial.Active:
		return dial(conn, call.Dial.Port)
	}
	defer a.markBusy()()
	switch {
	case call.Dial != nil:
		return dial(conn, call.Dial.Port)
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
	case call.Pause:
		return a.pauser.holdFor(conn)
	}
	return wire.ErrUnknownCall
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

func (a *agent) configure(config Config) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.config = config
	return client.Blame("workdir", os.MkdirAll(config.Workdir, 0o755))
}

func (a *agent) status() Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	var status Status
	if a.busy == 0 {
		status.Idle = time.Since(a.lastActive)
	}
	for _, session := range a.sessions {
		status.Sessions = append(status.Sessions, session.Session)
	}
	return status
}

func (a *agent) secrets() (values []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	variables := mergeEnv(a.config.Env, nil)
	for name := range strings.FieldsSeq(variables[client.SecretNamesVariable]) {
		values = append(values, variables[name])
	}
	return values
}

func (a *agent) find(name string) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	index := slices.IndexFunc(a.sessions, func(candidate *session) bool { return candidate.Name == name })
	if index < 0 {
		return nil, client.ErrNotFound
	}
	return a.sessions[index], nil
}

func (a *agent) upload(tar io.Reader) error {
	a.pauser.changes.RLock()
	defer a.pauser.changes.RUnlock()
	if err := archive.Unpack(tar, "/", &archive.TarOptions{NoLchown: true, NoOverwriteDirNonDir: true}); err != nil {
		return err
	}
	// A stream cut between two files looks like a whole tar.
	_, err := io.Copy(io.Discard, tar)
	return err
}

func download(conn *wire.Conn, path string) error {
	buffered := bufio.NewWriterSize(conn, 256<<10)
	if err := files.Pack(buffered, path); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return conn.Send(wire.End, nil)
}

func dial(conn *wire.Conn, port int) error {
	inside, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		// A server that was told "localhost" may have taken only the IPv6 one.
		if inside, _ = net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv6loopback, Port: port}); inside == nil {
			return err
		}
	}
	_ = wire.Put(conn, done{})
	forward.Join(context.Background(), conn.Raw(), inside)
	return nil
}
