//go:build live

package live

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/clienttest"
	"terraform-provider-sandbox/internal/client/docker"
	"terraform-provider-sandbox/internal/provider"
)

func TestLive(t *testing.T) {
	name := os.Getenv("PLATFORM")
	require.NotEmpty(t, name, "name the platform: make test-live PLATFORM=railway")
	platform, err := provider.Open(name, provider.Options{Version: "live-test", Executable: os.Getenv("SANDBOX_TEST_PROVIDER")})
	require.NoError(t, err)
	if described, ok := platform.(*docker.Platform); ok {
		t.Run("InferredRoutes", func(t *testing.T) {
			document, err := described.OpenAPI(t.Context())
			require.NoError(t, err)
			missing, err := Unhonoured(document)
			require.NoError(t, err)
			require.Empty(t, missing, "correct these in internal/client/docker/inferred.go")
		})
	}
	clienttest.Run(t, platform)
}
