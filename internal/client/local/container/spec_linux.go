package container

import (
	"os"
	"sync"

	"github.com/moby/profiles/seccomp"
	"github.com/moby/sys/user"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/local/disk"
	"terraform-provider-sandbox/internal/client/local/idmap"
)

const (
	// agentPath is on the sandbox's /dev, so that no capture holds it.
	agentPath = "/dev/.sandbox-agent"
	// maxProcesses keeps a fork bomb from taking all of the host's process IDs.
	maxProcesses = 8192
	cpuPeriod    = uint64(100_000)
)

// Config describes a container.
type Config struct {
	ID      string
	Runtime string
	Scratch string
	// Agent is the command line of PID 1. Its program is a static executable on a read-only mount.
	Agent  []string
	Mounts disk.Mounts
	IDs    idmap.Map
	CPU    float64
	Memory int64
}

// capabilities are enough for package managers and su. They hold only in the sandbox's user namespace.
var capabilities = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL",
	"CAP_SETGID", "CAP_SETUID", "CAP_SETFCAP", "CAP_NET_BIND_SERVICE",
}

// seccompProfile is Docker's default.
var seccompProfile = sync.OnceValues(func() (*specs.LinuxSeccomp, error) {
	profile, err := seccomp.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{Bounding: capabilities}}})
	if err == nil {
		// Only the native calling convention: each other one costs a boot several milliseconds.
		profile.Architectures = nil
	}
	return profile, err
})

func (c Config) spec() (*specs.Spec, error) {
	profile, err := seccompProfile()
	if err != nil {
		return nil, err
	}
	spec := &specs.Spec{
		Version:  specs.Version,
		Hostname: disk.Hostname,
		Root:     &specs.Root{Path: c.Mounts.Root},
		Mounts:   c.mounts(),
		Process: &specs.Process{
			Args:            append([]string{agentPath}, c.Agent[1:]...),
			Env:             []string{"GOMAXPROCS=2"},
			Cwd:             "/",
			NoNewPrivileges: true,
			Capabilities:    &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
			Rlimits:         []specs.POSIXRlimit{processLimit()},
		},
		Linux: &specs.Linux{
			UIDMappings: mappings(c.IDs.UIDMaps),
			GIDMappings: mappings(c.IDs.GIDMaps),
			Seccomp:     profile,
			MaskedPaths: []string{
				"/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/scsi",
				"/sys/firmware", "/sys/devices/virtual/powercap",
			},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		},
	}
	for _, kind := range []specs.LinuxNamespaceType{
		specs.UserNamespace, specs.MountNamespace, specs.PIDNamespace, specs.IPCNamespace,
		specs.UTSNamespace, specs.NetworkNamespace,
	} {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: kind})
	}
	if c.limited() {
		spec.Linux.CgroupsPath = "/" + cgroupName(c.ID)
		spec.Linux.Resources = c.resources()
	}
	return spec, nil
}

func (c Config) limited() bool { return c.CPU > 0 || c.Memory > 0 }

func processLimit() specs.POSIXRlimit {
	var own unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NPROC, &own)
	return specs.POSIXRlimit{Type: "RLIMIT_NPROC", Soft: min(own.Max, maxProcesses), Hard: min(own.Max, maxProcesses)}
}

func (c Config) resources() *specs.LinuxResources {
	resources := &specs.LinuxResources{}
	if c.CPU > 0 {
		resources.CPU = &specs.LinuxCPU{Quota: new(int64(c.CPU * float64(cpuPeriod))), Period: new(cpuPeriod)}
	}
	if c.Memory > 0 {
		resources.Memory = &specs.LinuxMemory{Limit: &c.Memory}
		// Swap counts toward the limit, except on a version 1 hierarchy that does not account for it.
		_, noV1 := os.Stat(cgroupRoot + "/memory/tasks")
		if _, noSwap := os.Stat(cgroupRoot + "/memory/memory.memsw.limit_in_bytes"); noV1 != nil || noSwap == nil {
			resources.Memory.Swap = &c.Memory
		}
	}
	return resources
}

func (c Config) mounts() []specs.Mount {
	hardened := func(options ...string) []string { return append(options, "nosuid", "noexec", "nodev") }
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc", Options: hardened()},
		{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: hardened("ro")},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=755", "size=64m"}},
		{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"}},
		{Destination: "/dev/shm", Type: "tmpfs", Source: "shm", Options: []string{"nosuid", "nodev", "mode=1777", "size=1g"}},
		{Destination: agentPath, Type: "bind", Source: c.Agent[0], Options: []string{"bind"}},
	}
	for directory, overlay := range c.Mounts.HostDirs {
		mounts = append(mounts, specs.Mount{Destination: directory, Type: "bind", Source: overlay, Options: []string{"bind"}})
	}
	return mounts
}

func mappings(extents []user.IDMap) (converted []specs.LinuxIDMapping) {
	for _, extent := range extents {
		converted = append(converted, specs.LinuxIDMapping{ContainerID: uint32(extent.ID), HostID: uint32(extent.ParentID), Size: uint32(extent.Count)})
	}
	return converted
}
