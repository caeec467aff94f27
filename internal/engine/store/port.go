package store

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// Port is a published port.
type Port struct {
	Number    int    `json:"number"`
	Subdomain string `json:"subdomain,omitempty"`
	// HostPort is on the host's loopback. It is zero for a port that only the ingress serves, or that has yet to get one.
	HostPort int `json:"host_port"`
	// Route is the port's name at the ingress, if it is there.
	Route string `json:"route,omitempty"`
}

// Ingress is an HTTP listener that sandboxes share. Its zero value is none.
type Ingress struct {
	Listen netip.AddrPort `json:"listen"`
	// URL has a "*" that stands for a route.
	URL string `json:"url"`
}

// URLOf returns where a port is reached.
func (i Ingress) URLOf(port Port) string {
	switch {
	case port.Route != "":
		return strings.Replace(i.URL, "*", port.Route, 1)
	case port.Subdomain != "":
		return fmt.Sprintf("http://%s.localhost:%d", port.Subdomain, port.HostPort)
	}
	return fmt.Sprintf("http://127.0.0.1:%d", port.HostPort)
}

// Host returns the host name in a route's URL.
func (i Ingress) Host(route string) string {
	parsed, err := url.Parse(i.URLOf(Port{Route: route}))
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}
