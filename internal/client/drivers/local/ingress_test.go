//go:build linux

package local_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func (h host) url(id string, port int) string {
	sandbox, err := h.Get(h.Context(), id)
	require.NoError(h, err)
	return sandbox.URLs[port]
}

func (h host) withIngress(listen, url string) host {
	return h.with(func(config *local.Config) { config.IngressListen, config.IngressURL = listen, url })
}

// echoServer answers with the request's head. It then echoes lines after an upgrade, and holds /stream open.
const echoServer = `$SIG{CHLD} = "IGNORE"; $s = IO::Socket::INET->new(LocalPort => 80, Listen => 50, ReuseAddr => 1) or die;
while ($c = $s->accept) { next if fork; $head = ""; while (<$c>) { last if /^\r$/; $head .= $_ }
  if ($head =~ /^Upgrade/m) { print $c "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"; print $c $_ while <$c> }
  else { sleep 1 if $head =~ /slow/; print $c "HTTP/1.0 200 OK\r\n\r\n$head"; sleep 600 if $head =~ /stream/ }
  exit } continue { close $c }`

func echoing(subdomain string) driver.Spec {
	return driver.Spec{
		Network: driver.Network{Ports: []driver.Port{{Number: 80, Subdomain: subdomain}}},
		Services: []driver.Service{
			{Name: "web", Argv: []string{"perl", "-MIO::Socket::INET", "-e", echoServer}, ReadyPort: 80, Restart: driver.RestartAlways},
		},
	}
}

// converse sends a request's head to an address, and returns the connection with a reader of it.
func converse(t *testing.T, address, head string) (net.Conn, *bufio.Reader, *http.Response) {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, strings.ReplaceAll(head+"\n\n", "\n", "\r\n"))
	require.NoError(t, err)
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, nil)
	require.NoError(t, err)
	return conn, reader, response
}

//nolint:bodyclose // converse closes the connections.
func TestTheIngressCarriesWhatBrowsersSend(t *testing.T) {
	listen := testenv.FreeAddress(t)
	h := newHost(t).withIngress(listen, "https://app-*.preview.test")
	id := h.Boot(echoing("pr-1"))
	require.Equal(t, "https://app-pr-1.preview.test\n", h.Sh(id, "echo $SANDBOX_URL_80"))

	_, _, response := converse(t, listen, "GET /a%2Fb?c=d;e HTTP/1.1\nHost: APP-pr-1.preview.test\nX-Forwarded-For: 192.0.2.1")
	head, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	for _, line := range []string{
		"GET /a%2Fb?c=d;e HTTP/1.1", "\nHost: APP-pr-1.preview.test", "X-Forwarded-For: 192.0.2.1, 127.0.0.1", "X-Forwarded-Proto: https",
		"X-Forwarded-Host: APP-pr-1.preview.test",
	} {
		require.Contains(t, string(head), line+"\r\n")
	}

	conn, reader, response := converse(t, listen, "GET / HTTP/1.1\nHost: app-pr-1.preview.test\nConnection: Upgrade\nUpgrade: websocket")
	require.Equal(t, http.StatusSwitchingProtocols, response.StatusCode)
	_, _ = io.WriteString(conn, "ping\n")
	line, _ := reader.ReadString('\n')
	require.Equal(t, "ping\n", line)

	_, _, response = converse(t, listen, "GET /stream HTTP/1.1\nHost: app-pr-1.preview.test")
	line, _ = bufio.NewReader(response.Body).ReadString('\n')
	require.Equal(t, "GET /stream HTTP/1.1\r\n", line, "it comes before the response has ended")

	_, _, response = converse(t, listen, "GET / HTTP/1.1\nHost: app-pr-2.preview.test")
	require.Equal(t, http.StatusNotFound, response.StatusCode)
}

func TestNoRequestFailsWhileAServiceRestarts(t *testing.T) {
	h := newHost(t).withIngress(testenv.FreeAddress(t), "")
	sandbox := h.Deploy(echoing(""))
	address := h.url(sandbox.ID, 80)
	quick, slow := testenv.Browse(address), testenv.Browse(address+"/slow")
	for round := range 3 {
		require.NoError(t, h.push(t.Context(), sandbox, strconv.Itoa(round)))
	}
	for _, stop := range []func() (int, []error){quick, slow} {
		served, failures := stop()
		require.Empty(t, failures)
		require.Positive(t, served)
	}
	h.Sh(sandbox.ID, "kill -9 -1; true")
	require.Contains(t, testenv.Fetch(t, address), "GET / ", "a request waits for the restart policy")
}

func TestSandboxesShareAPortAndKeepTheirOwnAddresses(t *testing.T) {
	t.Parallel()
	if !testenv.InNamespaces(t) {
		return
	}
	platform, config := testenv.Local(t)
	h := hostOf(t, platform, config)
	h.withIngress("127.0.0.1:8080", "").Boot(echoing("closed"))
	open := h.withIngress("0.0.0.0:8080", "").Boot(echoing("open"))
	status := func(address, name string) int {
		_, _, response := converse(t, address+":8080", "GET / HTTP/1.1\nHost: "+name+".localhost")
		defer response.Body.Close()
		return response.StatusCode
	}
	require.Equal(t, []int{200, 200, 200, 404},
		[]int{status("127.0.0.1", "open"), status("127.0.0.2", "open"), status("127.0.0.1", "closed"), status("127.0.0.2", "closed")})
	require.NoError(t, h.Delete(t.Context(), open))
	require.Equal(t, 200, status("127.0.0.1", "closed"))
	_, err := net.Dial("tcp", "127.0.0.2:8080")
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestEgressChangesInPlace(t *testing.T) {
	online(t, func(h host) {
		sandbox := h.Deploy(driver.Spec{})
		reaches := func(allowed ...string) bool {
			_, err := h.Change(h.Context(), sandbox, client.PartSettings, func(spec *driver.Spec) { spec.Network.AllowedEgress = allowed })
			require.NoError(h, err)
			_, err = h.try(sandbox.ID, "curl -sS http://public.test/1")
			return err == nil
		}
		require.Equal(h, []bool{true, false, true, false},
			[]bool{reaches(), reaches("other.test"), reaches("public.test"), reaches([]string{}...)})
	})
}
