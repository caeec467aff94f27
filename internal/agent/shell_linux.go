package agent

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/support/wire"
)

// drainTime bounds the wait for a terminal that something in the background still holds.
const drainTime = 100 * time.Millisecond

func (a *agent) shell(conn *wire.Conn, terminal Terminal) error {
	near, far, err := pty.Open()
	if err != nil {
		return err
	}
	defer near.Close()
	resize := func(to Terminal) { _ = pty.Setsize(near, &pty.Winsize{Rows: to.Rows, Cols: to.Columns}) }
	resize(terminal)
	started, err := a.spawnShell(far, terminal.Name)
	_ = far.Close()
	if err != nil {
		return err
	}
	_ = wire.Put(conn, done{})
	go func() {
		defer unix.Kill(-started.pid, unix.SIGHUP) //nolint:errcheck // The shell may have ended.
		for {
			kind, payload, err := conn.Next()
			switch {
			case err != nil || kind == wire.End:
				return
			case kind == wire.Message && json.Unmarshal(payload, &terminal) == nil:
				resize(terminal)
			case kind == wire.Data:
				_, _ = near.Write(payload)
			}
		}
	}()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(conn, near)
	}()
	<-started.exited
	select {
	case <-drained:
	case <-time.After(drainTime):
	}
	return wire.Put(conn, exit{Code: started.ExitCode})
}

func (a *agent) spawnShell(terminal *os.File, terminalName string) (*session, error) {
	as, err := findAccount(a.defaultUser())
	if err != nil {
		return nil, err
	}
	_ = terminal.Chown(as.Uid, as.Gid)
	a.changes.RLock()
	defer a.changes.RUnlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	env := a.environment(as, map[string]string{"TERM": cmp.Or(terminalName, "xterm")})
	program := cmp.Or(lookPath("bash", env["PATH"], "/"), "/bin/sh")
	started := &session{exited: make(chan struct{})}
	a.marks.prepare(started)
	pid, err := syscall.ForkExec(program, []string{program, "-i"}, &syscall.ProcAttr{
		Dir: cmp.Or(a.config.Workdir, as.workdir()), Env: env.pairs(),
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: true, Credential: as.credential()},
		Files: []uintptr{terminal.Fd(), terminal.Fd(), terminal.Fd()},
	})
	if err != nil {
		return nil, err
	}
	a.adopt(started, pid)
	return started, nil
}
