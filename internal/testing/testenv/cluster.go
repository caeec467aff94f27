package testenv

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/kubernetes"
	"terraform-provider-sandbox/internal/platforms"
)

// clusterDir is set within "make cluster". No test reaches any other cluster.
var clusterDir = os.Getenv("SANDBOX_TEST_CLUSTER")

// What scripts/cluster sets up.
const (
	ClusterNamespace = "previews"
	ClusterRegistry  = "127.0.0.1:5000"
	ClusterImage     = ClusterRegistry + "/library/debian:12"
	ClusterIngress   = "http://*.localhost:8080"
	// ClusterInternet is a public address that the tests' own network has.
	ClusterInternet = "203.0.113.10"
)

// Platforms lists those that have some features. Within "make cluster" that is only kubernetes, and elsewhere it is any other.
func Platforms(features ...driver.Feature) (names []string) {
	for _, capabilities := range platforms.Capabilities() {
		lacks := func(feature driver.Feature) bool { return !capabilities.Supports(feature) }
		if (capabilities.Platform == kubernetes.Name) == (clusterDir != "") && !slices.ContainsFunc(features, lacks) {
			names = append(names, capabilities.Platform)
		}
	}
	return names
}

// ClusterFile returns the path of one of the cluster's files, such as a kubeconfig.
func ClusterFile(t testing.TB, name string) string {
	t.Helper()
	require.NotEmpty(t, clusterDir, `this runs within "make cluster"`)
	return filepath.Join(clusterDir, name)
}

// Kubectl runs a shell command as the cluster's administrator.
func Kubectl(t testing.TB, command string) string {
	t.Helper()
	run := exec.Command("sh", "-c", "kubectl "+command)
	run.Env = append(os.Environ(), "KUBECONFIG="+ClusterFile(t, "admin.kubeconfig"))
	printed, err := run.CombinedOutput()
	require.NoError(t, err, "kubectl %s:\n%s", command, printed)
	return strings.TrimSpace(string(printed))
}

// KillDaemon kills one of the cluster's programs, and keeps it down until the result is called.
func KillDaemon(t testing.TB, name string) (revive func()) {
	t.Helper()
	downErr := os.WriteFile(ClusterFile(t, name+".down"), nil, 0o644)
	text, _ := os.ReadFile(ClusterFile(t, name+".pid"))
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); assert.NoError(t, cmp.Or(downErr, err)) {
		process, _ := os.FindProcess(pid)
		_ = process.Kill()
	}
	revive = func() { _ = os.Remove(ClusterFile(t, name+".down")) }
	t.Cleanup(revive)
	return revive
}

// ClusterObjects lists an environment's objects.
func ClusterObjects(t testing.TB, environment string) string {
	t.Helper()
	return Kubectl(t, "get sandboxes,pods,networkpolicies,services,endpointslices,ingresses,persistentvolumeclaims "+
		"-o name -l terraform-provider-sandbox/environment="+environment)
}

// Kubernetes opens the cluster in a new environment, under the Role that the project ships. Settings take the place of the usual ones.
// When the test ends, it deletes what is left there and requires every object to go.
func Kubernetes(t testing.TB, settings platforms.Settings) (driver.Platform, Backend) {
	t.Helper()
	all := platforms.Settings{
		"config_path": ClusterFile(t, "kubeconfig"), "environment": "test-" + driver.RandomName(8), "microvm_runtime_class": "stand-in",
		"registry": ClusterRegistry + "/sandboxes", "default_image": ClusterImage, "ingress.class": "traefik", "ingress.url": ClusterIngress,
	}
	maps.Copy(all, settings)
	backend := Backend{Env: []string{"SANDBOX_PLATFORM=kubernetes"}, Environment: all["environment"]}
	var outer, inner string
	for name, value := range all {
		backend.Env = append(backend.Env, "SANDBOX_KUBERNETES_"+strings.ToUpper(strings.ReplaceAll(name, ".", "_"))+"="+value)
		if name, nested := strings.CutPrefix(name, "ingress."); nested {
			inner += fmt.Sprintf(" %s = %q\n", name, value)
		} else {
			outer += fmt.Sprintf(" %s = %q\n", name, value)
		}
	}
	backend.Settings = "kubernetes {\n" + outer + " ingress {\n" + inner + "}\n}\n"
	index := slices.IndexFunc(platforms.All, func(p platforms.Platform) bool { return p.Name == kubernetes.Name })
	platform, err := platforms.All[index].Open(all, platforms.Options{Version: "test", Executable: Executable(t)})
	require.NoError(t, err)
	backend.Client = client.New(platform, client.ReferenceValues{})
	t.Cleanup(func() {
		Kubectl(t, "delete sandboxes,persistentvolumeclaims --wait=false -n "+cmp.Or(all["namespace"], ClusterNamespace)+
			" -l terraform-provider-sandbox/environment="+backend.Environment)
		if !t.Failed() {
			RequireEmptyEnvironment(t, backend.Environment)
		}
	})
	return platform, backend
}

// RequireEmptyEnvironment waits for the cluster's garbage collector.
func RequireEmptyEnvironment(t testing.TB, environment string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 90*time.Second)
	defer cancel()
	for left := ClusterObjects(t, environment); left != ""; left = ClusterObjects(t, environment) {
		require.NoError(t, ctx.Err(), "still there:\n%s", left)
		time.Sleep(time.Second)
	}
}
