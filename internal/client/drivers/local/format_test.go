//go:build linux

package local_test

import (
	"bytes"
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// A fixture never changes once its format is released.
//
//go:embed testdata/store-v1
var stores embed.FS

func TestAStoreOfFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	directory := filepath.Join(t.TempDir(), "store")
	fixture, err := fs.Sub(stores, "testdata/store-v1")
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(directory, fixture))
	platform, config := testenv.LocalIn(t, directory)
	h := hostOf(t, platform, config)

	stopped, err := h.Get(t.Context(), "sbx-fixture")
	require.NoError(t, err)
	require.Equal(t, []any{driver.StatusStopped, "web", "web", "debian:13", "10.213.7.7", time.Hour},
		[]any{stopped.Status, stopped.Name, stopped.Labels["team"], stopped.Image, stopped.PrivateAddress,
			stopped.ExpiresAt.Sub(stopped.CreatedAt)})
	h.Resume(stopped.ID, driver.Spec{})
	restored := h.Boot(driver.Spec{Boot: driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: driver.CheckpointRef{Name: "seeded"}}})
	for _, want := range [][3]string{{stopped.ID, "/written", "from the sandbox"},
		{stopped.ID, "/captured", "from the checkpoint"}, {restored, "/captured", "from the checkpoint"}} {
		var tar bytes.Buffer
		require.NoError(t, platform.Download(t.Context(), want[0], want[1], &tar))
		require.Contains(t, tar.String(), want[2])
	}
}
