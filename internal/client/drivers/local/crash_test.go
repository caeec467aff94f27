//go:build linux

package local_test

import (
	"context"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/testenv"
)

var (
	forever = driver.Lifetime{TTL: driver.Forever}
	stops   = driver.Lifetime{OnExpiry: driver.ExpiryStop}
)

func (h host) signalSupervisor(signals ...syscall.Signal) {
	pids := testenv.Supervisors(h.config.Directory)
	require.Len(h, pids, 1)
	for _, signal := range signals {
		_ = syscall.Kill(pids[0], signal)
	}
	h.awaitNoSupervisor()
}

func (h host) reboot(signals ...syscall.Signal) {
	h.signalSupervisor(signals...)
	testenv.Reboot(h, h.config.Directory)
}

// saver appends its name to /saved some time after TERM. Its shell dies at once, as one in front of a server does.
func saver(name, delay string) driver.Service {
	script := fmt.Sprintf(`sh -c 'trap "sleep %s; echo %s >> /saved; exit" TERM; touch /dev/shm/%[2]s; sleep 600 & wait'; true`, delay, name)
	return driver.Service{Name: name, Argv: process.Shell(script), ReadyCommand: "test -e /dev/shm/" + name}
}

func TestEachKindOfStopEndsServicesInReverseOrder(t *testing.T) {
	h := newHost(t)
	spec := driver.Spec{Lifetime: stops, Services: []driver.Service{saver("db", "0"), saver("web", "0.3")}}
	id := h.Boot(spec)
	h.expireNow(id)
	h.awaitStatus(id, driver.StatusStopped)
	h.Resume(id, spec)
	h.reboot(syscall.SIGTERM, syscall.SIGHUP) // As systemd ends a login.
	h.Resume(id, spec)
	require.Equal(t, "web\ndb\nweb\ndb\n", h.Sh(id, "cat /saved"))

	spec.Lifetime.OnExpiry = driver.ExpiryRestart
	id = h.Boot(spec)
	h.expireNow(id)
	h.awaitOutput(id, "cat /saved", "web\ndb\n")
}

func TestACommandThatAStopEndsNeverSucceeds(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{Lifetime: stops})
	ended := make(chan error)
	go func() {
		_, err := h.try(id, "trap 'exit 0' TERM; touch /begun; sleep 600 & wait")
		ended <- err
	}()
	h.awaitOutput(id, "ls /begun", "/begun\n")
	h.expireNow(id)
	require.ErrorIs(t, <-ended, driver.ErrOutcomeUnknown)
}

func TestAKilledSupervisorLeavesSandboxesStoppedAndCheckpointsWhole(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{Setup: []string{"echo kept > /file"}})
	restore := h.capture(id, "before")
	h.signalSupervisor(syscall.SIGKILL)
	h.awaitStatus(id, driver.StatusStopped)

	h.Resume(id, driver.Spec{})
	restored := h.Boot(restore)
	require.Equal(t, "kept\nkept\n", h.Sh(id, "cat /file")+h.Sh(restored, "cat /file"))
	require.NoError(t, h.DeleteCheckpoint(t.Context(), restore.Boot.Checkpoint))
	require.NoError(t, h.Delete(t.Context(), id))
	require.NoError(t, h.Delete(t.Context(), restored))
	h.requireNothingLeft()
}

