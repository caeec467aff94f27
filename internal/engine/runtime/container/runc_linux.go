// Package container is the runtime that runs a sandbox's agent under runc.
package container

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"strconv"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/cgroup"
	"terraform-provider-sandbox/internal/engine/idmap"
	"terraform-provider-sandbox/internal/engine/network"
	"terraform-provider-sandbox/internal/engine/runtime"
	"terraform-provider-sandbox/internal/support/wire"
)

// Runtime starts containers. The calling process must be PID 1, so that it adopts each agent when runc leaves.
type Runtime struct {
	Scratch string
	// Agent is a static executable on a read-only mount.
	Agent   string
	IDs     idmap.Map
	Cgroups *cgroup.Manager
}

// Isolation implements runtime.Runtime.
func (Runtime) Isolation() driver.Isolation { return driver.Container }

// Start implements runtime.Runtime.
func (r Runtime) Start(config runtime.Config) (runtime.Instance, error) {
	group, err := r.Cgroups.Create(config.ID, config.Limits, config.Caller)
	if err != nil {
		return nil, err
	}
	started := &container{socket: config.Socket, group: group, done: make(chan struct{})}
	// This is what "runc delete" would do, in a hundredth of its time.
	cleanUp := func() {
		r.Cgroups.Remove(config.ID)
		_ = os.RemoveAll(filepath.Join(r.stateDir(), config.ID))
		_ = os.RemoveAll(r.bundle(config.ID))
	}
	if started.agent, err = r.run(config, group); err != nil {
		cleanUp()
		return nil, err
	}
	go func() {
		_, _ = started.agent.Wait()
		cleanUp()
		close(started.done)
	}()
	// Only now, so that the limits need leave no room for runc.
	if err := group.ApplyLimits(); err != nil {
		started.Stop()
		return nil, err
	}
	return started, nil
}

func (r Runtime) bundle(id string) string { return filepath.Join(r.Scratch, "bundles", id) }
func (r Runtime) stateDir() string        { return filepath.Join(r.Scratch, "runc") }

// run returns the agent's process, which has the socket as its descriptor 3.
func (r Runtime) run(config runtime.Config, group *cgroup.Group) (*os.Process, error) {
	bundle := r.bundle(config.ID)
	if err := r.writeSpec(bundle, config, group.Limits); err != nil {
		return nil, err
	}
	listener, err := wire.Listen(config.Socket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()

	pidFile, logFile := filepath.Join(bundle, "pid"), filepath.Join(bundle, "log")
	// Rootless means only that runc goes on without a cgroup of its own making. Keyrings are rationed by user.
	runc := exec.Command(config.Program, "--root", r.stateDir(), "--rootless", "true", "--log", logFile, "--log-format", "json",
		"run", "--detach", "--no-new-keyring", "--preserve-fds", "1", "--pid-file", pidFile, "--bundle", bundle, config.ID)
	// runc lives for 20 ms, so collecting garbage and starting threads only cost it time.
	runc.Env, runc.ExtraFiles = append(os.Environ(), "GOGC=off", "GOMAXPROCS=1"), []*os.File{socket}
	ended := make(chan error)
	go func() {
		goruntime.LockOSThread() // The thread ends with the goroutine, and takes its mounts and cgroups along.
		ended <- group.Run(runc)
	}()
	if err := <-ended; err != nil {
		return nil, fmt.Errorf("the runtime %s could not start the sandbox: %w%s", filepath.Base(config.Program), err, lastError(logFile))
	}
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return nil, err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return nil, err
	}
	return os.FindProcess(pid)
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

type container struct {
	socket string
	agent  *os.Process
	group  *cgroup.Group
	done   chan struct{}
}

func (c *container) Agent() agent.Client   { return agent.At(c.socket) }
func (c *container) Done() <-chan struct{} { return c.done }

func (c *container) Link(address netip.Addr) (network.Link, error) {
	return network.OpenVeth(c.agent.Pid, address)
}

// Pause uses the freezer, which no process can notice, and otherwise the agent's signals.
func (c *container) Pause(ctx context.Context) (resume func(), err error) {
	if resume, err = c.group.Freeze(ctx); !errors.Is(err, errors.ErrUnsupported) {
		return resume, err
	}
	return c.Agent().Pause(ctx)
}

func (c *container) Stop() {
	_ = c.agent.Kill()
	<-c.done
}
