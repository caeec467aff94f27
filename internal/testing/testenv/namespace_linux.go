package testenv

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink"
)

const insideVariable = "SANDBOX_TEST_INSIDE"

// InNamespaces runs the calling test again, as root of new mount and network namespaces that
// have only loopback and no route out. It returns true in that run and false in the outer one.
func InNamespaces(t *testing.T) bool {
	t.Helper()
	if os.Getenv(insideVariable) == t.Name() {
		loopback, err := netlink.LinkByName("lo")
		require.NoError(t, err)
		require.NoError(t, netlink.LinkSetUp(loopback))
		return true
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	again := exec.Command(os.Args[0], "-test.run", pattern, "-test.v", "-test.timeout", "5m")
	again.Env = append(os.Environ(), insideVariable+"="+t.Name(), "SANDBOX_TEST_PROVIDER="+Executable(t))
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		again.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		again.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		again.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	printed, err := again.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	require.Contains(t, string(printed), "--- PASS: "+t.Name())
	return false
}

// RequireRoot skips a test unless it runs as root, as it does in CI.
func RequireRoot(t testing.TB, why string) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("it needs root " + why)
	}
}

// RequirePython skips a test that runs the host's Python in a sandbox, unless it can. CI can.
func RequirePython(t testing.TB) {
	t.Helper()
	if _, err := os.Stat("/usr/bin/python3"); err != nil {
		t.Skip("it needs Debian's python3 package on the host, since no test may download it")
	}
}

// Offline is InNamespaces for a test whose sandboxes need several users, which an ordinary user's test namespace lacks.
// Such a user's run goes ahead only if it is offline already, as under scripts/unprivileged.sh.
func Offline(t *testing.T) bool {
	t.Helper()
	if os.Geteuid() == 0 {
		return InNamespaces(t)
	}
	if routes, err := netlink.RouteList(nil, netlink.FAMILY_V4); err != nil || len(routes) > 0 {
		t.Skip("it needs root to make a network namespace in which sandboxes have several users")
	}
	return true
}
