package agent

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local/wire"
	"terraform-provider-sandbox/internal/client/output"
)

const (
	retainedOutput   = 1 << 20
	retainedSessions = 64 // Of each kind, once ended.
)

type session struct {
	Session  // Guarded by the agent's lock.
	detached bool
	pid      int
	log      *output.Log
	exited   chan struct{}
}

func (a *agent) start(conn *wire.Conn, process Process) error {
	started := &session{
		Session:  Session{Name: process.Session, Running: true},
		detached: process.Detached,
		log:      output.NewLog(retainedOutput),
		exited:   make(chan struct{}),
	}
	if strings.HasPrefix(process.Session, client.ServicePrefix) {
		started.ServiceArgv = process.Argv
	}
	follower := started.log.Follow()
	stdin, err := a.spawn(started, process)
	if err != nil {
		return err
	}
	if !a.follow(conn, started, follower, stdin) && !process.Detached {
		// The caller has gone, and nobody else will stop the command.
		started.kill(unix.SIGKILL)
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

// follow sends a session's output and exit, and tells whether the caller stayed for them.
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
	_ = wire.Put(conn, exit{Code: followed.ExitCode, Truncated: follower.Missed})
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

func (a *agent) signal(call signalRequest) error {
	number := unix.SignalNum("SIG" + string(call.Signal))
	if number == 0 {
		return fmt.Errorf("there is no signal %s", call.Signal)
	}
	found, err := a.find(call.Session)
	if err == nil {
		found.kill(number)
	}
	return err
}

func (s *session) kill(signal unix.Signal) {
	if s.pid > 0 {
		_ = unix.Kill(-s.pid, signal)
	}
}

// remember adds a session and forgets the oldest ended one of its kind, so that a flood of
// probes cannot push out a detached command that nobody has read. The caller holds the lock.
func (a *agent) remember(added *session) {
	ended := 0
	for index, old := range slices.Backward(a.sessions) {
		if !old.Running && old.detached == added.detached {
			if ended++; ended > retainedSessions {
				a.sessions = slices.Delete(a.sessions, index, index+1)
			}
		}
	}
	a.sessions = append(a.sessions, added)
}
