package agent

import (
	"archive/tar"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/user"

	"terraform-provider-sandbox/internal/client/driver"
)

// account is a user of the sandbox.
type account struct{ user.ExecUser }

var rootAccount = account{user.ExecUser{Home: "/root"}}

// findAccount returns an account that the agent can act as. Without root, that is only its own.
func findAccount(name string) (account, error) {
	found, err := lookUpAccount(name)
	if own := os.Getuid(); err == nil && own != 0 {
		if found.Uid != own {
			return found, fmt.Errorf("a pod that has a user runs only as that user, and not as %q: leave the sandbox's user out, and set it on "+
				"its services and commands", name)
		}
		found.Gid = os.Getgid()
	}
	return found, err
}

// lookUpAccount reads a name, uid or uid:gid as Docker does. Empty is root.
func lookUpAccount(name string) (account, error) {
	if name == "" || name == driver.Root {
		return rootAccount, nil
	}
	found, err := user.GetExecUserPath(name, &user.ExecUser{Home: "/"}, "/etc/passwd", "/etc/group")
	if err != nil {
		return account{}, fmt.Errorf("the sandbox has no user or group %q: use one that its image has, add it in a sandbox_template, "+
			"or give a number", name)
	}
	uids, _ := user.CurrentProcessUIDMap()
	gids, _ := user.CurrentProcessGIDMap()
	if !isMapped(uids, found.Uid) || !isMapped(gids, found.Gid) {
		return account{}, fmt.Errorf("user %q is %d:%d, and the host gives sandboxes no such IDs: install the uidmap package, and give "+
			"your account a range that is large enough in /etc/subuid and /etc/subgid", name, found.Uid, found.Gid)
	}
	found.Sgids = slices.DeleteFunc(found.Sgids, func(gid int) bool { return !isMapped(gids, gid) })
	return account{*found}, nil
}

func isMapped(extents []user.IDMap, id int) bool {
	return slices.ContainsFunc(extents, func(extent user.IDMap) bool { return extent.ID <= int64(id) && int64(id) < extent.ID+extent.Count })
}

// credential is nil for the agent's own user, since an agent with one ID may not even set its groups.
func (a account) credential() *syscall.Credential {
	if a.Uid == os.Getuid() && a.Gid == os.Getgid() {
		return nil
	}
	credential := &syscall.Credential{Uid: uint32(a.Uid), Gid: uint32(a.Gid), Groups: []uint32{uint32(a.Gid)}}
	for _, gid := range a.Sgids {
		credential.Groups = append(credential.Groups, uint32(gid))
	}
	return credential
}

// workdir is where the user's commands run if nothing names a directory.
func (a account) workdir() string {
	if info, err := os.Stat(a.Home); err != nil || !info.IsDir() {
		return "/"
	}
	return a.Home
}

// makeDirs gives an owner only to the directories that it makes.
func makeDirs(name string, uid, gid int) error {
	return user.MkdirAllAndChown(name, 0o755, uid, gid, user.WithOnlyNew)
}

// owners looks each owner of an upload up once.
type owners struct {
	byDefault string
	known     map[string]account
}

func (o owners) assign(header *tar.Header) (err error) {
	if header.Uname == "" || strings.HasPrefix("/"+header.Name, driver.DeploymentDir+"/") && os.Getuid() != 0 {
		header.Uname = o.byDefault
	}
	owner, found := o.known[header.Uname]
	if !found {
		owner, err = findAccount(header.Uname)
		o.known[header.Uname] = owner
	}
	header.Uid, header.Gid = owner.Uid, owner.Gid
	return err
}
