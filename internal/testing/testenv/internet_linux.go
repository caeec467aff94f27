package testenv

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// The addresses of the stand-in for the internet. They exist only in the test's own namespaces.
const (
	HostAddress      = "203.0.113.1"
	PublicAddress    = "203.0.113.10"
	OtherAddress     = "203.0.113.11"
	PrivateAddress   = "192.168.77.10"
	LinkLocalAddress = "169.254.77.10"
	// OverlapAddress lies in the sandboxes' own range.
	OverlapAddress = "10.213.0.77"
)

var records = map[string]string{
	"public.test.": PublicAddress, "cdn.public.test.": PublicAddress, "other.test.": OtherAddress, "inward.public.test.": PrivateAddress,
}

// Internet makes a second network namespace, joined only to the caller's, that serves HTTP on
// port 80, a UDP echo on port 7 and DNS on each address above. The caller must be in namespaces
// of its own, as InNamespaces gives. GET /N answers with N bytes, and anything else with "hello".
func Internet(t testing.TB) {
	t.Helper()
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	require.NoError(t, err)
	require.Empty(t, routes, "the test must run in a network namespace of its own")
	settings := filepath.Join(t.TempDir(), "resolv.conf")
	require.NoError(t, os.WriteFile(settings, []byte("nameserver "+PrivateAddress+"\n"), 0o644))
	Sh(t, "mount --bind "+settings+" /etc/resolv.conf")

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	near, err := netns.Get()
	require.NoError(t, err)
	far, err := netns.New()
	require.NoError(t, err)
	require.NoError(t, netlink.LinkAdd(&netlink.Veth{
		LinkAttrs: netlink.LinkAttrs{Name: "internet"}, PeerName: "uplink", PeerNamespace: netlink.NsFd(near),
	}))
	bringUp(t, "internet", PublicAddress, OtherAddress, PrivateAddress, LinkLocalAddress, OverlapAddress)
	web, webErr := net.Listen("tcp4", ":80")
	echo, echoErr := net.ListenPacket("udp4", PublicAddress+":7")
	names, namesErr := net.ListenPacket("udp4", PrivateAddress+":53")
	require.NoError(t, errors.Join(webErr, echoErr, namesErr, netns.Set(near)))
	bringUp(t, "uplink", HostAddress)
	t.Cleanup(func() { _ = errors.Join(web.Close(), echo.Close(), names.Close(), far.Close(), near.Close()) })

	go func() { _ = http.Serve(web, http.HandlerFunc(ServePage)) }()
	go func() { _ = dns.ActivateAndServe(nil, names, dns.HandlerFunc(serveName)) }()
	go func() {
		datagram := make([]byte, 2048)
		for size, from, err := echo.ReadFrom(datagram); err == nil; size, from, err = echo.ReadFrom(datagram) {
			_, _ = echo.WriteTo(datagram[:size], from)
		}
	}()
}

func bringUp(t testing.TB, name string, addresses ...string) {
	link, err := netlink.LinkByName(name)
	require.NoError(t, err)
	for _, address := range addresses {
		require.NoError(t, netlink.AddrAdd(link, &netlink.Addr{IPNet: netlink.NewIPNet(net.ParseIP(address))}))
	}
	require.NoError(t, netlink.LinkSetUp(link))
	require.NoError(t, netlink.RouteAdd(&netlink.Route{
		LinkIndex: link.Attrs().Index, Scope: netlink.SCOPE_LINK, Dst: &net.IPNet{IP: net.IPv4zero, Mask: net.CIDRMask(0, 32)},
	}))
}

// ServePage is the stand-in's web server.
func ServePage(w http.ResponseWriter, request *http.Request) {
	_, _ = io.Copy(io.Discard, request.Body)
	size, err := strconv.Atoi(request.URL.Path[1:])
	if err != nil {
		fmt.Fprint(w, "hello")
	}
	for block := make([]byte, 1<<20); size > 0; size -= len(block) {
		_, _ = w.Write(block[:min(size, len(block))])
	}
}

func serveName(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetRcode(query, dns.RcodeNameError)
	if address, found := records[query.Question[0].Name]; found {
		reply.Rcode = dns.RcodeSuccess
		reply.Answer = []dns.RR{&dns.A{
			Hdr: dns.RR_Header{Name: query.Question[0].Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(address),
		}}
	}
	_ = w.WriteMsg(reply)
}
