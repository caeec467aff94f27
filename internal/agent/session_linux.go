package agent

import (
	"context"
	"errors"
	"io"
	"time"

	"terraform-provider-sandbox/internal/support/output"
	"terraform-provider-sandbox/internal/support/wire"
)

// session is a process and its output. The agent's lock guards what changes.
type session struct {
	Session
	detached bool
	pid      int
	mark     int
	log      *output.Log
	exited   chan struct{}
	// interrupted means that it ended as its sandbox stopped, so its exit code proves nothing.
	interrupted bool
	// read means that a caller has had its exit code.
	read     bool
	retained int
	// run is set for a run of a service.
	run *serviceRun
}

func newSession(process Process) *session {
	started := &session{
		Session:  Session{Name: process.Session, Running: true},
		detached: process.Detached,
		log:      output.NewLog(retainedOutput),
		exited:   make(chan struct{}),
	}
	if process.Service != nil {
		started.Service, started.run = process.Service.Name, &serviceRun{process: process, began: time.Now()}
	}
	return started
}

func (a *agent) start(conn *wire.Conn, process Process) error {
	started := newSession(process)
	follower := started.log.Follow()
	stdin, err := a.spawn(started, process)
	if errors.Is(err, errServiceRuns) {
		return a.attach(conn, a.latestRun(started.Service).Name)
	}
	if err != nil {
		return err
	}
	if !a.follow(conn, started, follower, stdin) && !process.Detached {
		return a.killFamily(started) // The caller has gone, and nobody else will stop the command.
	}
	return nil
}

func (a *agent) attach(conn *wire.Conn, name string) error {
	found, err := a.find(name)
	if err == nil {
		a.follow(conn, found, found.log.Follow(), nil)
	}
	return err
}

// follow sends a session's output and exit, and reports whether the caller stayed for them.
func (a *agent) follow(conn *wire.Conn, followed *session, follower *output.Follower, stdin io.WriteCloser) bool {
	defer follower.Close()
	ctx, callerGone := context.WithCancel(context.Background())
	defer callerGone()
	go func() {
		defer callerGone()
		if stdin != nil {
			_, _ = io.Copy(stdin, conn.Body())
			_ = stdin.Close()
		}
		conn.AwaitClose()
	}()
	_ = wire.Put(conn, done{})
	err := follower.Copy(ctx, func(chunk output.Chunk) error {
		if chunk.Stderr {
			return conn.Send(wire.Stderr, chunk.Data)
		}
		return conn.Send(wire.Data, chunk.Data)
	})
	if err != nil {
		if followed.detached {
			// Input that the caller sent before it left is still to be delivered.
			follower.Close()
			<-ctx.Done()
		}
		return false
	}
	a.mu.Lock()
	// Whoever starts a detached command may hang up without reading this.
	followed.read = followed.read || stdin == nil || !followed.detached || followed.Service != ""
	a.mu.Unlock()
	if !followed.interrupted {
		_ = wire.Put(conn, exit{Code: followed.ExitCode, Truncated: follower.Missed})
	}
	return true
}

func (a *agent) sendOutput(conn *wire.Conn, name string) error {
	found, err := a.find(name)
	if err != nil {
		return err
	}
	for _, chunk := range found.log.Retained() {
		if err := conn.Send(wire.Data, chunk.Data); err != nil {
			return err
		}
	}
	return conn.Send(wire.End, nil)
}
