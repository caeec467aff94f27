//go:build live

package live

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/drivers/docker"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/platforms"
)

func TestLive(t *testing.T) {
	name := os.Getenv("PLATFORM")
	require.NotEmpty(t, name, "name the platform: make test-live PLATFORM=railway")
	chosen, err := platforms.Choose(name, nil)
	require.NoError(t, err)
	platform, err := chosen.Open(nil, platforms.Options{Version: "live-test", Executable: os.Getenv("SANDBOX_TEST_PROVIDER")})
	require.NoError(t, err)
	if described, ok := platform.(*docker.Platform); ok {
		t.Run("InferredRoutes", func(t *testing.T) {
			document, err := described.OpenAPI(t.Context())
			require.NoError(t, err)
			missing, err := Unhonoured(document)
			require.NoError(t, err)
			require.Empty(t, missing, "correct these in internal/client/drivers/docker/inferred.go")
		})
	}
	drivertest.Run(t, platform, drivertest.World{})
}