func TestOnlyASandboxWhoseCreateMayBeLostIsReplacedAfterACrash(t *testing.T) {
	h := newHost(t)
	settled := h.Boot(driver.Spec{})
	require.Eventually(t, func() bool {
		record, _ := store.Store(h.config.Directory).Sandbox(settled)
		return record.UnsyncedInBoot == ""
	}, patience, tick)
	lasting, stopping, extended := h.Boot(driver.Spec{Lifetime: forever}), h.Boot(driver.Spec{Lifetime: stops}), h.Boot(driver.Spec{})
	require.NoError(t, h.Update(t.Context(), extended, driver.Change{TTL: driver.Forever}))
	unfinished, err := h.platform.Create(t.Context(), driver.Spec{Lifetime: driver.Lifetime{TTL: time.Hour, OnExpiry: driver.ExpiryDelete}})
	require.NoError(t, err)
	unknown, err := h.platform.Create(t.Context(), driver.Spec{Lifetime: forever})
	require.NoError(t, err)

	h.reboot(syscall.SIGKILL)
	for _, id := range []string{settled, lasting, stopping, extended} {
		h.awaitStatus(id, driver.StatusStopped)
	}
	h.awaitStatus(unfinished.ID, driver.StatusFailed)
	h.Resume(lasting, driver.Spec{Lifetime: forever})
	require.Empty(t, h.Status(unknown.ID), "nobody confirmed it, and no deadline would end it")
}

// The copy of a loop device's file has only what the file system has sent to its disk.
func TestAPowerCutLosesNothingThatWasSynced(t *testing.T) {
	t.Parallel()
	testenv.RequireRoot(t, "to mount a loop device")
	if !testenv.InNamespaces(t) {
		return
	}
	dir := t.TempDir()
	mounted := func(name string) host {
		testenv.Sh(t, fmt.Sprintf("cd %s && mkdir %s && mount -o loop,commit=600 %[2]s.img %[2]s", dir, name))
		t.Cleanup(func() { testenv.Sh(t, "umount -l "+filepath.Join(dir, name)) })
		platform, config := testenv.LocalIn(t, filepath.Join(dir, name, "store"))
		return hostOf(t, platform, config)
	}
	testenv.Sh(t, "cd "+dir+" && truncate -s 400M before.img && mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 before.img")
	before := mounted("before")
	source := before.Boot(driver.Spec{Setup: []string{"echo source > /source"}})
	fork := driver.Boot{Kind: driver.BootFork, ForkOf: source}
	spec := driver.Spec{
		Lifetime: forever, Boot: fork, Setup: []string{"echo setup > /setup"},
		Mounts: before.mountNew("/data"), Files: []driver.File{{Path: "/code", Content: "one\n"}},
	}
	sandbox := before.Deploy(spec)
	id := sandbox.ID
	require.NoError(t, before.push(t.Context(), sandbox, "two\n"))
	// The cut comes in the middle of the next redeploy, whose file has reached the disk.
	pushing, interrupt := context.WithCancel(t.Context())
	pushed := make(chan error)
	go func() {
		pushed <- before.push(pushing, sandbox, "three\n", "sync /code /; touch /dev/shm/begun; sleep 600")
	}()
	before.awaitOutput(id, "ls /dev/shm/begun", "/dev/shm/begun\n")
	before.Sh(id, "echo row > /synced && echo volume > /data/synced && sync /synced / /data/synced /data && echo row > /unsynced")
	testenv.Sh(t, "cd "+dir+" && cp --sparse=always before.img after.img")
	interrupt()
	require.Error(t, <-pushed)

	after := mounted("after")
	testenv.Reboot(t, after.config.Directory)
	require.Equal(t, driver.StatusStopped, after.Status(id))
	_, err := after.Change(t.Context(), sandbox, 0, func(*driver.Spec) {})
	require.NoError(t, err)
	require.Equal(t, "source\nsetup\nrow\nvolume\ntwo\n",
		after.Sh(id, "cat /source /setup /synced /data/synced /code; cat /unsynced 2>/dev/null || true"))
}

func TestACommandsSecretIsStillMaskedAfterAStop(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{Lifetime: stops})
	h.Run(id, client.Command{Argv: process.Shell("echo $A > /saved"), Variables: driver.Variables{Secret: map[string]string{"A": "hunter2"}}})
	h.expireNow(id)
	h.awaitStatus(id, driver.StatusStopped)
	later := h.with(func(*local.Config) {})
	later.Resume(id, driver.Spec{Lifetime: stops})
	require.Equal(t, "***\n", later.Sh(id, "cat /saved"))
}
