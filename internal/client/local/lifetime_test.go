//go:build linux

package local_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local"
	"terraform-provider-sandbox/internal/testenv"
)

func (h host) signalSupervisor(signal syscall.Signal) {
	pids := testenv.Supervisors(h.config.Directory)
	require.Len(h, pids, 1)
	require.NoError(h, syscall.Kill(pids[0], signal))
	h.awaitNoSupervisor()
}

func (h host) awaitNoSupervisor() {
	require.Eventually(h, func() bool { return len(testenv.Supervisors(h.config.Directory)) == 0 }, patience, tick)
}

func (h host) requireNothingLeft() { testenv.RequireNothingLeft(h, h.config.Directory) }

var counter = client.Service{Name: "counter", Argv: client.Shell(`echo "$WORD" >> /starts; exec sleep 600`), ReadyCommand: "test -e /starts"}

func TestTTLDeletesWithNobodyWatching(t *testing.T) {
	h := newHost(t)
	id := h.Boot(client.Spec{Lifetime: client.Lifetime{TTL: time.Second}})
	h.requireNothingLeft()
	require.Empty(t, h.Status(id))
	cgroups, _ := filepath.Glob("/sys/fs/cgroup/*/*" + id)
	require.Empty(t, cgroups)
}

func TestTTLChangesInPlace(t *testing.T) {
	h := newHost(t)
	id := h.Boot(client.Spec{Lifetime: client.Lifetime{TTL: client.Forever}})
	require.NoError(t, h.Update(t.Context(), id, client.Change{TTL: time.Second, ExpiresAt: time.Now().Add(200 * time.Millisecond)}))
	h.awaitStatus(id, "")
}

func TestStopKeepsFilesAndResumeBringsServicesBack(t *testing.T) {
	h := newHost(t)
	spec := client.Spec{
		Lifetime: client.Lifetime{TTL: time.Hour, OnExpiry: client.ExpiryStop}, Services: []client.Service{counter},
		Variables: client.Variables{Secret: map[string]string{"WORD": "first"}},
	}
	id := h.Boot(spec)
	require.NoError(t, h.Update(t.Context(), id, client.Change{TTL: time.Hour, ExpiresAt: time.Now()}))
	h.awaitStatus(id, client.StatusStopped)
	h.awaitNoSupervisor() // A stopped sandbox needs no process.

	spec.Variables.Secret["WORD"], spec.Services[0].ReadyCommand = "second", "grep -q second /starts"
	resumed, err := h.Resume(t.Context(), id, spec)
	require.NoError(t, err)
	require.WithinDuration(t, time.Now().Add(time.Hour), resumed.ExpiresAt, time.Minute)
	require.Equal(t, "first\nsecond\n", h.Sh(id, "cat /starts"))
}

func TestRestartStartsServicesWithTheirSecrets(t *testing.T) {
	h := newHost(t)
	id := h.Boot(client.Spec{
		Lifetime: client.Lifetime{TTL: time.Hour, OnExpiry: client.ExpiryRestart}, Services: []client.Service{counter},
		Variables: client.Variables{Secret: map[string]string{"WORD": "secret"}},
	})
	require.NoError(t, h.Update(t.Context(), id, client.Change{TTL: time.Hour, ExpiresAt: time.Now()}))
	require.Eventually(t, func() bool {
		starts, _ := h.try(id, "cat /starts")
		return starts == "secret\nsecret\n"
	}, patience, tick)
}

func TestIdleTimeoutWaitsForCommandsAndNotForServicesOrRefreshes(t *testing.T) {
	h := newHost(t)
	id := h.Boot(client.Spec{Lifetime: client.Lifetime{IdleTimeout: 2 * time.Second}, Services: []client.Service{counter}})
	require.Equal(t, "done\n", h.Sh(id, "sleep 3; echo done"))
	require.Eventually(t, func() bool {
		_, err := h.Refresh(t.Context(), id, client.Expectation{Services: []string{"counter"}})
		return err != nil
	}, patience, tick)
	h.requireNothingLeft()
}

func TestAKilledSupervisorLeavesSandboxesStoppedAndCheckpointsWhole(t *testing.T) {
	h := newHost(t)
	id := h.Boot(client.Spec{Setup: []string{"echo kept > /file"}})
	restore := h.capture(id, "before")
	h.signalSupervisor(syscall.SIGKILL)
	h.awaitStatus(id, client.StatusStopped)

	_, err := h.Resume(t.Context(), id, client.Spec{})
	require.NoError(t, err)
	restored := h.Boot(restore)
	require.Equal(t, "kept\nkept\n", h.Sh(id, "cat /file")+h.Sh(restored, "cat /file"))
	require.NoError(t, h.DeleteCheckpoint(t.Context(), restore.Boot.Checkpoint))
	require.NoError(t, h.Delete(t.Context(), id))
	require.NoError(t, h.Delete(t.Context(), restored))
	h.requireNothingLeft()
}

func (h host) reboot(signal syscall.Signal) {
	h.signalSupervisor(signal)
	testenv.Reboot(h, h.config.Directory)
}

func TestReboots(t *testing.T) {
	h := newHost(t)
	id := h.Boot(client.Spec{Setup: []string{"echo kept > /file"}})
	restore := h.capture(id, "before")

	h.reboot(syscall.SIGTERM)
	h.awaitStatus(id, client.StatusStopped)
	_, err := h.Resume(t.Context(), id, client.Spec{})
	require.NoError(t, err)
	require.Equal(t, "kept\n", h.Sh(id, "cat /file"), "a clean shutdown keeps a sandbox's files")

	h.reboot(syscall.SIGKILL)
	h.awaitStatus(id, client.StatusFailed)
	require.Equal(t, "kept\n", h.Sh(h.Boot(restore), "cat /file"), "a checkpoint outlasts even a crash")
}

func TestANewerProviderMeetsLiveSandboxes(t *testing.T) {
	older := newHost(t)
	id := older.Boot(client.Spec{Services: []client.Service{counter}, Variables: client.Variables{Plain: map[string]string{"WORD": "once"}}})
	program, err := os.ReadFile(older.config.Executable)
	require.NoError(t, err)
	program = append(program, "newer"...)
	newer := older.with(func(config *local.Config) { config.Executable = filepath.Join(t.TempDir(), "newer") })
	require.NoError(t, os.WriteFile(newer.config.Executable, program, 0o755))

	copied := newer.Boot(newer.capture(id, "across"))
	require.Equal(t, "once\nonce\n", newer.Sh(id, "cat /starts")+newer.Sh(copied, "cat /starts"), "the older supervisor serves, and restarts nothing")
	require.NoError(t, errors.Join(newer.Delete(t.Context(), id), newer.Delete(t.Context(), copied)))
	newer.awaitNoSupervisor()
	newer.Boot(client.Spec{Boot: client.Boot{Kind: client.BootCheckpoint, Checkpoint: client.CheckpointRef{Name: "across"}}})
	installed, err := os.Stat(filepath.Join(newer.config.Directory, "bin", "terraform-provider-sandbox"))
	require.NoError(t, err)
	require.EqualValues(t, len(program), installed.Size(), "the next supervisor is the newer one")
}
