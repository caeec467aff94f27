package network

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"terraform-provider-sandbox/internal/client/driver"
)

// Link carries the IP packets of one sandbox.
type Link interface {
	// Send delivers one packet, given in parts. It drops what does not fit, as any link does.
	Send(parts ...[]byte)
	// Receive calls handle with each packet that the sandbox sends, until Close.
	Receive(handle func(packet []byte))
	Close()
}

// Place is where a sandbox is among its peers.
type Place struct {
	Environment, Network string
	// Address is zero for a sandbox that is on no private network.
	Address netip.Addr
}

func (p Place) at(address netip.Addr) Place {
	p.Address = address
	return p
}

// Switch joins the sandboxes of one store. Its zero value is ready.
type Switch struct {
	mu       sync.RWMutex
	reserved map[Place]bool
	members  map[Place]*Attachment
}

// Reserve claims an address on a private network: the place's own, or else a free one. A host name gets the same
// address each time, so that it still holds for a program that looked the name up before a replacement.
func (s *Switch) Reserve(place Place, hostname string) netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reserved == nil {
		s.reserved, s.members = map[Place]bool{}, map[Place]*Attachment{}
	}
	// Without a name it is random, so that a new sandbox is unlikely to get traffic meant for one that has gone.
	seed := sha256.Sum256(fmt.Appendln(nil, place.Environment, place.Network, cmp.Or(hostname, driver.RandomName(16))))
	for ; !place.Address.IsValid() || s.reserved[place]; seed = sha256.Sum256(seed[:]) {
		octets := ownRange.Addr().As4()
		octets[2], octets[3] = 1+seed[0]%254, 1+seed[1]%254
		place.Address = netip.AddrFrom4(octets)
	}
	s.reserved[place] = true
	return place.Address
}

// Free gives an address up.
func (s *Switch) Free(place Place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.reserved, place)
}

// Config is one sandbox's place in the network.
type Config struct {
	Place
	Hostname      string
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
	policy  atomic.Pointer[Policy]
	held    heldConnections
}

// Attach opens a link with the sandbox's address, and routes its packets.
func (s *Switch) Attach(config Config, open func(netip.Addr) (Link, error)) (_ *Attachment, err error) {
	a := &Attachment{on: s, config: config, address: cmp.Or(config.Address, isolatedAddress)}
	if err := a.SetEgress(config.AllowedEgress); err != nil {
		return nil, err
	}
	if a.link, err = open(a.address); err != nil {
		return nil, err
	}
	if config.Address.IsValid() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.members[config.Place] = a
	}
	go a.route()
	return a, nil
}

// SetEgress replaces the policy. The outbound connections that were made under the old one carry nothing more from the sandbox.
func (a *Attachment) SetEgress(allowed []string) error {
	policy, err := NewPolicy(allowed, isHostAddress)
	if err == nil {
		a.policy.Store(policy)
	}
	return err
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
	delete(a.on.members, a.config.Place)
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
			if !peer.held.take(ip) {
				peer.link.Send(packet)
			}
			return
		}
		if policy := a.policy.Load(); outside == nil || outside.policy != policy {
			if outside != nil {
				outside.close()
			}
			outside = newGateway(a.link, policy, a.lookUp)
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
	if !a.config.Address.IsValid() {
		return nil
	}
	a.on.mu.RLock()
	defer a.on.mu.RUnlock()
	return a.on.members[a.config.at(address)]
}

// lookUp returns the address of the sandbox's own host name or a running peer's, or else a zero one.
func (a *Attachment) lookUp(hostname string) netip.Addr {
	if hostname == "" || strings.Contains(hostname, ".") {
		return netip.Addr{}
	}
	if hostname == a.config.Hostname {
		return a.address
	}
	a.on.mu.RLock()
	defer a.on.mu.RUnlock()
	for place, peer := range a.on.members {
		if peer.config.Hostname == hostname && a.config.Address.IsValid() && place == a.config.at(place.Address) {
			return place.Address
		}
	}
	return netip.Addr{}
}
