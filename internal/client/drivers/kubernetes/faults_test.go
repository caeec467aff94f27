//go:build cluster

package kubernetes_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/platforms"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// The tests that disturb the whole cluster are not parallel, so they run alone.

const (
	patience = 2 * time.Minute
	tick     = 250 * time.Millisecond
)

func open(t *testing.T, settings platforms.Settings) drivertest.Driver {
	t.Helper()
	_, backend := testenv.Kubernetes(t, settings)
	return drivertest.Driver{T: t, Client: backend.Client}
}

// newNamespace has the shipped Role, and runs kubectl commands there.
func newNamespace(t *testing.T, commands ...string) platforms.Settings {
	t.Helper()
	name := "test-" + driver.RandomName(8)
	for _, command := range append([]string{
		"create namespace " + name, "apply -f " + testenv.Root() + "/examples/kubernetes/role.yaml",
		"create rolebinding terraform --role terraform-provider-sandbox --user terraform", "wait --for create serviceaccount/default",
	}, commands...) {
		testenv.Kubectl(t, "-n "+name+" "+command)
	}
	t.Cleanup(func() { testenv.Kubectl(t, "delete namespace --wait=false "+name) })
	return platforms.Settings{"namespace": name}
}

func without(rule string) string {
	return `patch role terraform-provider-sandbox --type json -p '[{"op": "remove", "path": "/rules/` + rule + `"}]'`
}

func TestWhatTheClusterRefusesFailsWithItsReason(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec     driver.Spec
		settings platforms.Settings
		prepare  string
		says     string
	}{
		"no create":     {prepare: without("0"), says: `cannot create resource "sandboxes"`},
		"no exec":       {prepare: without("2"), says: `resource "pods/exec"`},
		"no policy":     {prepare: without("3"), says: `cannot create resource "networkpolicies"`},
		"quota":         {prepare: "create quota none --hard pods=0", says: "quota"},
		"unschedulable": {spec: driver.Spec{CPU: 500}, says: "Insufficient cpu"},
		"no image": {spec: driver.Spec{Boot: driver.Boot{Kind: driver.BootImage, Image: testenv.ClusterRegistry + "/none:1"}},
			says: "not found"},
		"no loader": {settings: platforms.Settings{"agent_image": testenv.ClusterRegistry + "/none:1"}, says: "agent_image"},
		"no class": {
			spec: driver.Spec{Isolation: driver.MicroVM}, settings: platforms.Settings{"microvm_runtime_class": "kata"},
			says: `RuntimeClass "kata" not found`,
		},
		"no user": {spec: driver.Spec{User: "somebody"}, says: "somebody"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.prepare != "" {
				c.settings = newNamespace(t, c.prepare)
			}
			on := open(t, c.settings)
			sandbox, err := on.Create(t.Context(), c.spec)
			require.ErrorContains(t, err, c.says)
			require.Empty(t, sandbox.ID)
		})
	}
}

func TestAMissingCRDIsNotAMissingSandbox(t *testing.T) {
	on := open(t, nil)
	id := on.Boot(driver.Spec{})
	serve := func(served string) {
		testenv.Kubectl(t, `patch crd sandboxes.agents.x-k8s.io --type json -p '[{"op": "replace", "path": "/spec/versions/0/served", "value": `+
			served+`}]'`)
	}
	serve("false")
	defer func() {
		serve("true")
		require.Eventually(t, func() bool { _, err := on.Get(t.Context(), id); return err == nil }, patience, tick)
		require.NoError(t, on.Delete(t.Context(), id))
	}()
	var err error
	require.Eventually(t, func() bool { _, err = on.Get(t.Context(), id); return err != nil }, patience, tick)
	require.ErrorContains(t, err, "install agent-sandbox")
	_, err = on.Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "install agent-sandbox")
}

func TestAPodMadeAgainIsNotTheSandbox(t *testing.T) {
	t.Parallel()
	on := open(t, nil)
	id := on.Boot(driver.Spec{})
	testenv.Kubectl(t, "delete pod "+id)
	testenv.Kubectl(t, "wait --for create pod/"+id)
	require.Equal(t, driver.StatusFailed, on.Status(id))
	_, err := on.Try(id, client.Command{Argv: []string{"true"}})
	require.ErrorContains(t, err, "evicted or deleted")
	require.NoError(t, on.Delete(t.Context(), id))
}

