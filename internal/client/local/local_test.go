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
	"terraform-provider-sandbox/internal/client/clienttest"
	"terraform-provider-sandbox/internal/client/local"
	"terraform-provider-sandbox/internal/testenv"
)

const (
	patience = 30 * time.Second
	tick     = 20 * time.Millisecond
)

// host is the local platform on a store of one test's own.
type host struct {
	clienttest.Driver
	config local.Config
}

func hostOf(t *testing.T, platform *local.Platform, config local.Config) host {
	return host{clienttest.Driver{T: t, Client: client.New(platform, client.ReferenceValues{})}, config}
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
	h.Client = client.New(platform, client.ReferenceValues{})
	return h
}

func (h host) try(id, command string) (string, error) {
	ran, err := h.Try(id, client.Command{Argv: client.Shell(command)})
	return ran.Stdout, err
}

func (h host) capture(id, name string) client.Spec {
	h.Helper()
	checkpoint, err := h.Capture(h.Context(), id, client.Naming{Name: name}, nil)
	require.NoError(h, err)
	return client.Spec{Boot: client.Boot{Kind: client.BootCheckpoint, Checkpoint: checkpoint.Ref()}}
}

func (h host) awaitStatus(id string, want client.Status) {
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

func TestConformance(t *testing.T) {
	t.Parallel()
	platform, _ := testenv.Local(t)
	clienttest.Run(t, platform)
}

func TestEnvironmentsShareAStoreAndNothingElse(t *testing.T) {
	h := newHost(t)
	other := h.with(func(config *local.Config) { config.Environment = "other" })
	id := h.Boot(client.Spec{})
	restore := h.capture(id, "same-name")
	other.capture(other.Boot(client.Spec{}), "same-name")

	require.Empty(t, other.Status(id))
	_, err := other.try(id, "true")
	require.ErrorIs(t, err, client.ErrNotRunning)
	_, err = other.Create(t.Context(), restore)
	require.ErrorContains(t, err, "does not exist")
	require.NoError(t, other.Delete(t.Context(), id))
	require.Equal(t, client.StatusRunning, h.Status(id))
}

func TestRefusesWhatItCannotUse(t *testing.T) {
	h := newHost(t)
	_, err := h.with(func(config *local.Config) { config.Runtime = "no-such-runc" }).Create(t.Context(), client.Spec{})
	require.ErrorContains(t, err, "install your system's runc package")

	occupied := t.TempDir()
	precious := filepath.Join(occupied, "trash", "thesis.txt")
	require.NoError(t, os.MkdirAll(filepath.Dir(precious), 0o755))
	require.NoError(t, os.WriteFile(precious, nil, 0o644))
	_, err = h.with(func(config *local.Config) { config.Directory = occupied }).Create(t.Context(), client.Spec{})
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
	require.Equal(t, "up\n", h.Sh(h.Boot(client.Spec{}), "echo up"))
}

func TestLimitsAreEnforcedOrRefused(t *testing.T) {
	h := newHost(t)
	spec := client.Spec{CPU: 0.5, Memory: 64 << 20}
	if h.Capabilities(client.BootDefault).Require(client.FeatureMemory) != nil {
		_, err := h.Create(t.Context(), spec)
		require.ErrorContains(t, err, "could not be enforced")
		return
	}
	id := h.Boot(spec)
	const hog = "head -c 200m /dev/zero | tail -c 200m | wc -c"
	require.Equal(t, "209715200\n", h.Sh(h.Boot(client.Spec{}), hog))
	require.NotEqual(t, "209715200\n", h.Sh(id, hog))
	require.Equal(t, "alive\n", h.Sh(id, "echo alive"))

	quota, err := os.ReadFile("/sys/fs/cgroup/cpu/terraform-provider-" + id + "/cpu.cfs_quota_us")
	if err != nil {
		quota, err = os.ReadFile("/sys/fs/cgroup/terraform-provider-" + id + "/cpu.max")
	}
	require.NoError(t, err)
	require.Equal(t, "50000", strings.Fields(string(quota))[0])
}
