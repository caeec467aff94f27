//go:build cluster

package kubernetes_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/platforms"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// listener accepts connections on port 80.
var listener = []driver.Service{{Name: "web", ReadyPort: 80, Argv: []string{"perl", "-MIO::Socket::INET", "-e",
	`$s = IO::Socket::INET->new(LocalPort => 80, Listen => 50, ReuseAddr => 1) or die;
while ($c = $s->accept) { while (<$c>) { last if /^\r$/ } print $c "HTTP/1.0 200 OK\r\n\r\nhello"; close $c }`}}}

func reaches(on drivertest.Driver, id, host string, port int) bool {
	on.Helper()
	return on.Sh(id, fmt.Sprintf("timeout 2 bash -c '</dev/tcp/%s/%d' 2>/dev/null && echo yes || true", host, port)) == "yes\n"
}

func TestSandboxesReachOnlyWhatTheyAreGiven(t *testing.T) {
	t.Parallel()
	internet, err := net.Listen("tcp", testenv.ClusterInternet+":0")
	require.NoError(t, err)
	defer internet.Close()
	go func() { _ = (&http.Server{ReadHeaderTimeout: time.Second}).Serve(internet) }()
	address, _ := internet.Addr().(*net.TCPAddr)

	environment := "test-" + driver.RandomName(8)
	onNode := func(number string) drivertest.Driver {
		return open(t, platforms.Settings{"environment": environment, "node_selector": "kubernetes.io/hostname=node-" + number})
	}
	on, second := onNode("1"), onNode("2")
	db, err := second.Create(t.Context(), driver.Spec{Network: driver.Network{Private: true, Name: "a", Hostname: "db"}, Services: listener})
	require.NoError(t, err)
	for name, c := range map[string]struct {
		network      driver.Network
		db, internet bool
	}{
		"default":         {internet: true},
		"peer":            {driver.Network{Private: true, Name: "a"}, true, true},
		"closed peer":     {driver.Network{Private: true, Name: "a", AllowedEgress: []string{}}, true, false},
		"another network": {driver.Network{Private: true, Name: "b", AllowedEgress: []string{"0.0.0.0/0"}}, false, true},
		"listed":          {driver.Network{AllowedEgress: []string{testenv.ClusterInternet}}, false, true},
		"another address": {driver.Network{AllowedEgress: []string{"203.0.113.11", db.PrivateAddress}}, false, false},
	} {
		id := on.Boot(driver.Spec{Network: c.network})
		require.Equal(t, c.internet, reaches(on, id, testenv.ClusterInternet, address.Port), name)
		require.Equal(t, c.db, reaches(on, id, db.PrivateAddress, 80), name)
		require.True(t, !c.db || reaches(on, id, "db", 80), name)
		require.False(t, reaches(on, id, "10.96.0.1", 443), "%s reaches the API", name)
		require.False(t, reaches(on, id, "172.30.0.12", 10250), "%s reaches a kubelet", name)
	}
}

func TestAUserPassesTheRestrictedLevel(t *testing.T) {
	t.Parallel()
	settings := newNamespace(t)
	testenv.Kubectl(t, "label namespace "+settings["namespace"]+" pod-security.kubernetes.io/enforce=restricted")
	on := open(t, settings)
	for _, user := range []string{"nobody", "www-data", "1234:5678"} {
		id := on.Boot(driver.Spec{User: user, Workdir: "/app", Files: []driver.File{{Path: "/app/a", Content: "a"}}, Setup: []string{"cp a b"}})
		require.Contains(t, on.Sh(id, "echo $(cat b) $(id -un 2>/dev/null) $(id -u):$(id -g)"), " "+user)
		require.Equal(t, "CapEff:\t0000000000000000\nNoNewPrivs:\t1\n", on.Sh(id, "grep -E 'CapEff|NoNewPrivs' /proc/self/status"))
	}
	_, err := on.Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "restricted")
}

func TestNoObjectHasASecretAndNoSandboxHasAToken(t *testing.T) {
	t.Parallel()
	on := open(t, nil)
	id := on.Boot(driver.Spec{
		Variables: driver.Variables{Plain: map[string]string{"A": "canary-plain"}, Secret: map[string]string{"B": "canary-secret"}},
		Services:  []driver.Service{{Name: "a", Argv: []string{"sh", "-c", "echo $B; exec sleep 600"}}},
	})
	require.NotContains(t, testenv.Kubectl(t, "get sandboxes,pods,networkpolicies -o yaml"+ofSandbox+id), "canary")
	require.NotContains(t, testenv.Kubectl(t, "logs --all-containers "+id), "canary")
	require.Empty(t, on.Sh(id, "ls /var/run/secrets 2>/dev/null; env | grep KUBERNETES || true"))

	// The relay is no way in from inside: a caller must hold the Sandbox's token.
	greeting := on.Sh(id, "echo '{}' | /.sandbox/agent "+agent.PodRole+" "+agent.TaskRelay+" | head -c 4")
	require.Contains(t, []string{"SSH-", ""}, greeting)
}

func TestAnImageWithNoShell(t *testing.T) {
	t.Parallel()
	on := open(t, nil)
	image := testenv.InClusterRegistry().PushImage(t, "distroless",
		testenv.Image(t, v1.Config{Cmd: []string{"/bin/sleep", "600"}}, testenv.Programs(t, "sleep", "cat")))
	id := on.Boot(driver.Spec{
		Boot: driver.Boot{Kind: driver.BootImage, Image: image}, User: "65532", Services: []driver.Service{{Name: "own"}},
		Files: []driver.File{{Path: "/app/a", Content: drivertest.AwkwardText}},
	})
	require.Equal(t, drivertest.AwkwardText, on.Run(id, client.Command{Argv: []string{"/bin/cat", "/app/a"}}).Stdout)
	require.Equal(t, driver.StatusRunning, on.Status(id))
}

func TestExpiryLeavesNothing(t *testing.T) {
	t.Parallel()
	_, backend := testenv.Kubernetes(t, nil)
	sandbox, err := backend.Client.Create(t.Context(), driver.Spec{
		Lifetime: driver.Lifetime{TTL: 30 * time.Second}, Services: listener, CPU: 0.1,
		Network: driver.Network{Private: true, Hostname: "web", Ports: []driver.Port{{Number: 80}}},
	})
	require.NoError(t, err)
	require.Eventually(t, func() bool { page, _ := testenv.Request(sandbox.URLs[80]); return page == "hello" }, patience, tick)
	require.Len(t, strings.Fields(testenv.ClusterObjects(t, backend.Environment)), 8)
	testenv.RequireEmptyEnvironment(t, backend.Environment)
}

func TestADeleteSendsTheImagesStopSignalToItsService(t *testing.T) {
	t.Parallel()
	on := open(t, nil)
	volume, err := on.CreateVolume(t.Context(), driver.Volume{Name: "data"})
	require.NoError(t, err)
	image := testenv.InClusterRegistry().Push(t, "quits", v1.Config{
		StopSignal: "SIGQUIT", Cmd: []string{"/bin/sh", "-c", "trap 'echo flushed > /data/last; exit' QUIT; while :; do sleep 0.1; done"},
	})
	mounts := []driver.Mount{{VolumeID: volume.ID, Path: "/data"}}
	id := on.Boot(driver.Spec{Boot: driver.Boot{Kind: driver.BootImage, Image: image}, Mounts: mounts,
		Services: []driver.Service{{Name: "own"}}})
	require.NoError(t, on.Delete(t.Context(), id))
	require.Equal(t, "flushed\n", on.Sh(on.Boot(driver.Spec{Mounts: mounts}), "cat /data/last"))
}
