// Package idmap decides which of the host's user and group IDs a sandbox's are.
package idmap

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/moby/sys/user"
)

const (
	// count is how many IDs a sandbox needs for a distribution's users. It has more where the host grants them.
	count = 65536
	// rootShift puts root's sandboxes above the ranges that useradd and systemd hand out.
	// Stores hold files with these owners, so it must not change.
	rootShift = 0x70000000
)

// Map takes a sandbox's IDs to the supervisor's.
type Map struct{ user.IdentityMapping }

// Current derives the map from the IDs that the calling process has.
func Current() (Map, error) {
	uids, uidErr := user.CurrentProcessUIDMap()
	gids, gidErr := user.CurrentProcessGIDMap()
	return Map{user.IdentityMapping{UIDMaps: choose(uids), GIDMaps: choose(gids)}}, errors.Join(uidErr, gidErr)
}

// choose gives real root a range that owns nothing on the host. In a user namespace, whose
// root is already unprivileged, it passes the IDs on as they are.
func choose(available []user.IDMap) []user.IDMap {
	var chosen []user.IDMap
	for _, extent := range available {
		if extent.ID <= rootShift && extent.ID+extent.Count >= rootShift+count {
			return []user.IDMap{{ID: 0, ParentID: rootShift, Count: extent.ID + extent.Count - rootShift}}
		}
		chosen = append(chosen, user.IDMap{ID: extent.ID, ParentID: extent.ID, Count: extent.Count})
	}
	return chosen
}

// Shifted tells whether the supervisor is the host's root.
func (m Map) Shifted() bool { return m.UIDMaps[0].ParentID == rootShift }

// Full tells whether a sandbox has a whole range of IDs, not only root.
func (m Map) Full() bool {
	_, _, err := m.ToHost(count-2, count-2)
	return err == nil
}

// HighestGID returns the highest group ID of a distribution's range that a sandbox has.
func (m Map) HighestGID() int {
	if m.Full() {
		return count - 2
	}
	return 0
}

// Representable returns an owner as it is, but "nobody" for an ID that a sandbox lacks.
func (m Map) Representable(uid, gid int) (int, int) {
	const nobody = count - 2
	if _, _, err := m.ToHost(uid, 0); err != nil {
		uid = nobody
	}
	if _, _, err := m.ToHost(0, gid); err != nil {
		gid = nobody
	}
	return uid, gid
}

// Chown gives a file to the sandbox's root.
func (m Map) Chown(path string) error {
	uid, gid := m.RootPair()
	return os.Lchown(path, uid, gid)
}

// Namespace opens a user namespace with this map, for mounts that shift their files' owners.
func (m Map) Namespace() (*os.File, error) {
	convert := func(extents []user.IDMap) (converted []syscall.SysProcIDMap) {
		for _, extent := range extents {
			converted = append(converted, syscall.SysProcIDMap{ContainerID: int(extent.ID), HostID: int(extent.ParentID), Size: int(extent.Count)})
		}
		return converted
	}
	// Tracing stops the child before it runs anything.
	holder := exec.Command("/proc/self/exe")
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Ptrace: true,
		UidMappings: convert(m.UIDMaps), GidMappings: convert(m.GIDMaps),
	}
	if err := holder.Start(); err != nil {
		return nil, err
	}
	defer func() { _, _ = holder.Process.Kill(), holder.Wait() }()
	return os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid))
}

// Grant maps a process's new user namespace: root is the calling user, and the other IDs are
// that user's subordinate ones, if the host grants any and has newuidmap.
func Grant(pid int) error {
	account, _ := user.CurrentUser()
	uids, _ := user.ParseSubIDFileFilter("/etc/subuid", ownedBy(account.Name))
	gids, _ := user.ParseSubIDFileFilter("/etc/subgid", ownedBy(account.Name))
	_, missing := exec.LookPath("newuidmap")
	if len(uids) > 0 && len(gids) > 0 && missing == nil {
		return errors.Join(grantRange("newuidmap", pid, os.Geteuid(), uids[0]), grantRange("newgidmap", pid, os.Getegid(), gids[0]))
	}
	write := func(file, text string) error {
		return os.WriteFile(fmt.Sprintf("/proc/%d/%s", pid, file), []byte(text), 0)
	}
	return errors.Join(
		write("setgroups", "deny"),
		write("uid_map", fmt.Sprintf("0 %d 1", os.Geteuid())),
		write("gid_map", fmt.Sprintf("0 %d 1", os.Getegid())))
}

func ownedBy(name string) func(user.SubID) bool {
	return func(grant user.SubID) bool {
		return grant.Count > 0 && (grant.Name == name || grant.Name == strconv.Itoa(os.Geteuid()))
	}
}

func grantRange(program string, pid, own int, grant user.SubID) error {
	command := exec.Command(program, strconv.Itoa(pid), "0", strconv.Itoa(own), "1",
		"1", strconv.FormatInt(grant.SubID, 10), strconv.FormatInt(grant.Count, 10))
	if said, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, said)
	}
	return nil
}
