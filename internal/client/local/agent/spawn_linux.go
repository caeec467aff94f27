package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client"
)

// spawn starts a session's process and returns its input. A program that cannot run ends
// the session as it would in a shell, with 126 or 127.
func (a *agent) spawn(started *session, process Process) (io.WriteCloser, error) {
	if len(process.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	a.pauser.changes.RLock()
	defer a.pauser.changes.RUnlock()
	a.mu.Lock()
	defer a.mu.Unlock()

	workdir := cmp.Or(process.Workdir, a.config.Workdir)
	if info, err := os.Stat(workdir); err != nil || !info.IsDir() {
		return nil, client.Blame("workdir", fmt.Errorf("the working directory %s does not exist in the sandbox: create it first", workdir))
	}
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	stderr, childErr, errErr := os.Pipe()
	defer closeAll(childIn, childOut, childErr)
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		closeAll(stdin, stdout, stderr)
		return nil, err
	}
	for _, pipe := range []*os.File{childIn, childOut, childErr} {
		_ = pipe.Chmod(0o666) // So that a command can open /dev/stdout after it changes user.
	}

	env := mergeEnv(a.config.Env, process.Env)
	pid, err := syscall.ForkExec(lookPath(process.Argv[0], env["PATH"], workdir), process.Argv, &syscall.ProcAttr{
		Dir: workdir, Env: env.pairs(), Sys: &syscall.SysProcAttr{Setsid: true},
		Files: []uintptr{childIn.Fd(), childOut.Fd(), childErr.Fd()},
	})
	a.remember(started)
	switch {
	case err == nil:
		started.pid = pid
		a.children[pid] = started
	case errors.Is(err, fs.ErrNotExist):
		fmt.Fprintf(childErr, "%s: command not found\n", process.Argv[0])
		started.end(127)
	default:
		fmt.Fprintf(childErr, "%s: %v\n", process.Argv[0], err)
		started.end(126)
	}
	go started.collect(stdout, stderr)
	return stdin, nil
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close()
	}
}

type environment map[string]string

// mergeEnv lets later values win.
func mergeEnv(base []string, extra map[string]string) environment {
	merged := make(environment, len(base)+len(extra))
	for _, pair := range base {
		name, value, _ := strings.Cut(pair, "=")
		merged[name] = value
	}
	maps.Copy(merged, extra)
	return merged
}

func (e environment) pairs() (pairs []string) {
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

// lookPath searches the command's PATH, where exec.LookPath would search the agent's.
func lookPath(program, searchPath, workdir string) string {
	if strings.Contains(program, "/") {
		return program
	}
	for _, directory := range filepath.SplitList(searchPath) {
		candidate := filepath.Join(directory, program)
		if !filepath.IsAbs(candidate) {
			candidate = filepath.Join(workdir, candidate)
		}
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return candidate
		}
	}
	return ""
}

// reap collects every child that has ended, orphans included, as PID 1 must.
func (a *agent) reap() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		ended, ours := a.children[pid]
		delete(a.children, pid)
		switch {
		case ours && status.Signaled():
			ended.end(128 + int(status.Signal()))
		case ours:
			ended.end(status.ExitStatus())
		}
	}
}

func (s *session) end(code int) {
	s.Running, s.ExitCode = false, code
	close(s.exited)
}

// collect logs a process's output up to its exit. What it left running in the background may
// keep the pipes open: that neither delays the exit nor dies of a closed pipe.
func (s *session) collect(stdout, stderr *os.File) {
	var pumps sync.WaitGroup
	pumps.Go(func() { s.pump(stdout, false) })
	pumps.Go(func() { s.pump(stderr, true) })
	<-s.exited
	_, _ = stdout.SetReadDeadline(time.Now()), stderr.SetReadDeadline(time.Now())
	pumps.Wait()
	s.log.Close()
	for _, pipe := range []*os.File{stdout, stderr} {
		go func() {
			_ = pipe.SetReadDeadline(time.Time{})
			_, _ = io.Copy(io.Discard, pipe)
			_ = pipe.Close()
		}()
	}
}

func (s *session) pump(pipe *os.File, isStderr bool) {
	buffer := make([]byte, 4<<10)
	for {
		count, err := pipe.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return
		}
		s.log.Append(isStderr, buffer[:count])
		if count == len(buffer) && count < 64<<10 {
			buffer = make([]byte, 64<<10)
		}
	}
	// All that the process wrote is in the pipe by now.
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		waiting, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		rest := make([]byte, waiting)
		if count, _ := unix.Read(int(fd), rest); count > 0 {
			s.log.Append(isStderr, rest[:count])
		}
	})
}
