// Package network gives local sandboxes their network. Each sandbox's packets come to the
// supervisor, which hands those for the private network to their sandbox, and ends the rest in a
// user-space TCP/IP stack, from where it dials what the policy allows. The host's own network
// is never changed, so it works the same without root.
package network

import (
	"net/netip"
	"slices"
	"sync"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/egress"
)

var (
	// ownRange holds every sandbox's address, and is never forwarded outside.
	ownRange = netip.MustParsePrefix("10.213.0.0/16")
	// Gateway is every sandbox's router and DNS server.
	Gateway = netip.MustParseAddr("10.213.0.1")
	// isolatedAddress is that of each sandbox that is not on the private network.
	isolatedAddress = netip.MustParseAddr("10.213.0.2")

	// neverRouted are closed whatever is listed.
	neverRouted = prefixes("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", ownRange.String())
	nonPublic   = prefixes(egress.NonPublic...)
)

func prefixes(texts ...string) (parsed []netip.Prefix) {
	for _, text := range texts {
		parsed = append(parsed, netip.MustParsePrefix(text))
	}
	return parsed
}

// mostResolved bounds what a sandbox can make the supervisor remember.
const mostResolved = 1 << 16

// Policy decides where a sandbox's outbound traffic may go.
type Policy struct {
	restricted bool
	list       egress.List
	isHost     func(netip.Addr) bool

	mu       sync.Mutex
	resolved map[netip.Addr]bool
}

// NewPolicy allows the public internet if allowed is nil or has "*", and whatever else it lists.
// isHost tells the host's own addresses.
func NewPolicy(allowed []string, isHost func(netip.Addr) bool) (*Policy, error) {
	list, err := egress.Parse(allowed)
	return &Policy{
		restricted: driver.Network{AllowedEgress: allowed}.Restricted(), list: list, isHost: isHost, resolved: map[netip.Addr]bool{},
	}, err
}

// AllowsName tells whether a name may be looked up. A look-up can itself carry data out.
func (p *Policy) AllowsName(name string) bool { return !p.restricted || p.list.AllowsHost(name) }

// Resolved opens an address that an allowed name gave, if it is public.
func (p *Policy) Resolved(address netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.restricted && len(p.resolved) < mostResolved {
		p.resolved[address] = true
	}
}

// Allows tells whether a connection may be made.
func (p *Policy) Allows(address netip.Addr) bool {
	holds := func(network netip.Prefix) bool { return network.Contains(address) }
	if !address.Is4() || slices.ContainsFunc(neverRouted, holds) {
		return false
	}
	// A closed address is opened only by naming it or a part of its range: 0.0.0.0/0 opens none.
	narrowest := -1
	if index := slices.IndexFunc(nonPublic, holds); index >= 0 {
		narrowest = nonPublic[index].Bits()
	} else if p.isHost(address) {
		narrowest = 32
	}
	if slices.ContainsFunc(p.list.Networks(), func(network netip.Prefix) bool { return holds(network) && network.Bits() >= narrowest }) {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return narrowest < 0 && (!p.restricted || p.resolved[address])
}
