package cgroup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	mountRoot = "/sys/fs/cgroup"
	// homeName starts the name of the cgroup that holds supervisors and their sandboxes.
	homeName = "terraform-provider-sandbox"
	leafName = "supervisor"
)

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }
func writable(dir string) bool {
	return dir != "" && unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK) == nil
}
func within(dir, top string) bool { return strings.HasPrefix(dir+"/", top+"/") }

func read(dir, file string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.Fields(string(text))
}

func write(dir, file, text string) error {
	opened, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = opened.WriteString(text)
	return errors.Join(err, opened.Close())
}

// mountOf returns where a hierarchy is mounted, or "".
func mountOf(controller string) string {
	dir := filepath.Join(mountRoot, controller)
	if controller == unified && !exists(filepath.Join(dir, "cgroup.controllers")) {
		dir = filepath.Join(dir, "unified")
	}
	// On version 2, a directory with a controller's name is an ordinary cgroup.
	if !exists(filepath.Join(dir, "cgroup.procs")) || controller != unified && !exists(filepath.Join(dir, "tasks")) {
		return ""
	}
	return dir
}

// Own returns the cgroups of the calling process.
func Own() Membership {
	own := Membership{}
	text, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		for controller := range strings.SplitSeq(strings.TrimPrefix(fields[1], "name="), ",") {
			if mount := mountOf(controller); mount != "" {
				// A container may have only its own cgroup mounted.
				if own[controller] = filepath.Join(mount, fields[2]); !exists(own[controller]) || !within(own[controller], mount) {
					own[controller] = mount
				}
			}
		}
	}
	return own
}

// delegatedRoot returns the highest version 2 cgroup above the caller that its user may change, or "".
func delegatedRoot() (top string) {
	for dir := Own()[unified]; writable(dir); dir = filepath.Dir(dir) {
		top = dir
	}
	return top
}

// CanLimit reports whether the calling user can have a controller ("cpu" or "memory") enforced.
func CanLimit(controller string) bool {
	if mount := mountOf(controller); mount != "" {
		return writable(mount)
	}
	if manager, found := findSystemd(); found {
		return slices.Contains(read(manager.cgroup, "cgroup.controllers"), controller)
	}
	top := delegatedRoot()
	return top != "" && slices.Contains(read(top, "cgroup.subtree_control"), controller)
}

// Detach moves a new supervisor out of the cgroups by which a terminal, job or unit is ended, where the host allows it.
func Detach(ctx context.Context, pid int) {
	if manager, found := findSystemd(); found && manager.startScope(ctx, pid) == nil {
		return
	}
	for _, controller := range []string{"systemd", "pids", "freezer"} {
		if mount := mountOf(controller); mount != "" {
			_ = write(mount, "cgroup.procs", strconv.Itoa(pid))
		}
	}
	top := delegatedRoot()
	leaf := filepath.Join(top, homeName, leafName)
	// Another store's supervisor may remove the directory as it leaves.
	for attempt := 0; top != "" && attempt < 3; attempt++ {
		if os.MkdirAll(leaf, 0o755) == nil && write(leaf, "cgroup.procs", strconv.Itoa(pid)) == nil {
			return
		}
	}
}
