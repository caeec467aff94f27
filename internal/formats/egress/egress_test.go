package egress_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/formats/egress"
)

func TestParse(t *testing.T) {
	list, err := egress.Parse([]string{"API.example.com", "*.cdn.example", "10.1.2.3/16", "192.0.2.7"})
	require.NoError(t, err)
	require.Equal(t, []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("192.0.2.7/32")}, list.Networks())
	for name, allowed := range map[string]bool{
		"api.example.com.": true, "a.b.CDN.example": true,
		"cdn.example": false, "evilcdn.example": false, "x.api.example.com": false, "api.example.com.evil": false,
	} {
		require.Equal(t, allowed, list.AllowsHost(name), name)
	}
	for _, text := range []string{"", "**", "https://example.com", "example.com:443", "a.*.com", "10.0.0.300", "10.0.0.0/33"} {
		require.Error(t, egress.Check(text), text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("*.example.com")
	f.Fuzz(func(t *testing.T, text string) {
		if list, err := egress.Parse([]string{text}); err == nil {
			require.NotEqual(t, list.AllowsHost(text), len(list.Networks()) == 1, "a destination is a host or a network")
		}
	})
}
