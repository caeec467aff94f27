package testenv

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/docker"
	"terraform-provider-sandbox/internal/client/drivers/idyl"
	"terraform-provider-sandbox/internal/client/drivers/kubernetes"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/client/drivers/porter"
	"terraform-provider-sandbox/internal/client/drivers/railway"
	"terraform-provider-sandbox/internal/testing/mock"
)

// Backend is a platform that a test has to itself.
type Backend struct {
	// Client reaches the platform behind Terraform's back.
	Client *client.Client
	// Settings is the body of a provider block that points at it.
	Settings string
	// Env points the provider at it with no provider block.
	Env []string
	// Store is the local store that holds its sandboxes, or those behind a mock.
	Store string
	// Environment is its own on a cluster.
	Environment string
	// Mock is nil on local and on IDYL.
	Mock *mock.Core
}

// NewBackend starts a platform: local on a new store, the cluster in a new environment, or a vendor's mock.
func NewBackend(t testing.TB, platform string) (backend Backend) {
	t.Helper()
	switch platform {
	case railway.Name:
		_, _, backend = Railway(t)
	case docker.Name:
		_, _, backend = Docker(t)
	case porter.Name:
		_, _, backend = Porter(t)
	case idyl.Name:
		_, _, backend = IDYL(t)
	case kubernetes.Name:
		_, backend = Kubernetes(t, nil)
	default:
		backend = localBackend(t, platform)
	}
	return backend
}

func localBackend(t testing.TB, platform string) Backend {
	require.Equal(t, local.Name, platform)
	driver, config := Local(t)
	return Backend{
		Client:   client.New(driver, client.ReferenceValues{}),
		Settings: fmt.Sprintf("local {\n directory = %q\n runtime = %q\n}\n", config.Directory, config.Runtime),
		Env:      []string{"SANDBOX_PLATFORM=local", "SANDBOX_LOCAL_DIR=" + config.Directory},
		Store:    config.Directory,
	}
}

// FullPlatforms are those that can run commands and capture disks.
var FullPlatforms = Platforms(driver.FeatureExec, driver.FeatureCheckpoint)

// Sandboxes lists what runs or is stopped on the platform.
func (b Backend) Sandboxes(t testing.TB) []driver.Sandbox {
	t.Helper()
	sandboxes, err := b.Client.List(t.Context())
	require.NoError(t, err)
	return sandboxes
}

// ForgetCredentials clears the variables that would point the provider at a real platform.
func ForgetCredentials() {
	platformVariable := regexp.MustCompile(`^(RAILWAY_|PORTER_|DOCKER_A|IDYL_|KUBERNETES_SERVICE_HOST|` +
		`SANDBOX_(PLATFORM|LOCAL|RAILWAY|DOCKER|IDYL|KUBERNETES))`)
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if platformVariable.MatchString(name) {
			_ = os.Unsetenv(name)
		}
	}
}
