//go:build linux

package local_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func (h host) awaitNoSupervisor() {
	require.Eventually(h, func() bool { return len(testenv.Supervisors(h.config.Directory)) == 0 }, patience, tick)
}

func (h host) requireNothingLeft() { testenv.RequireNothingLeft(h, h.config.Directory) }

func (h host) expireNow(id string) {
	require.NoError(h, h.Update(h.Context(), id, driver.Change{TTL: time.Hour, ExpiresAt: time.Now()}))
}

func (h host) awaitOutput(id, command, want string) {
	h.Helper()
	require.EventuallyWithT(h, func(t *assert.CollectT) {
		printed, _ := h.try(id, command)
		assert.Equal(t, want, printed)
	}, patience, tick)
}

var counter = driver.Service{
	Name: "counter", Argv: process.Shell(`echo "$WORD" >> /starts; exec sleep 600`), ReadyCommand: "test -e /starts",
}

func TestTTLDeletesWithNobodyWatching(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{Lifetime: driver.Lifetime{TTL: time.Second}})
	h.requireNothingLeft()
	require.Empty(t, h.Status(id))
	cgroups, _ := filepath.Glob("/sys/fs/cgroup/*/*" + id)
	require.Empty(t, cgroups)
}

func TestTTLChangesInPlace(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{Lifetime: driver.Lifetime{TTL: driver.Forever}})
	require.NoError(t, h.Update(t.Context(), id, driver.Change{TTL: time.Second, ExpiresAt: time.Now().Add(200 * time.Millisecond)}))
	h.awaitStatus(id, "")
}

func TestStopKeepsFilesAndResumeBringsServicesBack(t *testing.T) {
	h := newHost(t)
	spec := driver.Spec{
		Lifetime: driver.Lifetime{TTL: time.Hour, OnExpiry: driver.ExpiryStop}, Services: []driver.Service{counter},
		Variables: driver.Variables{Secret: map[string]string{"WORD": "first"}},
	}
	id := h.Boot(spec)
	h.expireNow(id)
	h.awaitStatus(id, driver.StatusStopped)
	h.awaitNoSupervisor() // A stopped sandbox needs no process.

	spec.Variables.Secret["WORD"], spec.Services[0].ReadyCommand = "second", "grep -q second /starts"
	resumed := h.Resume(id, spec)
	require.WithinDuration(t, time.Now().Add(time.Hour), resumed.ExpiresAt, time.Minute)
	require.Equal(t, "FIRST\nSECOND\n", h.Sh(id, "tr a-z A-Z < /starts"))
}

func TestIdleTimeoutWaitsForCommandsAndNotForServicesOrRefreshes(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{Lifetime: driver.Lifetime{IdleTimeout: 2 * time.Second}, Services: []driver.Service{counter}})
	require.Equal(t, "done\n", h.Sh(id, "sleep 3; echo done"))
	require.Eventually(t, func() bool {
		_, err := h.Refresh(t.Context(), id, client.Expectation{Services: []string{"counter"}})
		return err != nil
	}, patience, tick)
	h.requireNothingLeft()
}

func TestARestartStartsServicesInOrderWithTheirSecrets(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{
		Lifetime: driver.Lifetime{OnExpiry: driver.ExpiryRestart}, Variables: driver.Variables{Secret: map[string]string{"WORD": "secret"}},
		Services: []driver.Service{
			{Name: "db", Argv: process.Shell("sleep 0.5; touch /dev/shm/up; sleep 600"), ReadyCommand: "test -e /dev/shm/up"},
			{Name: "web", Argv: process.Shell("test -e /dev/shm/up && echo $WORD ${#WORD} >> /starts && sleep 600")},
		},
	})
	for _, want := range []string{"*** 6\n*** 6\n", "*** 6\n*** 6\n*** 6\n"} {
		h.expireNow(id)
		h.with(func(*local.Config) {}).awaitOutput(id, "cat /starts", want)
	}
}

func TestIdleTimeoutCountsTrafficAndStopsWhatIsMeantToLast(t *testing.T) {
	h := newHost(t)
	lifetime, echo := driver.Lifetime{IdleTimeout: 3 * time.Second, OnExpiry: driver.ExpiryStop}, []driver.Service{drivertest.EchoServer(80)}
	web, err := h.Create(t.Context(), driver.Spec{
		Lifetime: lifetime, Services: echo, Network: driver.Network{Ports: []driver.Port{{Number: 80}}},
	})
	require.NoError(t, err)
	db, err := h.Create(t.Context(), driver.Spec{Lifetime: lifetime, Services: echo, Network: driver.Network{Private: true}})
	require.NoError(t, err)
	peer := h.Boot(driver.Spec{Network: driver.Network{Private: true}})
	for end := time.Now().Add(2 * lifetime.IdleTimeout); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		_, err := drivertest.Echo(strings.TrimPrefix(web.URLs[80], "http://"), "hello")
		require.NoError(t, err)
		require.True(t, h.connects(peer, db.PrivateAddress+":80"))
	}
	h.awaitStatus(web.ID, driver.StatusStopped)
	h.awaitStatus(db.ID, driver.StatusStopped)
}
