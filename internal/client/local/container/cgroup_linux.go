package container

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

func cgroupName(id string) string { return "terraform-provider-" + id }

// CanLimit tells whether the calling user can have a controller ("cpu" or "memory") enforced.
func CanLimit(controller string) bool {
	if unix.Access(filepath.Join(cgroupRoot, controller, "tasks"), unix.W_OK) == nil {
		return true
	}
	enabled, _ := os.ReadFile(filepath.Join(cgroupRoot, "cgroup.subtree_control"))
	return unix.Access(cgroupRoot, unix.W_OK) == nil && slices.Contains(strings.Fields(string(enabled)), controller)
}

// withoutCgroups runs a command that finds the cgroups read-only, as an ordinary user's does.
// Joining one makes the kernel wait for every processor, which is a third of a boot.
func withoutCgroups(run func() error) error {
	ended := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine, and takes its mounts along.
		if unix.Unshare(unix.CLONE_NEWNS) == nil {
			_ = unix.MountSetattr(unix.AT_FDCWD, cgroupRoot, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
		}
		ended <- run()
	}()
	return <-ended
}

// RemoveCgroups deletes a stopped sandbox's cgroups, which outlive even the supervisor.
func RemoveCgroups(id string) {
	hierarchies, _ := os.ReadDir(cgroupRoot)
	_ = unix.Rmdir(filepath.Join(cgroupRoot, cgroupName(id)))
	for _, hierarchy := range hierarchies {
		if hierarchy.IsDir() {
			_ = unix.Rmdir(filepath.Join(cgroupRoot, hierarchy.Name(), cgroupName(id)))
		}
	}
}
