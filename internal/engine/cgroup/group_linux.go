package cgroup

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
)

// freezeTimeout bounds the wait for a process that is stuck in the kernel.
const freezeTimeout = 5 * time.Second

// Group is the cgroups of one sandbox.
type Group struct {
	Limits
	// dirs are the sandbox's own, and joins the version 1 cgroups that it starts in.
	dirs, joins Membership

	mu       sync.Mutex
	freezers int
}

// inherit fills in the limits that were not given, where the sandbox's version 2 cgroup can enforce them.
func (g *Group) inherit(limits Limits) {
	g.Processes = limits.Processes
	enabled := read(filepath.Dir(g.dirs[unified]), "cgroup.subtree_control")
	if g.CPU == 0 && slices.Contains(enabled, "cpu") {
		g.CPU = limits.CPU
	}
	if g.Memory == 0 && slices.Contains(enabled, "memory") {
		g.Memory = limits.Memory
	}
}

// Run runs a command in the group, with the cgroups read-only so that it stays there.
// The caller's thread must be locked, and must end afterwards.
func (g *Group) Run(command *exec.Cmd) error {
	for controller, dir := range g.joins {
		// The caller's cgroup may have gone since a restart was scheduled.
		if err := write(dir, "tasks", "0"); err != nil && g.dirs[controller] != "" {
			return err
		}
	}
	if dir := g.dirs[unified]; dir != "" {
		opened, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer opened.Close()
		command.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(opened.Fd())}
	}
	if unix.Unshare(unix.CLONE_NEWNS) == nil {
		_ = unix.MountSetattr(unix.AT_FDCWD, mountRoot, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	return command.Run()
}

// ApplyLimits enforces CPU and Memory. Swap counts toward the memory, where the host accounts for it.
func (g *Group) ApplyLimits() error {
	quota, memory := strconv.Itoa(int(g.CPU*cpuPeriod)), strconv.FormatInt(g.Memory, 10)
	var cpuErr, memoryErr error
	if dir := g.dirs["cpu"]; dir != "" {
		cpuErr = errors.Join(write(dir, "cpu.cfs_period_us", strconv.Itoa(cpuPeriod)), write(dir, "cpu.cfs_quota_us", quota))
	} else if g.CPU > 0 {
		cpuErr = write(g.dirs[unified], "cpu.max", quota+" "+strconv.Itoa(cpuPeriod))
	}
	if dir := g.dirs["memory"]; dir != "" {
		memoryErr = write(dir, "memory.limit_in_bytes", memory)
		_ = write(dir, "memory.memsw.limit_in_bytes", memory)
	} else if g.Memory > 0 {
		memoryErr = write(g.dirs[unified], "memory.max", memory)
		_ = write(g.dirs[unified], "memory.swap.max", "0")
	}
	return errors.Join(driver.WithAttribute("cpu", cpuErr), driver.WithAttribute("memory", memoryErr))
}

// Freeze stops the group's processes until thaw, or returns errors.ErrUnsupported. It uses only the freezer
// of version 2: a process frozen by that of version 1 cannot be killed, and would outlive the supervisor.
func (g *Group) Freeze(ctx context.Context) (thaw func(), err error) {
	dir := g.dirs[unified]
	if dir == "" {
		return nil, errors.ErrUnsupported
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := write(dir, "cgroup.freeze", "1"); err != nil {
		return nil, err
	}
	g.freezers++
	ctx, cancel := context.WithTimeout(ctx, freezeTimeout)
	defer cancel()
	for ctx.Err() == nil && !strings.Contains(strings.Join(read(dir, "cgroup.events"), " "), "frozen 1") {
		time.Sleep(200 * time.Microsecond)
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.freezers--; g.freezers == 0 {
			_ = write(dir, "cgroup.freeze", "0")
		}
	}, nil
}
