//go:build linux

package local_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/testenv"
)

const (
	patience = 30 * time.Second
	tick     = 20 * time.Millisecond
)

// host is the local platform on a store of one test's own.
type host struct {
	drivertest.Driver
	config   local.Config
	platform *local.Platform
}

func hostOf(t *testing.T, platform *local.Platform, config local.Config) host {
	return host{drivertest.Driver{T: t, Client: client.New(platform, client.ReferenceValues{})}, config, platform}
}

func newHost(t *testing.T) host {
	t.Parallel()
	platform, config := testenv.Local(t)
	return hostOf(t, platform, config)
}

// with gives another run's view of the same store.
func (h host) with(change func(*local.Config)) host {
	change(&h.config)
	platform, err := local.New(h.config)
	require.NoError(h, err)
	h.Client, h.platform = client.New(platform, client.ReferenceValues{}), platform
	return h
}

func (h host) try(id, command string) (string, error) {
	ran, err := h.Try(id, client.Command{Argv: process.Shell(command)})
	return ran.Stdout, err
}

func (h host) capture(id, name string) driver.Spec {
	h.Helper()
	checkpoint, err := h.Capture(h.Context(), id, client.Naming{Name: name}, nil)
	require.NoError(h, err)
	return driver.Spec{Boot: driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: checkpoint.Ref()}}
}

func (h host) awaitStatus(id string, want driver.Status) {
	h.Helper()
	require.Eventually(h, func() bool { return h.Status(id) == want }, patience, tick, "status %q", want)
}

func (h host) entries(directory string) (names []string) {
	entries, err := os.ReadDir(filepath.Join(h.config.Directory, directory))
	require.NoError(h, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestEnvironmentsShareAStoreAndNothingElse(t *testing.T) {
	h := newHost(t)
	other := h.with(func(config *local.Config) { config.Environment = "other" })
	id := h.Boot(driver.Spec{})
	restore := h.capture(id, "same-name")
	other.capture(other.Boot(driver.Spec{}), "same-name")

	require.Empty(t, other.Status(id))
	_, err := other.try(id, "true")
	require.ErrorIs(t, err, driver.ErrNotRunning)
	_, err = other.Create(t.Context(), restore)
	require.ErrorContains(t, err, "does not exist")
	require.NoError(t, other.Delete(t.Context(), id))
	require.Equal(t, driver.StatusRunning, h.Status(id))
}

func TestRefusesWhatItCannotUse(t *testing.T) {
	h := newHost(t)
	_, err := h.with(func(config *local.Config) { config.Runtime = "no-such-runc" }).Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "install your system's runc package")

	occupied := t.TempDir()
	precious := filepath.Join(occupied, "trash", "thesis.txt")
	require.NoError(t, os.MkdirAll(filepath.Dir(precious), 0o755))
	require.NoError(t, os.WriteFile(precious, nil, 0o644))
	_, err = h.with(func(config *local.Config) { config.Directory = occupied }).Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "is not a sandbox store")
	require.FileExists(t, precious)

	require.NoError(t, os.WriteFile(filepath.Join(occupied, "sandbox-store.json"), []byte(`{"format": 99}`), 0o644))
	_, err = h.with(func(config *local.Config) { config.Directory = occupied }).Scope(t.Context())
	require.ErrorContains(t, err, "upgrade the provider")

	require.Empty(t, h.Status("../../etc"))
}

func TestStoreWithAnAwkwardPath(t *testing.T) {
	t.Parallel()
	platform, config := testenv.LocalIn(t, filepath.Join(t.TempDir(), "a b,c:d", strings.Repeat("long", 50)))
	h := hostOf(t, platform, config)
	require.Equal(t, "up\n", h.Sh(h.Boot(driver.Spec{}), "echo up"))
}

// onlyRoot reports whether this user's sandboxes have a single user ID.
func (h host) onlyRoot() bool {
	id := h.Boot(driver.Spec{})
	_, err := h.try(id, "chown 1000 /root")
	require.NoError(h, h.Delete(h.Context(), id))
	return err != nil
}
