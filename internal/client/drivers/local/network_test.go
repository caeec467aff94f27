//go:build linux

package local_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// online runs a test in namespaces of its own, beside a stand-in for the internet.
func online(t *testing.T, test func(h host)) {
	t.Parallel()
	if testenv.InNamespaces(t) {
		testenv.Internet(t)
		platform, config := testenv.Local(t)
		test(hostOf(t, platform, config))
	}
}

// connects tells whether a sandbox can open a TCP connection.
func (h host) connects(id, address string) bool {
	_, err := h.Try(id, client.Command{
		Argv: []string{"perl", "-MIO::Socket::INET", "-e", "IO::Socket::INET->new(PeerAddr => $ARGV[0], Timeout => 10) or exit 1", address},
	})
	return err == nil
}

func (h host) resolves(id, name string) bool {
	_, err := h.try(id, "getent hosts "+name)
	return err == nil
}

func (h host) requireOpenToTheHost(address string) {
	conn, err := net.DialTimeout("tcp", address, patience)
	require.NoError(h, err, "the target must be there, or its being closed proves nothing")
	require.NoError(h, conn.Close())
}

func TestOutboundByDefault(t *testing.T) {
	online(t, func(h host) {
		own, err := net.Listen("tcp4", ":8080")
		require.NoError(t, err)
		go func() { _ = http.Serve(own, http.HandlerFunc(testenv.ServePage)) }()
		id := h.Boot(driver.Spec{})
		require.Equal(t, "30000000\nhello",
			h.Sh(id, "curl -sS http://public.test/30000000 | wc -c; head -c 30000000 /dev/zero | curl -sST - http://other.test/up"))
		require.Equal(t, "ping", h.Sh(id,
			`perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(PeerAddr => "public.test:7", Proto => "udp"); $s->send("ping"); `+
				`$s->recv($a, 9); print $a'`))
		require.False(t, h.connects(id, "public.test:81"), "a closed port looks closed")
		require.False(t, h.resolves(id, "missing.test"))

		for _, address := range []string{
			testenv.HostAddress + ":8080",
			"127.0.0.1:8080", testenv.PrivateAddress + ":80", testenv.LinkLocalAddress + ":80", testenv.OverlapAddress + ":80",
		} {
			h.requireOpenToTheHost(address)
			assert.False(t, h.connects(id, address), address)
		}
		require.False(t, h.connects(id, "10.213.0.1:8080"), "the gateway does not lead to the host")
	})
}

func TestAllowedEgress(t *testing.T) {
	online(t, func(h host) {
		for _, c := range []struct{ allowed, open, closed, unknown string }{
			{"", "", testenv.PublicAddress, "public.test"},
			{"Public.test", "public.test", testenv.OtherAddress, "cdn.public.test other.test"},
			{"*.public.test", "cdn.public.test", "inward.public.test " + testenv.OtherAddress, "public.test"},
			{testenv.OtherAddress + " 192.168.0.0/16 10.0.0.0/8", testenv.OtherAddress + " " + testenv.PrivateAddress,
				testenv.PublicAddress + " " + testenv.OverlapAddress, "other.test"},
		} {
			id := h.Boot(driver.Spec{Network: driver.Network{AllowedEgress: append([]string{}, strings.Fields(c.allowed)...)}})
			for target := range strings.FieldsSeq(c.open) {
				assert.True(t, h.connects(id, target+":80"), "%q opens %s", c.allowed, target)
			}
			for target := range strings.FieldsSeq(c.closed) {
				h.requireOpenToTheHost(target + ":80")
				assert.False(t, h.connects(id, target+":80"), "%q closes %s", c.allowed, target)
			}
			for name := range strings.FieldsSeq(c.unknown) {
				h.requireOpenToTheHost(name + ":80")
				assert.False(t, h.resolves(id, name), "%q hides %s", c.allowed, name)
			}
		}
	})
}

