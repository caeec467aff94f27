//go:build linux

package local_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
)

// supervisorPID gives 0 if none runs.
func (h host) supervisorPID() int {
	commandLines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commandLines {
		if text, _ := os.ReadFile(path); strings.HasSuffix(string(text), "\x00supervisor\x00"+h.config.Directory+"\x00") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			return pid
		}
	}
	return 0
}

func (h host) signalSupervisor(signal syscall.Signal) {
	pid := h.supervisorPID()
	require.NotZero(h, pid)
	require.NoError(h, syscall.Kill(pid, signal))
	require.Eventually(h, func() bool { return h.supervisorPID() != pid }, patience, tick)
}

func (h host) requireNothingLeft() {
	h.Helper()
	require.Eventually(h, func() bool { return h.supervisorPID() == 0 }, patience, tick, "the supervisor leaves")
	require.Empty(h, h.entries("sandboxes"))
	require.Empty(h, h.entries("trash"))
	for _, layer := range h.entries("layers") {
		require.NotEqual(h, "c", layer[:1], "a captured layer is left")
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	require.NoError(h, err)
	require.NotContains(h, string(mounts), h.config.Directory+"/")
}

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
	require.Eventually(t, func() bool { return h.supervisorPID() == 0 }, patience, tick, "a stopped sandbox needs no process")

	spec.Variables.Secret["WORD"], spec.Services[0].ReadyCommand = "second", "grep -q second /starts"
	resumed, err := h.Revive(t.Context(), id, spec)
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

	_, err := h.Revive(t.Context(), id, client.Spec{})
	require.NoError(t, err)
	restored := h.Boot(restore)
	require.Equal(t, "kept\nkept\n", h.Sh(id, "cat /file")+h.Sh(restored, "cat /file"))
	require.NoError(t, h.DeleteCheckpoint(t.Context(), restore.Boot.Checkpoint))
	require.NoError(t, h.Delete(t.Context(), id))
	require.NoError(t, h.Delete(t.Context(), restored))
	h.requireNothingLeft()
}

// reboot makes the store's records date from an earlier boot of the host.
func (h host) reboot(signal syscall.Signal) {
	h.signalSupervisor(signal)
	records, _ := filepath.Glob(filepath.Join(h.config.Directory, "sandboxes", "*", "record.json"))
	for _, path := range records {
		record, err := os.ReadFile(path)
		require.NoError(h, err)
		record = regexp.MustCompile(`("unsynced_in_boot":")[^"]+`).ReplaceAll(record, []byte("${1}earlier"))
		require.NoError(h, os.WriteFile(path, record, 0o600))
	}
}

func TestReboots(t *testing.T) {
	h := newHost(t)
	id := h.Boot(client.Spec{Setup: []string{"echo kept > /file"}})
	restore := h.capture(id, "before")

	h.reboot(syscall.SIGTERM)
	h.awaitStatus(id, client.StatusStopped)
	_, err := h.Revive(t.Context(), id, client.Spec{})
	require.NoError(t, err)
	require.Equal(t, "kept\n", h.Sh(id, "cat /file"), "a clean shutdown keeps a sandbox's files")

	h.reboot(syscall.SIGKILL)
	h.awaitStatus(id, client.StatusFailed)
	require.Equal(t, "kept\n", h.Sh(h.Boot(restore), "cat /file"), "a checkpoint outlasts even a crash")
}
