//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/engine/cgroup"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestAKilledProviderLeavesNoSandboxThatStateLacks(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		w.Configure("resource \"sandbox\" \"a\" {\n ttl = \"none\"\n setup = [\"sleep 600\"]\n}\nresource \"sandbox_template\" \"a\" { " +
			"steps = [\"sleep 600\"] }")
		apply := w.Command("apply", "-auto-approve")
		require.NoError(t, apply.Start())
		require.Eventually(t, func() bool { return sleeping(t, backend) == 2 }, patience, tick)
		for _, pid := range testenv.Children(apply.Process.Pid) {
			require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		require.Error(t, apply.Wait())
		testenv.RequireNothingLeft(t, backend.Store)
	})
}

// newCgroup makes a cgroup under the test's own, in a controller's hierarchy or else the unified one.
func newCgroup(t *testing.T, controller string) string {
	own := cgroup.Own()
	dir := filepath.Join(cmp.Or(own[controller], "/sys/fs/cgroup"), "sandbox-test-"+driver.RandomName(8))
	require.NoError(t, os.Mkdir(dir, 0o755))
	t.Cleanup(func() { require.Eventually(t, func() bool { return syscall.Rmdir(dir) == nil }, patience, tick) })
	return dir
}

// applyIn runs an apply behind a shell command.
func applyIn(t *testing.T, w *testenv.Workspace, prelude string) {
	apply := w.Command("apply", "-auto-approve")
	apply.Path, apply.Args = "/bin/sh", append([]string{"sh", "-c", prelude + ` "$@"`, "sh"}, apply.Args...)
	printed, err := apply.CombinedOutput()
	require.NoError(t, err, "%s", printed)
}

func TestTheSupervisorTakesNothingFromTheJobThatStartedIt(t *testing.T) {
	t.Parallel()
	testenv.RequireRoot(t, "to make cgroups and raise a priority")
	job := newCgroup(t, "")
	w, backend := onLocal(t, testenv.OpenTofu)
	w.Configure(`resource "sandbox" "first" {}`)
	applyIn(t, w, "echo $$ > "+job+"/cgroup.procs; ulimit -S -n 300; ulimit -S -t 1000; exec nice -n 7 taskset 1")
	left, err := os.ReadFile(job + "/cgroup.procs")
	require.NoError(t, err)
	require.Empty(t, string(left), "ending the job would end these")

	on := drivertest.Driver{T: t, Client: backend.Client}
	require.Equal(t, fmt.Sprintf("0\nunlimited\n%d\n", runtime.NumCPU()),
		on.Sh(on.Boot(driver.Spec{}), "nice; ulimit -t; nproc; test $(ulimit -n) -gt 300"))
}

func TestASandboxStaysUnderTheLimitsOfItsOwnRun(t *testing.T) {
	t.Parallel()
	testenv.RequireRoot(t, "to make cgroups")
	job := newCgroup(t, "memory")
	testenv.Sh(t, fmt.Sprintf("cd %s; for file in memory.max memory.limit_in_bytes; do [ ! -e $file ] || echo 600M > $file; done", job))
	w, backend := onLocal(t, testenv.OpenTofu)
	const hog = "head -c 700m /dev/zero | tail -c 700m | wc -c"
	w.Configure(`resource "sandbox" "a" { cpu = 1 }`)
	applyIn(t, w, "echo $$ > "+job+"/cgroup.procs; exec")

	on := drivertest.Driver{T: t, Client: backend.Client}
	require.NotEqual(t, "734003200\n", on.Sh(on.IDs()[0], hog))
	require.Equal(t, "734003200\n", on.Sh(on.Boot(driver.Spec{}), hog), "a later run's sandbox is not under them")
}
