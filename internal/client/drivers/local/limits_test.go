//go:build linux

package local_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/files"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// limited boots a sandbox with limits, or returns "" once it has seen this host refuse them.
func (h host) limited(spec driver.Spec) string {
	if len(h.Check(spec)) == 0 {
		return h.Boot(spec)
	}
	_, err := h.Create(h.Context(), spec)
	require.ErrorContains(h, err, "could not be enforced")
	return ""
}

func TestLimitsAreEnforcedOnTheWorkloadWhateverItsShape(t *testing.T) {
	h := newHost(t)
	id := h.limited(driver.Spec{CPU: 0.5, Memory: 32 << 20})
	if id == "" {
		return
	}
	const large = "head -c 200m /dev/zero | tail -c 200m | wc -c"
	require.Equal(t, "209715200\n", h.Sh(h.Boot(driver.Spec{}), large))
	for shape, hog := range map[string]string{
		"one large process": "test $(" + large + ") = 209715200",
		"many small ones": `for n in $(seq 1 60); do perl -e '$a = "x" x 500_000; sleep 2' & all="$all $!"; done; for p in $all; ` +
			`do wait $p || exit; done`,
		"shared memory": "head -c 200m /dev/zero > /dev/shm/fill",
		"devices":       "head -c 200m /dev/zero > /dev/fill",
	} {
		_, err := h.try(id, hog)
		require.ErrorAs(t, err, new(*process.ExitError), shape)
		h.awaitOutput(id, "echo alive", "alive\n")
	}
}

func TestTheAgentKeepsNoMoreOutputThanItsMemoryAllows(t *testing.T) {
	h := newHost(t)
	id := cmp.Or(h.limited(driver.Spec{Memory: 64 << 20}), h.Boot(driver.Spec{}))
	var sessions []string
	for index := range 100 {
		command := client.Command{Argv: process.Shell(fmt.Sprint("head -c 1m /dev/zero; exit ", index)), Detach: true}
		sessions = append(sessions, h.Run(id, command).Session)
		h.Sh(id, "head -c 1m /dev/zero")
	}
	for index, session := range sessions {
		followed := h.Run(id, client.Command{Session: session, AllowedExitCodes: []int{index}})
		require.True(t, followed.Truncated || len(followed.Stdout) == 1<<20, "output that was dropped is reported")
	}
}

func (h host) supervisorMemory() (kilobytes int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", testenv.Supervisors(h.config.Directory)[0]))
	require.NoError(h, err)
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(rest, &kilobytes)
	require.NoError(h, err)
	return kilobytes
}

func TestDownloadsThatNobodyReadsCostTheSupervisorLittle(t *testing.T) {
	online(t, func(h host) {
		id := h.Boot(driver.Spec{Services: []driver.Service{{Name: "slow", ReadyCommand: "test -e /opened", Argv: []string{
			"perl", "-MIO::Socket::INET", "-e", `for (1..1500) { my $s = IO::Socket::INET->new("` + testenv.PublicAddress + `:80") or die;
			$s->sockopt(SO_RCVBUF, 4096); print $s "GET /2000000 HTTP/1.0\r\n\r\n"; push @all, $s } sleep 2; open F, ">/opened"; sleep`,
		}}}})
		require.Less(t, h.supervisorMemory(), 256<<10, "it was 1.7 GB with no bound on buffers")
		require.Equal(t, "3000000\n", h.Sh(id, "curl -sS http://public.test/3000000 | wc -c"))
	})
}

func TestWhatWorksUnderDockersDefaults(t *testing.T) {
	online(t, func(h host) {
		id := h.Boot(driver.Spec{})
		h.Sh(id, "chroot / true && ping -c 1 127.0.0.1 && ping -c 1 10.213.0.1")
		_, err := h.try(id, "ping -c 1 -W 1 "+testenv.PrivateAddress)
		require.Error(t, err, "a ping keeps to the egress policy")
		h.Sh(id, "ping -c 1 public.test")
		if h.hasIDRange(id) {
			h.Sh(id, `su nobody -s /bin/sh -c 'ping -c 1 127.0.0.1 && perl -MIO::Socket::INET -e "IO::Socket::INET->new(LocalPort => 80, `+
				`Listen => 1) or die"'`)
		}
	})
}

func TestATimeoutStopsADaemonOfAnotherUser(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{})
	daemon := "setsid sleep 7005 &"
	if h.hasIDRange(id) {
		daemon = "su - nobody -s /bin/sh -c '" + daemon + "';"
	}
	_, err := h.Try(id, client.Command{Argv: process.Shell(daemon + " sleep 600"), Timeout: time.Second})
	require.ErrorAs(t, err, new(*process.TimeoutError))
	require.Equal(t, "0\n", h.Sh(id, "cat /proc/[0-9]*/comm | grep -c sleep || true"))
}

func TestARunAsAnotherUserIsRefused(t *testing.T) {
	h := newHost(t)
	theirs := "/usr"
	if os.Geteuid() == 0 {
		theirs = t.TempDir()
		require.NoError(t, os.Chown(theirs, 61000, 61000))
	}
	other := h.with(func(config *local.Config) { config.Directory = theirs })
	_, err := other.Scope(t.Context())
	require.ErrorContains(t, err, "a store has one user")
	_, err = other.Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "a store has one user")
	require.NoFileExists(t, filepath.Join(theirs, files.StoreMarker))
}
