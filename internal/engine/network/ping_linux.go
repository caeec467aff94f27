package network

import (
	"bytes"
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/icmp"
	"gvisor.dev/gvisor/pkg/tcpip/header"
)

const pingTimeout = 5 * time.Second

// ping answers an echo request once its target has answered the host.
func (g *gateway) ping(packet header.IPv4) {
	request := header.ICMPv4(packet.Payload())
	target := netip.AddrFrom4(packet.DestinationAddress().As4())
	if len(request) < header.ICMPv4MinimumSize || request.Type() != header.ICMPv4Echo || packet.More() || packet.FragmentOffset() != 0 {
		return
	}
	// Each ping holds its packet twice while it waits, so a large one counts as several flows.
	weight := int64(1 + len(packet)/smallWindow)
	if target != Gateway && !g.policy.Allows(target) || !g.flows.TryAcquire(weight) {
		return
	}
	packet = bytes.Clone(packet)
	go func() {
		defer g.flows.Release(weight)
		echo := header.ICMPv4(packet.Payload())
		if target != Gateway && !pingFromHost(target, echo) {
			return
		}
		source, destination := packet.SourceAddress(), packet.DestinationAddress()
		packet.SetSourceAddress(destination) // A swap leaves the header's checksum right.
		packet.SetDestinationAddress(source)
		echo.SetType(header.ICMPv4EchoReply)
		echo.SetChecksum(header.ICMPv4Checksum(echo, 0))
		g.endpoint.link.Send(packet)
	}()
}

// pingFromHost uses a ping socket where the host allows the user one, and otherwise a raw socket, which takes root.
func pingFromHost(target netip.Addr, echo header.ICMPv4) bool {
	var to net.Addr = &net.UDPAddr{IP: target.AsSlice()}
	conn, err := icmp.ListenPacket("udp4", "")
	if err != nil {
		to = &net.IPAddr{IP: target.AsSlice()}
		if conn, err = icmp.ListenPacket("ip4:icmp", ""); err != nil {
			return false
		}
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(pingTimeout))
	if _, err := conn.WriteTo(echo, to); err != nil {
		return false
	}
	for buffer := make([]byte, len(echo)+header.IPv4MaximumHeaderSize); ; {
		size, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return false
		}
		reply := header.ICMPv4(buffer[:size])
		if size == len(echo) && from.String() == to.String() && reply.Type() == header.ICMPv4EchoReply && reply.Sequence() == echo.Sequence() {
			return true
		}
	}
}
