package endpoint_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/support/endpoint"
)

func TestCredentialsGoInTheClearOnlyToLoopback(t *testing.T) {
	for _, address := range []string{"https://example.com/api", "wss://example.com", "http://127.0.0.1:1",
		"ws://[::1]:1", "http://localhost"} {
		require.NoError(t, endpoint.Check(address), address)
	}
	for _, address := range []string{"http://example.com", "http://10.0.0.1", "ws://127.0.0.1.example.com",
		"http://localhost@example.com", "example.com", "ftp://localhost"} {
		require.Error(t, endpoint.Check(address), address)
	}
}
