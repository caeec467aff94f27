package client_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
)

// A hash that changed between releases would replace users' sandboxes and checkpoints.
func TestHashesThatStateHolds(t *testing.T) {
	recipe := client.Recipe{Image: "debian:13", Steps: []string{"true"}, Variables: map[string]string{"B": "2", "A": "1"}, References: map[string]string{}}
	require.Equal(t, "tpl-8f234d6348caeafaeaa5e024514fe6a3", recipe.ID())
	disk := client.DiskSpec{BootKind: client.BootImage, Base: "debian:13", Files: []client.FileSpec{{Path: "/a", Content: "x"}}, SecretsVersion: 2}
	require.Equal(t, "dce5746ba1f34b25a190c6d03a250148", disk.Hash())
}

func TestCredentialsGoInTheClearOnlyToLoopback(t *testing.T) {
	for _, endpoint := range []string{"https://example.com/api", "wss://example.com", "http://127.0.0.1:1", "ws://[::1]:1", "http://localhost"} {
		require.NoError(t, client.CheckEndpoint(endpoint), endpoint)
	}
	for _, endpoint := range []string{"http://example.com", "http://10.0.0.1", "ws://127.0.0.1.example.com", "http://localhost@example.com", "example.com", "ftp://localhost"} {
		require.Error(t, client.CheckEndpoint(endpoint), endpoint)
	}
}
