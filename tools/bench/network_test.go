//go:build bench && linux

package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/network"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// get dials loopback itself, since not every resolver knows "*.localhost".
func get(b *testing.B, address, path string) int64 {
	parsed, err := url.Parse(address)
	require.NoError(b, err)
	response, err := http.Get("http://127.0.0.1:" + parsed.Port() + path)
	require.NoError(b, err)
	defer response.Body.Close()
	require.Equal(b, http.StatusOK, response.StatusCode)
	size, err := io.Copy(io.Discard, response.Body)
	require.NoError(b, err)
	return size
}

// BenchmarkWeb comes last, since it gives the namespace a route to its stand-in for the internet.
func BenchmarkWeb(b *testing.B) {
	const size = 1_000_000_000
	testenv.Internet(b)
	ours := sandboxes{b, testenv.NewBackend(b, "local").Client}
	rate := func(work string, move func()) {
		took := medianOf(3, func() time.Duration { return timed(move) })
		row(work, fmt.Sprintf("%.0f MB/s", size/1e6/took.Seconds()), "100 MB/s")
	}
	row("Networking's part of a create", show(medianOf(15, func() time.Duration {
		holder := exec.Command("sleep", "60")
		holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		require.NoError(b, holder.Start())
		defer func() { _, _ = holder.Process.Kill(), holder.Wait() }()
		settle()
		return timed(func() {
			attachment, err := new(network.Switch).Attach(network.Config{}, func(address netip.Addr) (network.Link, error) {
				return network.OpenVeth(holder.Process.Pid, address)
			})
			require.NoError(b, err)
			attachment.Close()
		})
	})), "at most 20 ms")
	server, err := ours.Create(b.Context(), driver.Spec{
		Workdir: "/srv", Setup: []string{fmt.Sprintf("truncate -s %d big", size)}, Network: driver.Network{Ports: []driver.Port{{Number: 8080}}},
		Services: []driver.Service{{Name: "web", Argv: []string{"python3", "-m", "http.server", "8080"},
			ReadyCommand: "curl -fs localhost:8080"}},
	})
	require.NoError(b, err)
	rate("Outbound, down", func() { ours.run(server.ID, "curl", "-fso", "/dev/null", fmt.Sprintf("http://public.test/%d", size)) })
	rate("Outbound, up", func() { ours.run(server.ID, "curl", "-fsT", "big", "http://public.test/up") })
	rate("Published port", func() { require.EqualValues(b, size, get(b, server.URLs[8080], "/big")) })
}
