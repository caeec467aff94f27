package network

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/tcpip/header"
)

// Link carries the IP packets of one sandbox.
type Link interface {
	// Send delivers one packet, given in parts. It drops what does not fit, as any link does.
	Send(parts ...[]byte)
	// Receive calls handle with each packet that the sandbox sends, until Close.
	Receive(handle func(packet []byte))
	Close()
}

// Switch joins the sandboxes of one store. Its zero value is ready.
type Switch struct {
	mu       sync.RWMutex
	reserved map[netip.Addr]bool
	members  map[netip.Addr]*Attachment
}

// Reserve claims a private address: the one given, or else a free one.
func (s *Switch) Reserve(address netip.Addr) netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reserved == nil {
		s.reserved, s.members = map[netip.Addr]bool{}, map[netip.Addr]*Attachment{}
	}
	// By chance, so that a new sandbox is unlikely to get traffic meant for one that has gone.
	for !address.IsValid() || s.reserved[address] {
		address = randomAddress()
	}
	s.reserved[address] = true
	return address
}

func randomAddress() netip.Addr {
	octets := ownRange.Addr().As4()
	octets[2], octets[3] = byte(1+rand.IntN(254)), byte(1+rand.IntN(254))
	return netip.AddrFrom4(octets)
}

// Free gives an address up.
func (s *Switch) Free(address netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.reserved, address)
}

// Config is one sandbox's place in the network.
type Config struct {
	Environment string
	// Private is its reserved address, or zero if it is not on the private network.
	Private       netip.Addr
	AllowedEgress []string
	// OnInbound is called for each packet from a peer.
	OnInbound func()
}

// Attachment is a running sandbox's network.
type Attachment struct {
	on      *Switch
	config  Config
	address netip.Addr
	link    Link
	policy  *Policy
}

// Attach opens a link with the sandbox's address, and routes its packets.
func (s *Switch) Attach(config Config, open func(netip.Addr) (Link, error)) (*Attachment, error) {
	policy, err := NewPolicy(config.AllowedEgress, isHostAddress)
	if err != nil {
		return nil, err
	}
	a := &Attachment{on: s, config: config, address: cmp.Or(config.Private, isolatedAddress), policy: policy}
	if a.link, err = open(a.address); err != nil {
		return nil, err
	}
	if config.Private.IsValid() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.members[a.address] = a
	}
	go a.route()
	return a, nil
}

// isHostAddress asks the kernel each time, since addresses come and go.
func isHostAddress(address netip.Addr) bool {
	routes, err := netlink.RouteGet(address.AsSlice())
	return err != nil || len(routes) == 0 || routes[0].Type != unix.RTN_UNICAST
}

// Close ends the sandbox's connections.
func (a *Attachment) Close() {
	a.on.mu.Lock()
	defer a.on.mu.Unlock()
	delete(a.on.members, a.config.Private)
	a.link.Close()
}

func (a *Attachment) route() {
	var outside *gateway // Made at the first packet for it.
	a.link.Receive(func(packet []byte) {
		ip := header.IPv4(packet)
		if !ip.IsValid(len(packet)) || netip.AddrFrom4(ip.SourceAddress().As4()) != a.address {
			return
		}
		if peer := a.peer(netip.AddrFrom4(ip.DestinationAddress().As4())); peer != nil {
			peer.config.OnInbound()
			peer.link.Send(packet)
			return
		}
		if outside == nil {
			outside = newGateway(a.link, a.policy)
		}
		switch ip.TransportProtocol() {
		case header.TCPProtocolNumber, header.UDPProtocolNumber:
			outside.deliver(packet)
		case header.ICMPv4ProtocolNumber:
			outside.ping(ip) // The stack would answer for any address.
		}
	})
	if outside != nil {
		outside.close()
	}
}

func (a *Attachment) peer(address netip.Addr) *Attachment {
	a.on.mu.RLock()
	defer a.on.mu.RUnlock()
	if peer := a.on.members[address]; peer != nil && a.config.Private.IsValid() && peer.config.Environment == a.config.Environment {
		return peer
	}
	return nil
}
