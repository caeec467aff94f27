package testenv

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/railway"
	"terraform-provider-sandbox/internal/mock"
	railwaymock "terraform-provider-sandbox/internal/mock/railway"
)

// newCore gives a mock's core, and the store behind it.
func newCore(t testing.TB) (*mock.Core, string) {
	t.Helper()
	machines, config := Local(t)
	core := mock.New(machines)
	t.Cleanup(core.Close)
	return core, config.Directory
}

func serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		_ = server.Config.Close()
	})
	return server.URL
}

// Railway starts Railway's mock, and gives the settings that reach it with a project token.
func Railway(t testing.TB) (*railwaymock.Server, railway.Config, Backend) {
	t.Helper()
	core, store := newCore(t)
	server := railwaymock.New(core)
	url := serve(t, server)
	config := railway.Config{ProjectToken: railwaymock.ProjectToken, Endpoint: url + "/graphql/v2", ExecEndpoint: "ws" + strings.TrimPrefix(url, "http") + "/ws/exec"}
	relay, err := server.StartRelay(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { _ = relay.Close() })
	config.SSHEndpoint, config.SSHHostKey, config.IdentityFile = relay.Addr().String(), relay.HostKey, relay.IdentityFile
	driver, err := railway.New(config)
	require.NoError(t, err)
	return server, config, Backend{
		Client: client.New(driver, client.ReferenceValues{}), Mock: core, Store: store,
		Settings: fmt.Sprintf("railway {\n project_token = %q\n endpoint = %q\n exec_endpoint = %q\n}\n", config.ProjectToken, config.Endpoint, config.ExecEndpoint),
		Env:      slices.Concat(railwaymock.Env(url), relay.Env(), []string{"SANDBOX_PLATFORM=railway"}),
	}
}

// RailwaySDK runs a script in tools/railway-sdk against a mock, and gives what it printed.
func RailwaySDK(t testing.TB, backend Backend, args ...string) string {
	t.Helper()
	script := exec.Command(Tool(t, "node"), args...)
	var stderr strings.Builder
	script.Dir, script.Env, script.Stderr = filepath.Join(Root(), "tools", "railway-sdk"), backend.Env, &stderr
	printed, err := script.Output()
	require.NoError(t, err, stderr.String())
	return strings.TrimSpace(string(printed))
}
