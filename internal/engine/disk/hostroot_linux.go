package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/sys/user"
)

// hostSettings are copied because the host's programs and package manager need them. They are
// no place for secrets; even so, only what every user of the host may read is taken.
var hostSettings = []string{
	"/etc/alternatives", "/etc/ld.so.*", "/etc/os-release", "/etc/debian_version", "/etc/localtime", "/etc/locale.alias",
	"/etc/protocols", "/etc/services", "/etc/mime.types", "/etc/shells", "/etc/terminfo", "/etc/fonts",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates.conf", "/etc/ca-certificates/extracted",
	"/etc/pki/ca-trust/extracted", "/etc/pki/tls/certs/ca-*", "/etc/crypto-policies",
	"/etc/login.defs", "/etc/adduser.conf", "/etc/default/useradd", "/etc/debconf.conf",
	"/etc/python3*", "/etc/perl", "/etc/java-*", "/etc/dpkg/origins",
	"/etc/apt/sources.list", "/etc/apt/sources.list.d", "/etc/apt/trusted.gpg*", "/etc/apt/keyrings",
	"/var/lib/dpkg/status", "/var/lib/dpkg/arch", "/var/lib/dpkg/diversions", "/var/lib/dpkg/statoverride",
	"/var/lib/dpkg/alternatives", "/var/lib/dpkg/triggers",
}

var emptyDirs = []string{
	"root", "home", "opt", "srv", "mnt", "run/lock", "tmp", "var/tmp", "var/log/apt", "var/cache/debconf",
	"var/cache/apt/archives/partial", "var/lib/apt/lists/partial", "var/lib/dpkg/updates",
	"etc/apt/apt.conf.d", "etc/apt/preferences.d", "etc/profile.d", "etc/skel",
}

// urlCredentials finds a user or token in a URL, as a private package source may have.
var urlCredentials = regexp.MustCompile(`://[^/\s@]+@`)

// firstPersonID is where the accounts of people begin. Those below it belong to packages.
const firstPersonID = 1000

func (m *Manager) fillHostRoot(root string) error {
	errs := []error{m.makeDirs(root, emptyDirs...)}
	for _, directory := range []string{"tmp", "var/tmp", "run/lock"} {
		errs = append(errs, os.Chmod(filepath.Join(root, directory), os.ModeSticky|0o777))
	}
	links := map[string]string{"/var/run": "../run", "/var/lock": "../run/lock", "/etc/mtab": "/proc/mounts"}
	for _, directory := range systemDirs {
		if target, err := os.Readlink(directory); err == nil {
			links[directory] = target
		}
	}
	for name, target := range links {
		errs = append(errs, m.link(root, name, target))
	}
	for _, pattern := range hostSettings {
		matches, _ := filepath.Glob(pattern)
		for _, match := range matches {
			errs = append(errs, m.copyPublic(root, match))
		}
	}
	for name, content := range madeUpSettings() {
		errs = append(errs, m.writeFile(root, name, strings.NewReader(content), 0o644))
	}
	return errors.Join(errs...)
}

func (m *Manager) link(root, name, target string) error {
	path := filepath.Join(root, name)
	return errors.Join(m.makeDirs(root, filepath.Dir(name)), os.Symlink(target, path), m.ids.Chown(path))
}

func (m *Manager) copyPublic(root, source string) error {
	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // What cannot be read is left out.
		}
		info, err := entry.Info()
		switch {
		case entry.IsDir() && (err != nil || !isPublic(info)):
			return fs.SkipDir
		case err != nil || !isPublic(info):
			return nil //nolint:nilerr // As above.
		case entry.IsDir():
			return m.makeDirs(root, path)
		case entry.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(path)
			return m.link(root, path, target)
		case !entry.Type().IsRegular():
			return nil
		}
		content, err := os.ReadFile(path)
		if err != nil || strings.Contains(string(content), "PRIVATE KEY-----") ||
			strings.HasPrefix(path, "/etc/apt/") && urlCredentials.Match(content) {
			return nil //nolint:nilerr // As above, and so is what holds a secret.
		}
		return m.writeFile(root, path, bytes.NewReader(content), info.Mode().Perm())
	})
}

// madeUpSettings has the accounts that the host's packages made, and none of its people.
func madeUpSettings() map[string]string {
	var passwd strings.Builder
	passwd.WriteString("root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n")
	accounts, _ := user.ParsePasswdFile("/etc/passwd")
	for _, account := range slices.DeleteFunc(accounts, func(u user.User) bool { return u.Uid == 0 || u.Uid >= firstPersonID }) {
		fmt.Fprintf(&passwd, "%s:x:%d:%d::%s:%s\n", account.Name, account.Uid, account.Gid, account.Home, account.Shell)
	}
	var group strings.Builder
	group.WriteString("root:x:0:\nnogroup:x:65534:\n")
	groups, _ := user.ParseGroupFile("/etc/group")
	for _, found := range slices.DeleteFunc(groups, func(g user.Group) bool { return g.Gid == 0 || g.Gid >= firstPersonID }) {
		fmt.Fprintf(&group, "%s:x:%d:\n", found.Name, found.Gid)
	}
	return map[string]string{
		"etc/passwd":        passwd.String(),
		"etc/group":         group.String(),
		"etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
		"etc/pam.d/other": "auth sufficient pam_rootok.so\nauth required pam_deny.so\naccount required pam_permit.so\npassword required " +
			"pam_permit.so\nsession required pam_permit.so\n",
	}
}
