// Package container runs a sandbox's agent under runc.
package container

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// Container is a running sandbox. Its agent is a child of the calling process, which must be
// PID 1 so that it adopts the agent when runc leaves.
type Container struct {
	agent   *os.Process
	stopped chan struct{}
}

// Start returns once the agent runs, with listener as its descriptor 3.
func Start(config Config, listener *os.File) (*Container, error) {
	spec, err := config.spec()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(config.bundle(), 0o700), os.WriteFile(filepath.Join(config.bundle(), "config.json"), encoded, 0o600)); err != nil {
		return nil, err
	}
	pidFile, logFile := filepath.Join(config.bundle(), "pid"), filepath.Join(config.bundle(), "log")
	// Keyrings are rationed by user, and the seccomp profile refuses their calls anyway.
	run := config.runc("--log", logFile, "--log-format", "json", "run", "--detach", "--no-new-keyring", "--preserve-fds", "1", "--pid-file", pidFile, "--bundle", config.bundle(), config.ID)
	run.ExtraFiles = []*os.File{listener}
	start := run.Run
	if !config.limited() && config.IDs.Shifted() {
		start = func() error { return withoutCgroups(run.Run) }
	}
	if err := start(); err != nil {
		defer config.remove()
		return nil, fmt.Errorf("the runtime %s could not start the sandbox: %w%s", filepath.Base(config.Runtime), err, lastError(logFile))
	}
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return nil, err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return nil, err
	}
	agent, err := os.FindProcess(pid)
	if err != nil {
		return nil, err
	}
	started := &Container{agent: agent, stopped: make(chan struct{})}
	go func() {
		_, _ = agent.Wait()
		config.remove()
		close(started.stopped)
	}()
	return started, nil
}

func (c Config) bundle() string { return filepath.Join(c.Scratch, "bundles", c.ID) }

func (c Config) runc(args ...string) *exec.Cmd {
	// Rootless means only that runc goes on where it cannot make a cgroup.
	command := exec.Command(c.Runtime, append([]string{"--root", filepath.Join(c.Scratch, "runc"), "--rootless", strconv.FormatBool(!c.limited())}, args...)...)
	command.Env = append(os.Environ(), "GOGC=off", "GOMAXPROCS=1")
	return command
}

// remove clears up after a container that has no process left, sooner than "runc delete" would.
func (c Config) remove() {
	RemoveCgroups(c.ID)
	_ = os.RemoveAll(filepath.Join(c.Scratch, "runc", c.ID))
	_ = os.RemoveAll(c.bundle())
}

func lastError(logFile string) (text string) {
	log, _ := os.ReadFile(logFile)
	for line := range bytes.Lines(log) {
		var entry struct{ Level, Msg string }
		if json.Unmarshal(line, &entry) == nil && (entry.Level == "error" || entry.Level == "fatal") {
			text = ": " + entry.Msg
		}
	}
	return text
}

// PID gives the agent's process ID.
func (c *Container) PID() int { return c.agent.Pid }

// Stopped is closed once no process of the sandbox is left.
func (c *Container) Stopped() <-chan struct{} { return c.stopped }

// Kill ends every process of the sandbox, and waits for that.
func (c *Container) Kill() {
	_ = c.agent.Kill()
	<-c.stopped
}
