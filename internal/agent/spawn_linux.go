package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
)

var errServiceRuns = errors.New("the service is running")

// spawn starts a session's process and returns its input. A program that cannot run ends
// the session as it would in a shell, with 126 or 127.
func (a *agent) spawn(started *session, process Process) (io.WriteCloser, error) {
	if len(process.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	as, err := findAccount(cmp.Or(process.User, a.defaultUser()))
	if err != nil {
		return nil, driver.WithAttribute("user", err)
	}
	a.changes.RLock()
	defer a.changes.RUnlock()
	a.mu.Lock()
	defer a.mu.Unlock()

	if a.stopping {
		return nil, driver.ErrNotRunning
	}
	if latest := a.runs[started.Service]; latest != nil && (latest.Running || started.run.superseded(latest)) {
		return nil, errServiceRuns
	}
	workdir := cmp.Or(process.Workdir, a.config.Workdir, as.workdir())
	if info, err := os.Stat(workdir); err != nil || !info.IsDir() {
		return nil, driver.WithAttribute("workdir",
			fmt.Errorf("the working directory %s does not exist in the sandbox: create it first", workdir))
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

	a.addSecrets(process.Secrets)
	env := a.environment(as, process.Env)
	a.marks.prepare(started)
	pid, err := syscall.ForkExec(lookPath(process.Argv[0], env["PATH"], workdir), process.Argv, &syscall.ProcAttr{
		Dir: workdir, Env: env.pairs(), Sys: &syscall.SysProcAttr{Setsid: true, Credential: as.credential()},
		Files: []uintptr{childIn.Fd(), childOut.Fd(), childErr.Fd()},
	})
	a.sessions[started.Name] = started
	if process.Service != nil {
		if previous := a.runs[started.Service]; previous != nil {
			previous.read = true
		}
		a.services[started.Service], a.runs[started.Service] = *process.Service, started
		go a.supervise(started)
	}
	switch {
	case err == nil:
		a.adopt(started, pid)
	case errors.Is(err, fs.ErrNotExist):
		fmt.Fprintf(childErr, "%s: command not found\n", process.Argv[0])
		started.end(127)
	default:
		fmt.Fprintf(childErr, "%s: %v\n", process.Argv[0], err)
		started.end(126)
	}
	go a.collect(started, stdout, stderr)
	return stdin, nil
}

// adopt records a session's process. The caller holds the lock.
func (a *agent) adopt(started *session, pid int) {
	started.pid, a.children[pid] = pid, started
	a.marks.afterStart(pid, started.mark)
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close()
	}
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
		if !ours {
			continue
		}
		ended.interrupted = a.stopping
		if status.Signaled() {
			ended.end(128 + int(status.Signal()))
		} else {
			ended.end(status.ExitStatus())
		}
	}
}

func (s *session) end(code int) {
	s.Running, s.ExitCode = false, code
	close(s.exited)
}
