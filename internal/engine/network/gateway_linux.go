package network

import (
	"context"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sync/semaphore"
	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"
	"gvisor.dev/gvisor/pkg/waiter"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/forward"
)

const (
	// mostFlows keeps one sandbox from taking all of the supervisor's descriptors.
	mostFlows = 2048
	// window fits the link's buffer on a host with default limits, so that a steady upload loses no packets.
	window = 320 << 10
	// Only a sandbox's first largeFlows connections get that window, and those past mediumFlows get the smallest.
	// That bounds what one that stops reading can make the supervisor hold.
	largeFlows, mediumFlows   = 16, 128
	mediumWindow, smallWindow = 64 << 10, 8 << 10
	dialTimeout               = 30 * time.Second
	udpTimeout                = time.Minute
	dnsPort                   = 53
)

// gateway ends a sandbox's connections, and makes them again from the host.
type gateway struct {
	stack      *stack.Stack
	endpoint   *endpoint
	lookUpPeer func(hostname string) netip.Addr

	policy        *Policy
	flows         *semaphore.Weighted
	large, medium *semaphore.Weighted
	ctx           context.Context
	stop          context.CancelFunc
}

// endpoint writes straight to the link, in place of the queue that it embeds.
type endpoint struct {
	*channel.Endpoint
	link Link
}

func (e *endpoint) WritePackets(packets stack.PacketBufferList) (int, tcpip.Error) {
	for _, packet := range packets.AsSlice() {
		e.link.Send(packet.AsSlices()...)
	}
	return packets.Len(), nil
}

func newGateway(to Link, policy *Policy, lookUpPeer func(string) netip.Addr) *gateway {
	g := &gateway{endpoint: &endpoint{channel.New(0, mtu, ""), to}, policy: policy, flows: semaphore.NewWeighted(mostFlows)}
	g.large, g.medium = semaphore.NewWeighted(largeFlows), semaphore.NewWeighted(mediumFlows-largeFlows)
	g.lookUpPeer = lookUpPeer
	g.ctx, g.stop = context.WithCancel(context.Background())
	g.endpoint.LinkEPCapabilities = stack.CapabilityRXChecksumOffload
	g.stack = stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})
	g.stack.SetTransportProtocolHandler(tcp.ProtocolNumber, tcp.NewForwarder(g.stack, window, mostFlows, g.forwardTCP).HandlePacket)
	g.stack.SetTransportProtocolHandler(udp.ProtocolNumber, g.forwardUDP)
	// These fail only for a stack that is not new.
	const nic = 1
	_ = g.stack.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPSACKEnabled(true)))
	_ = g.stack.SetTransportProtocolOption(tcp.ProtocolNumber,
		&tcpip.TCPReceiveBufferSizeRangeOption{Min: 4 << 10, Default: window, Max: window})
	_, _, _ = g.stack.CreateNIC(nic, g.endpoint), g.stack.SetPromiscuousMode(nic, true), g.stack.SetSpoofing(nic, true)
	g.stack.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}})
	return g
}

func (g *gateway) deliver(packet []byte) {
	inbound := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(packet)})
	defer inbound.DecRef()
	g.endpoint.InjectInbound(ipv4.ProtocolNumber, inbound)
}

func (g *gateway) close() {
	g.stop()
	g.stack.Destroy()
}

// admit gives where a new flow goes, if it may, and takes one of the sandbox's flows for it.
func (g *gateway) admit(id stack.TransportEndpointID) (target netip.AddrPort, isDNS, admitted bool) {
	target = netip.AddrPortFrom(netip.AddrFrom4(id.LocalAddress.As4()), id.LocalPort)
	isDNS = target == netip.AddrPortFrom(Gateway, dnsPort)
	return target, isDNS, (isDNS || g.policy.Allows(target.Addr())) && g.flows.TryAcquire(1)
}

func (g *gateway) dial(protocol string, target netip.AddrPort) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(g.ctx, protocol, target.String())
}

// reserveWindow returns the size of a new connection's buffers.
func (g *gateway) reserveWindow() (size int, release func()) {
	switch {
	case g.large.TryAcquire(1):
		return window, func() { g.large.Release(1) }
	case g.medium.TryAcquire(1):
		return mediumWindow, func() { g.medium.Release(1) }
	}
	return smallWindow, func() {}
}

// forwardTCP accepts a connection only once its target has, so that a closed port looks closed.
func (g *gateway) forwardTCP(request *tcp.ForwarderRequest) {
	target, isDNS, admitted := g.admit(request.ID())
	if !admitted {
		request.Complete(true)
		return
	}
	defer g.flows.Release(1)
	var outside net.Conn
	if !isDNS {
		var err error
		if outside, err = g.dial("tcp", target); err != nil {
			request.Complete(true)
			return
		}
		defer outside.Close()
	}
	var queue waiter.Queue
	accepted, err := request.CreateEndpoint(&queue)
	request.Complete(err != nil)
	if err != nil {
		return
	}
	size, release := g.reserveWindow()
	defer release()
	accepted.SocketOptions().SetSendBufferSize(int64(size), true)
	if size < window {
		accepted.SocketOptions().SetReceiveBufferSize(int64(size), true)
	}
	if host, ok := outside.(*net.TCPConn); ok && size == smallWindow {
		_, _ = host.SetReadBuffer(mediumWindow), host.SetWriteBuffer(mediumWindow)
	}
	inside := gonet.NewTCPConn(&queue, accepted)
	defer inside.Close()
	if stream, ok := outside.(driver.Stream); ok {
		forward.Join(g.ctx, inside, stream)
	} else {
		g.serveDNS(inside)
	}
}

// forwardUDP returns false to have the stack answer that the port is unreachable.
func (g *gateway) forwardUDP(id stack.TransportEndpointID, packet *stack.PacketBuffer) bool {
	target, isDNS, admitted := g.admit(id)
	if !admitted {
		return false
	}
	var queue waiter.Queue
	var accepted tcpip.Endpoint
	var err tcpip.Error
	udp.NewForwarder(g.stack, func(request *udp.ForwarderRequest) { accepted, err = request.CreateEndpoint(&queue) }).HandlePacket(id, packet)
	if err != nil {
		g.flows.Release(1)
		return false
	}
	go func() {
		defer g.flows.Release(1)
		inside := gonet.NewUDPConn(&queue, accepted)
		defer inside.Close()
		if isDNS {
			g.serveDNS(inside)
		} else if outside, err := g.dial("udp", target); err == nil {
			go relayDatagrams(outside, inside)
			relayDatagrams(inside, outside)
		}
	}()
	return true
}

// relayDatagrams ends once neither direction has carried anything for a while.
func relayDatagrams(to, from net.Conn) {
	defer to.Close()
	defer from.Close()
	datagram := make([]byte, mtu)
	for {
		_, _ = to.SetReadDeadline(time.Now().Add(udpTimeout)), from.SetReadDeadline(time.Now().Add(udpTimeout))
		size, err := from.Read(datagram)
		if err != nil {
			return
		}
		_, _ = to.Write(datagram[:size])
	}
}
