package network_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/engine/network"
)

func TestPolicy(t *testing.T) {
	const (
		host   = "198.51.100.1"
		closed = host + " 127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 100.100.100.200 169.254.169.254 168.63.129.16 224.0.0.1 " +
			"255.255.255.255 10.213.1.1 ::1"
	)
	for name, c := range map[string]struct {
		allowed      []string
		open, closed string
	}{
		"default":          {nil, "203.0.113.1 203.0.113.9", closed},
		"nothing":          {[]string{}, "", closed + " 203.0.113.1"},
		"all of it":        {[]string{"0.0.0.0/0"}, "203.0.113.1", closed},
		"a name":           {[]string{"example.com"}, "203.0.113.9", closed + " 203.0.113.1"},
		"a private range":  {[]string{"10.0.0.0/8", "127.0.0.0/8"}, "10.1.2.3", "10.213.1.1 127.0.0.1 192.168.1.1 203.0.113.1"},
		"around the host":  {[]string{"198.51.100.0/24"}, "198.51.100.2", host},
		"exactly the host": {[]string{host}, host, "198.51.100.2"},
	} {
		policy, err := network.NewPolicy(c.allowed, func(address netip.Addr) bool { return address.String() == host })
		require.NoError(t, err)
		if policy.AllowsName("example.com.") {
			for address := range strings.FieldsSeq(closed + " 203.0.113.9") {
				policy.Resolved(netip.MustParseAddr(address))
			}
		}
		for address := range strings.FieldsSeq(c.open) {
			assert.True(t, policy.Allows(netip.MustParseAddr(address)), "%s: %s", name, address)
		}
		for address := range strings.FieldsSeq(c.closed) {
			assert.False(t, policy.Allows(netip.MustParseAddr(address)), "%s: %s", name, address)
		}
	}
}
