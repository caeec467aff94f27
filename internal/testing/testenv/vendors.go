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
	"terraform-provider-sandbox/internal/client/drivers/docker"
	"terraform-provider-sandbox/internal/client/drivers/idyl"
	"terraform-provider-sandbox/internal/client/drivers/porter"
	"terraform-provider-sandbox/internal/client/drivers/railway"
	"terraform-provider-sandbox/internal/testing/mock"
	dockermock "terraform-provider-sandbox/internal/testing/mock/docker"
	idylmock "terraform-provider-sandbox/internal/testing/mock/idyl"
	portermock "terraform-provider-sandbox/internal/testing/mock/porter"
	railwaymock "terraform-provider-sandbox/internal/testing/mock/railway"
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
	config := railway.Config{
		ProjectToken: railwaymock.ProjectToken, Endpoint: url + "/graphql/v2", ExecEndpoint: "ws" + strings.TrimPrefix(url, "http") + "/ws/exec",
	}
	relay, err := server.StartRelay(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { _ = relay.Close() })
	config.SSHEndpoint, config.SSHHostKey, config.IdentityFile = relay.Addr().String(), relay.HostKey, relay.IdentityFile
	driver, err := railway.New(config)
	require.NoError(t, err)
	return server, config, Backend{
		Client: client.New(driver, client.ReferenceValues{}), Mock: core, Store: store,
		Settings: fmt.Sprintf("railway {\n project_token = %q\n endpoint = %q\n exec_endpoint = %q\n}\n",
			config.ProjectToken, config.Endpoint, config.ExecEndpoint),
		Env: slices.Concat(railwaymock.Env(url), relay.Env(), []string{"SANDBOX_PLATFORM=railway"}),
	}
}

// Docker starts Docker's mock, and gives the settings that reach it with a personal access token.
func Docker(t testing.TB) (*dockermock.Server, docker.Config, Backend) {
	t.Helper()
	core, store := newCore(t)
	server := dockermock.New(core)
	url := serve(t, server)
	config := docker.Config{Username: dockermock.Username, Token: dockermock.Token, Endpoint: url, AuthEndpoint: url + dockermock.AuthPath}
	driver, err := docker.New(config)
	require.NoError(t, err)
	return server, config, Backend{
		Client: client.New(driver, client.ReferenceValues{}), Mock: core, Store: store,
		Env: append(dockermock.Env(url), "SANDBOX_PLATFORM=docker"),
		Settings: fmt.Sprintf("docker {\n username = %q\n token = %q\n endpoint = %q\n auth_endpoint = %q\n}\n",
			config.Username, config.Token, url, config.AuthEndpoint),
	}
}

// Porter starts Porter's mock, and gives the settings that reach it.
func Porter(t testing.TB) (*portermock.Server, porter.Config, Backend) {
	t.Helper()
	core, store := newCore(t)
	server := portermock.New(core)
	url := serve(t, server)
	config := porter.Config{Token: portermock.Token, Endpoint: url + portermock.Prefix}
	driver, err := porter.New(config)
	require.NoError(t, err)
	return server, config, Backend{
		Client: client.New(driver, client.ReferenceValues{}), Mock: core, Store: store,
		Env:      append(portermock.Env(url), "SANDBOX_PLATFORM=porter"),
		Settings: fmt.Sprintf("porter {\n token = %q\n endpoint = %q\n}\n", config.Token, config.Endpoint),
	}
}

var mockProgram = built("SANDBOX_TEST_MOCK", "mock", "./tools/mock")

// IDYL installs the stand-in for IDYL's CLI, and gives the settings that reach it.
func IDYL(t testing.TB) (idylmock.StandIn, idyl.Config, Backend) {
	t.Helper()
	program, err := mockProgram()
	require.NoError(t, err)
	standIn, err := idylmock.Install(t.TempDir(), program)
	require.NoError(t, err)
	config := idyl.Config{Subnet: idylmock.Subnet, Namespace: idylmock.Namespace, Executable: standIn.Executable()}
	return standIn, config, Backend{
		Client: client.New(idyl.New(config), client.ReferenceValues{}), Env: append(standIn.Env(), "SANDBOX_PLATFORM=idyl"),
		Settings: fmt.Sprintf("idyl {\n subnet = %q\n namespace = %q\n executable = %q\n}\n", config.Subnet, config.Namespace, config.Executable),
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
