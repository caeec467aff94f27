// Package egress reads allowed_egress: hosts, "*.domains", addresses, CIDRs, and "*" for the public internet.
package egress

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// The last label starts with a letter, so that a mistyped address is not taken for a host.
var hostSyntax = regexp.MustCompile(`^(\*\.)?([a-z0-9_][a-z0-9_-]*\.)*[a-z][a-z0-9-]*$`)

// NonPublic are the IPv4 ranges that are closed unless they are listed. They hold the clouds' metadata services too.
var NonPublic = []string{
	"10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "168.63.129.16/32",
}

// List is the destinations that are allowed.
type List struct {
	hosts    []string
	networks []netip.Prefix
}

// Check refuses a malformed destination.
func Check(destination string) error {
	_, err := Parse([]string{destination})
	return err
}

// Parse reads destinations, in any letter case.
func Parse(destinations []string) (List, error) {
	var list List
	for _, destination := range destinations {
		text := normal(destination)
		if text == "*" {
			list.hosts = append(list.hosts, text)
		} else if address, err := netip.ParseAddr(text); err == nil {
			list.networks = append(list.networks, netip.PrefixFrom(address, address.BitLen()))
		} else if network, err := netip.ParsePrefix(text); err == nil {
			list.networks = append(list.networks, network.Masked())
		} else if hostSyntax.MatchString(text) {
			list.hosts = append(list.hosts, text)
		} else {
			return List{},
				fmt.Errorf(`%q is not a destination: write a host, "*.domain", an address, a CIDR or "*", with no scheme or port, `+
					`such as "registry.example.com" or "10.1.0.0/16"`, destination)
		}
	}
	return list, nil
}

func normal(host string) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(host)), ".")
}

// AllowsHost tells whether a name is listed. "*.domain" covers every name under the domain, and not the domain itself.
func (l List) AllowsHost(name string) bool {
	name = normal(name)
	return slices.ContainsFunc(l.hosts, func(host string) bool {
		suffix, wildcard := strings.CutPrefix(host, "*")
		return host == name || wildcard && strings.HasSuffix(name, suffix)
	})
}

// Names returns the listed hosts and domains.
func (l List) Names() []string {
	return slices.DeleteFunc(slices.Clone(l.hosts), func(host string) bool { return host == "*" })
}

// Networks gives the listed addresses and CIDRs.
func (l List) Networks() []netip.Prefix { return l.networks }

// Canonical returns the destinations in one spelling and order, so that lists that allow the same are equal.
func Canonical(destinations []string) []string {
	list, _ := Parse(destinations)
	all := append([]string{}, list.hosts...)
	for _, network := range list.networks {
		all = append(all, network.String())
	}
	slices.Sort(all)
	return slices.Compact(all)
}
