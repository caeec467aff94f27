package kubernetes_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/kubernetes"
)

// openOn returns a platform whose API server is a handler, and whose kubeconfig has a user.
func openOn(t *testing.T, user string, handler http.HandlerFunc) *kubernetes.Platform {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `---
{apiVersion: v1, kind: Config, current-context: a, users: [{name: a, user: %s}],
 clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}],
 contexts: [{name: a, context: {cluster: a, user: a, namespace: team}}]}`, user, server.URL), 0o600))
	platform, err := kubernetes.New(kubernetes.Config{ConfigPath: path})
	require.NoError(t, err)
	return platform
}

func status(code int, reason, details string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "reason": %q, "details": %s}`, code, reason,
			details)
	}
}

func TestOnlyTheObjectsOwn404MeansGone(t *testing.T) {
	t.Parallel()
	const ours = `{"name": "sbx-a", "kind": "sandboxes"}`
	for name, handler := range map[string]http.HandlerFunc{
		"no CRD": http.NotFound, "another object": status(404, "NotFound", `{"name": "team", "kind": "namespaces"}`),
		"401": status(401, "Unauthorized", ours), "403": status(403, "Forbidden", ours),
		"500": status(500, "InternalError", ours), "503": status(503, "ServiceUnavailable", ours),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			platform := openOn(t, "{token: a}", handler)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			_, err := platform.Get(ctx, "sbx-a")
			require.Error(t, err)
			require.NotErrorIs(t, err, driver.ErrNotFound)
			require.Error(t, platform.Delete(ctx, "sbx-a"))
		})
	}
	_, err := openOn(t, "{token: a}", status(404, "NotFound", ours)).Get(t.Context(), "sbx-a")
	require.ErrorIs(t, err, driver.ErrNotFound)
}

func TestACreateIsStrictAndUsesTheKubeconfigsPluginAndNamespace(t *testing.T) {
	t.Parallel()
	const version = "client.authentication.k8s.io/v1"
	plugin := fmt.Sprintf(`{exec: {apiVersion: %s, interactiveMode: Never, command: echo, args: [%q]}}`,
		version, `{"apiVersion": "`+version+`", "kind": "ExecCredential", "status": {"token": "from-plugin"}}`)
	var sent *http.Request
	var object struct {
		Spec struct {
			ShutdownPolicy string
			ShutdownTime   time.Time
		}
	}
	platform := openOn(t, plugin, func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost {
			sent, _ = request, json.NewDecoder(request.Body).Decode(&object)
		}
		status(403, "Forbidden", "{}")(w, request)
	})
	_, err := platform.Create(t.Context(), driver.Spec{Lifetime: driver.Lifetime{TTL: time.Hour}})
	require.ErrorContains(t, err, "refused to create Sandbox")
	require.Equal(t, "/apis/agents.x-k8s.io/v1beta1/namespaces/team/sandboxes?fieldValidation=Strict", sent.URL.String())
	require.Equal(t, "Bearer from-plugin", sent.Header.Get("Authorization"))
	require.Equal(t, "Delete", object.Spec.ShutdownPolicy)
	require.WithinDuration(t, time.Now().Add(time.Hour), object.Spec.ShutdownTime, time.Minute)
}

func TestBadSettingsAreRefusedWithoutACluster(t *testing.T) {
	t.Parallel()
	for says, config := range map[string]kubernetes.Config{
		"environment is":    {Environment: "PR_1"},
		"network_policy is": {NetworkPolicy: "off"},
		"registry is":       {Registry: "https://registry.example.com/a"},
		"soon":              {SchedulingTimeout: "soon"},
		"*":                 {IngressURL: "https://previews.example.com"},
	} {
		_, err := kubernetes.New(config)
		require.ErrorContains(t, err, says)
	}
}
