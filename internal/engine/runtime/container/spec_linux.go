package container

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/moby/profiles/seccomp"
	"github.com/moby/sys/user"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/engine/cgroup"
	"terraform-provider-sandbox/internal/engine/disk"
	"terraform-provider-sandbox/internal/engine/runtime"
)

const (
	// agentPath is on the sandbox's /dev, so that no capture holds it.
	agentPath = "/dev/.sandbox-agent"
	// maxProcesses keeps a fork bomb from taking all of the host's process IDs.
	maxProcesses = 8192
	// largestShm is the size of /dev/shm, unless half of the memory limit is less: killing a process frees none of it.
	largestShm = 1 << 30
)

// capabilities are Docker's defaults. They hold only in the sandbox's user namespace.
var capabilities = []string{
	"CAP_AUDIT_WRITE", "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_MKNOD",
	"CAP_NET_BIND_SERVICE", "CAP_NET_RAW", "CAP_SETFCAP", "CAP_SETGID", "CAP_SETPCAP", "CAP_SETUID", "CAP_SYS_CHROOT",
}

// seccompProfile is Docker's default.
var seccompProfile = sync.OnceValues(func() (*specs.LinuxSeccomp, error) {
	profile, err := seccomp.GetDefaultProfile(&specs.Spec{
		Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{Bounding: capabilities}},
	})
	if err == nil {
		// Only the native calling convention: each other one costs a boot several milliseconds.
		profile.Architectures = nil
	}
	return profile, err
})

func (r Runtime) writeSpec(bundle string, config runtime.Config, limits cgroup.Limits) error {
	profile, err := seccompProfile()
	if err != nil {
		return err
	}
	spec := &specs.Spec{
		Version:  specs.Version,
		Hostname: cmp.Or(config.Hostname, disk.Hostname),
		Root:     &specs.Root{Path: config.Mounts.Root},
		Mounts:   r.mounts(config.Mounts, limits),
		Process: &specs.Process{
			Args:            []string{agentPath, agent.Role},
			Env:             []string{"GOMAXPROCS=2"},
			Cwd:             "/",
			NoNewPrivileges: true,
			Capabilities:    &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
			Rlimits:         []specs.POSIXRlimit{processLimit(limits)},
		},
		Linux: &specs.Linux{
			UIDMappings: mappings(r.IDs.UIDMaps),
			GIDMappings: mappings(r.IDs.GIDMaps),
			Seccomp:     profile,
			// As under Docker, any user may ping and may listen on any port.
			Sysctl: map[string]string{"net.ipv4.ip_unprivileged_port_start": "0", "net.ipv4.ping_group_range": fmt.Sprint("0 ", r.IDs.HighestGID())},
			MaskedPaths: []string{
				"/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/scsi",
				"/sys/firmware", "/sys/devices/virtual/powercap",
			},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		},
	}
	for _, kind := range []specs.LinuxNamespaceType{
		specs.UserNamespace, specs.MountNamespace, specs.PIDNamespace, specs.IPCNamespace,
		specs.UTSNamespace, specs.NetworkNamespace, specs.CgroupNamespace,
	} {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: kind})
	}
	encoded, err := json.Marshal(spec)
	return errors.Join(err, os.MkdirAll(bundle, 0o700), os.WriteFile(filepath.Join(bundle, "config.json"), encoded, 0o600))
}

func processLimit(limits cgroup.Limits) specs.POSIXRlimit {
	var own unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NPROC, &own)
	most := min(own.Max, maxProcesses, uint64(cmp.Or(limits.Processes, maxProcesses)))
	return specs.POSIXRlimit{Type: "RLIMIT_NPROC", Soft: most, Hard: most}
}

func (r Runtime) mounts(overlays disk.Mounts, limits cgroup.Limits) []specs.Mount {
	shm := min(largestShm, cmp.Or(limits.Memory/2, largestShm))
	hardened := func(options ...string) []string { return append(options, "nosuid", "noexec", "nodev") }
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc", Options: hardened()},
		{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: hardened("ro")},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=755", "size=1m"}},
		{Destination: "/dev/pts", Type: "devpts", Source: "devpts",
			Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"}},
		{Destination: "/dev/shm", Type: "tmpfs", Source: "shm", Options: []string{"nosuid", "nodev", "mode=1777", fmt.Sprint("size=", shm)}},
		{Destination: "/dev/mqueue", Type: "mqueue", Source: "mqueue", Options: hardened()},
		{Destination: agentPath, Type: "bind", Source: r.Agent, Options: []string{"bind"}},
	}
	if limits.CPU > 0 || limits.Memory > 0 {
		// Runtimes such as Java's and Go's size themselves by this.
		mounts = append(mounts, specs.Mount{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: hardened("ro")})
	}
	for directory, overlay := range overlays.HostDirs {
		mounts = append(mounts, specs.Mount{Destination: directory, Type: "bind", Source: overlay, Options: []string{"bind"}})
	}
	for _, bind := range overlays.Binds {
		mounts = append(mounts, specs.Mount{Destination: bind.Path, Type: "bind", Source: bind.Source, Options: []string{"bind"}})
	}
	return mounts
}

func mappings(extents []user.IDMap) (converted []specs.LinuxIDMapping) {
	for _, extent := range extents {
		converted = append(converted, specs.LinuxIDMapping{
			ContainerID: uint32(extent.ID), HostID: uint32(extent.ParentID), Size: uint32(extent.Count),
		})
	}
	return converted
}