func TestPrivateNetwork(t *testing.T) {
	online(t, func(h host) {
		private := driver.Spec{Network: driver.Network{Private: true}}
		serving := private
		serving.Services = []driver.Service{drivertest.EchoServer(5432)}
		server, err := h.Create(t.Context(), serving)
		require.NoError(t, err)
		address := server.PrivateAddress + ":5432"

		private.Network.AllowedEgress = []string{}
		member := h.Boot(private)
		require.Equal(t, "5000000", h.Sh(member,
			`perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new("`+address+`"); print $s "x" x 5000000; $s->shutdown(1); local $/; `+
				`print length <$s>'`))
		require.False(t, h.connects(h.Boot(driver.Spec{}), address), "a sandbox that has not joined")
		other := h.with(func(config *local.Config) { config.Environment = "other" })
		require.False(t, other.connects(other.Boot(private), address), "another environment")

		loner := h.Boot(driver.Spec{Services: serving.Services})
		require.True(t, h.connects(loner, "10.213.0.2:5432"))
		require.False(t, h.connects(member, "10.213.0.2:5432"), "a sandbox that has not joined cannot be reached either")
	})
}

func TestPublicPorts(t *testing.T) {
	online(t, func(h host) {
		lines := driver.Service{
			Name: "lines", ReadyCommand: "test -e /listening",
			Argv: []string{"perl", "-MIO::Socket::INET", "-e",
				`$s = IO::Socket::INET->new(LocalPort => 81, Listen => 5); open F, ">/listening"; $p = $s->accept; print $p $_ while <$p>; sleep`},
		}
		spec := driver.Spec{
			Lifetime: driver.Lifetime{OnExpiry: driver.ExpiryStop}, Services: []driver.Service{drivertest.EchoServer(80), lines},
			Network: driver.Network{Ports: []driver.Port{{Number: 80}, {Number: 81, HostPort: 18081, Subdomain: "pr-42"}}},
		}
		sandbox, err := h.Create(t.Context(), spec)
		require.NoError(t, err)
		require.Equal(t, "http://pr-42.localhost:18081", sandbox.URLs[81])
		address := strings.TrimPrefix(sandbox.URLs[80], "http://")
		_, err = net.Dial("tcp", strings.Replace(address, "127.0.0.1", testenv.HostAddress, 1))
		require.Error(t, err, "it is published on loopback only")

		// A connection that stays open and talks both ways, as a WebSocket does.
		stream, err := net.Dial("tcp", "127.0.0.1:18081")
		require.NoError(t, err)
		for turn, replies := 0, bufio.NewScanner(stream); turn < 50; turn++ {
			_, _ = io.WriteString(stream, strconv.Itoa(turn)+"\n")
			require.True(t, replies.Scan())
			require.Equal(t, strconv.Itoa(turn), replies.Text())
		}

		_, err = h.Create(t.Context(), spec)
		require.ErrorContains(t, err, "has port 18081 on the host's loopback")
		require.Len(t, h.IDs(), 1)

		h.Sh(sandbox.ID, "rm /up-80")
		require.NoError(t, h.Update(t.Context(), sandbox.ID, driver.Change{TTL: time.Hour, ExpiresAt: time.Now()}))
		h.awaitStatus(sandbox.ID, driver.StatusStopped)
		resumed := h.Resume(sandbox.ID, spec)
		require.Equal(t, sandbox.URLs, resumed.URLs)
		answer, err := drivertest.Echo(address, "again")
		require.NoError(t, err)
		require.Equal(t, "again", answer)
	})
}

func TestConnectCommand(t *testing.T) {
	h := newHost(t)
	sandbox, err := h.Create(t.Context(), driver.Spec{
		Workdir: "/app", Variables: driver.Variables{Plain: map[string]string{"WORD": "inside"}},
	})
	require.NoError(t, err)
	require.Equal(t, "inside\n", testenv.Sh(t, "echo 'echo $WORD' | "+sandbox.ConnectCommand))

	shell := exec.Command("sh", "-c", sandbox.ConnectCommand)
	terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 31, Cols: 99})
	require.NoError(t, err)
	_, _ = io.WriteString(terminal, "echo $WORD $PWD $(stty size) $(tty); exit 7\n")
	printed, _ := io.ReadAll(terminal)
	require.Contains(t, string(printed), "inside /app 31 99 /dev/pts/0")
	require.EqualError(t, shell.Wait(), "exit status 7")
}