func TestAPodEvictedForItsDiskSaysSo(t *testing.T) {
	t.Parallel()
	on := open(t, nil)
	id := on.Boot(driver.Spec{Disk: 32 << 20})
	on.Sh(id, "head -c 64000000 /dev/zero > /big")
	var sandbox driver.Sandbox
	require.Eventually(t, func() bool {
		sandbox, _ = on.Get(t.Context(), id)
		return sandbox.Status == driver.StatusFailed
	}, patience, tick)
	require.Regexp(t, "storage|evicted", sandbox.Failure)
}

func TestALostNodeIsNotRunningUntilItIsBack(t *testing.T) {
	on := open(t, platforms.Settings{"node_selector": "kubernetes.io/hostname=node-2"})
	id := on.Boot(driver.Spec{Setup: []string{"echo kept > /kept"}})
	testenv.Kubectl(t, "wait --for condition=Ready pod/"+id)
	revive := testenv.KillDaemon(t, "kubelet-2")
	status := func(wanted driver.Status) func() bool {
		return func() bool { sandbox, _ := on.Get(t.Context(), id); return sandbox.Status == wanted }
	}
	require.Eventually(t, status(driver.StatusDegraded), patience, tick)
	revive()
	require.Eventually(t, status(driver.StatusRunning), patience, tick)
	require.Equal(t, "kept\n", on.Sh(id, "cat /kept"))
}

func TestARestartOfTheAPIServerIsWaitedOut(t *testing.T) {
	on := open(t, nil)
	id := on.Boot(driver.Spec{Setup: []string{"echo kept > /kept"}})
	testenv.KillDaemon(t, "apiserver")()
	time.Sleep(tick)
	require.Equal(t, driver.StatusRunning, on.Status(id))
	require.Equal(t, "kept\n", on.Sh(id, "cat /kept"))
	require.Equal(t, "new\n", on.Sh(on.Boot(driver.Spec{}), "echo new"))
}

func TestAClusterThatIgnoresPoliciesIsRefused(t *testing.T) {
	settings := platforms.Settings{"node_selector": "kubernetes.io/hostname=node-1"}
	revive := testenv.KillDaemon(t, "enforcer-1")
	_, err := open(t, settings).Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "does not enforce NetworkPolicy")

	settings["network_policy"] = "optional"
	on := open(t, settings)
	require.Equal(t, "open\n", on.Run(on.Boot(driver.Spec{}), client.Command{Argv: process.Shell("echo open")}).Stdout)
	require.False(t, on.Supports(driver.FeatureAllowedEgress))
	revive()
}

func TestAWrongTokenIsNotAMissingSandbox(t *testing.T) {
	t.Parallel()
	kubeconfig, err := os.ReadFile(testenv.ClusterFile(t, "kubeconfig"))
	require.NoError(t, err)
	path := t.TempDir() + "/kubeconfig"
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(kubeconfig), `token: "`, `token: "wrong`, 1)), 0o600))
	_, err = open(t, platforms.Settings{"config_path": path}).Get(t.Context(), "sbx-none")
	require.ErrorContains(t, err, "sign in again")
}

func TestACreateThatNeverEndedDoesNotLastItsTTL(t *testing.T) {
	t.Parallel()
	platform, backend := testenv.Kubernetes(t, nil)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	spec := driver.Spec{
		Boot: driver.Boot{Kind: driver.BootImage, Image: testenv.ClusterImage}, Lifetime: driver.Lifetime{TTL: 72 * time.Hour},
	}
	orphan, err := platform.Create(ctx, spec)
	require.NoError(t, err)
	kept, err := backend.Client.Create(ctx, spec)
	require.NoError(t, err)
	require.WithinDuration(t, time.Now().Add(spec.Lifetime.TTL), kept.ExpiresAt, patience)
	for id, wanted := range map[string]time.Time{orphan.ID: time.Now().Add(10 * time.Minute), kept.ID: kept.ExpiresAt} {
		ends, err := time.Parse(time.RFC3339, testenv.Kubectl(t, "get sandbox -o jsonpath={.spec.shutdownTime} "+id))
		require.NoError(t, err)
		require.WithinDuration(t, wanted, ends, 5*time.Minute)
	}
}
