package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
)

const cpuPeriod = 100_000

// inherited are the version 1 hierarchies in which a sandbox stays under the limits of the run that made it.
var inherited = []string{"memory", "cpu", "cpuset", "blkio", "devices"}

// Manager makes the cgroups of a supervisor's sandboxes.
type Manager struct {
	own Membership
	// home is the version 2 cgroup that holds them, or "" if the host gives none.
	home string
}

// NewManager takes over the cgroup that Detach gave the calling process.
func NewManager() *Manager {
	m := &Manager{own: Own()}
	switch dir := m.own[unified]; {
	case strings.HasSuffix(dir, "/"+homeName+"/"+leafName):
		m.home = filepath.Dir(dir)
	case strings.HasPrefix(filepath.Base(dir), homeName+"-"):
		// A cgroup that limits its children can hold no process itself.
		if leaf := filepath.Join(dir, leafName); os.Mkdir(leaf, 0o755) == nil && write(leaf, "cgroup.procs", "0") == nil {
			m.home = dir
		}
	}
	if m.home != "" {
		_, _ = write(m.home, "cgroup.subtree_control", "+cpu"), write(m.home, "cgroup.subtree_control", "+memory")
	}
	return m
}

// Close removes what Detach made, unless other supervisors use it. systemd removes a scope by itself.
func (m *Manager) Close() {
	if filepath.Base(m.home) == homeName && write(filepath.Dir(m.home), "cgroup.procs", "0") == nil &&
		unix.Rmdir(filepath.Join(m.home, leafName)) == nil {
		_ = unix.Rmdir(m.home)
	}
}

func groupName(id string) string { return "terraform-provider-" + id }

// Create makes a sandbox's cgroups. Each limit that is not given is the caller's.
func (m *Manager) Create(id string, limits Limits, caller Membership) (*Group, error) {
	group := &Group{Limits: limits, dirs: Membership{}, joins: Membership{}}
	for _, controller := range inherited {
		if dir := caller[controller]; dir != m.own[controller] && writable(dir) {
			group.joins[controller] = dir
		}
	}
	if m.home != "" {
		group.dirs[unified] = filepath.Join(m.home, groupName(id))
	}
	for controller, limited := range map[string]bool{"cpu": limits.CPU > 0, "memory": limits.Memory > 0} {
		switch mount := mountOf(controller); {
		case !limited:
		case mount != "":
			group.dirs[controller] = filepath.Join(mount, groupName(id))
			group.joins[controller] = group.dirs[controller]
		case m.home == "" || !slices.Contains(read(m.home, "cgroup.subtree_control"), controller):
			return nil, driver.AttributeErrorf(controller, "the supervisor started without a cgroup in which to enforce this: "+
				"leave it out, or destroy the store's sandboxes and apply again from a session that has cgroups delegated to it")
		}
	}
	group.inherit(m.limitsLeft(caller))
	for _, dir := range group.dirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			m.Remove(id)
			return nil, err
		}
	}
	return group, nil
}

// limitsLeft returns the tightest limits of those cgroups of a caller that the supervisor is outside of.
func (m *Manager) limitsLeft(caller Membership) (limits Limits) {
	number := func(fields []string) int64 {
		value, _ := strconv.ParseInt(append(fields, "")[0], 10, 64) // "max" reads as zero.
		return value
	}
	for _, controller := range []string{unified, "pids"} {
		for dir := caller[controller]; within(dir, mountRoot) && !within(m.own[controller], dir); dir = filepath.Dir(dir) {
			limits.Processes = tighter(limits.Processes, number(read(dir, "pids.max")))
			limits.Memory = tighter(limits.Memory, number(read(dir, "memory.max")))
			if quota := read(dir, "cpu.max"); len(quota) == 2 {
				limits.CPU = tighter(limits.CPU, float64(number(quota))/float64(number(quota[1:])))
			}
		}
	}
	if m.home == "" {
		limits.CPU, limits.Memory = 0, 0
	}
	return limits
}

func tighter[T int64 | float64](a, b T) T {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// Remove deletes the cgroups of a sandbox that has no process left. They outlive even the supervisor.
func (m *Manager) Remove(id string) {
	for _, parent := range []string{m.home, mountRoot + "/cpu", mountRoot + "/memory"} {
		if parent != "" {
			_ = unix.Rmdir(filepath.Join(parent, groupName(id)))
		}
	}
}
