package local

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/ingress"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/support/endpoint"
)

func parseListen(text string) (netip.AddrPort, error) {
	host, port, _ := net.SplitHostPort(text)
	address, err := netip.ParseAddrPort(net.JoinHostPort(cmp.Or(map[string]string{"": "0.0.0.0", "localhost": "127.0.0.1"}[host], host), port))
	if err != nil || address.Port() == 0 {
		return address, fmt.Errorf(`%q is not an address to listen on: write an IP address and a port, such as "0.0.0.0:8080"`, text)
	}
	return address, nil
}

// CheckListen refuses a malformed address for an ingress.
func CheckListen(text string) error {
	_, err := parseListen(text)
	return err
}

func parseIngress(config Config) (parsed store.Ingress, err error) {
	switch {
	case config.IngressListen == "" && config.IngressURL == "":
		return parsed, nil
	case config.IngressListen == "":
		return parsed, errors.New(`the ingress block needs listen, such as "127.0.0.1:8080"`)
	}
	if parsed.Listen, err = parseListen(config.IngressListen); err == nil {
		parsed.URL, err = endpoint.ParsePattern(cmp.Or(config.IngressURL, fmt.Sprint("http://*.localhost:", parsed.Listen.Port())))
	}
	return parsed, err
}

// portOf puts a port on the ingress, unless it asks only for a port of the host, as one that is not HTTP does.
func (p *Platform) portOf(id string, port driver.Port) store.Port {
	published := store.Port{Number: port.Number, Subdomain: port.Subdomain, HostPort: port.HostPort}
	if p.ingress.URL != "" && (port.Subdomain != "" || port.HostPort == 0) {
		published.Route = cmp.Or(port.Subdomain, fmt.Sprint(id, "-", port.Number))
	}
	return published
}

// PlanURL knows the URL of a subdomain at the ingress, and of a host_port.
func (p *Platform) PlanURL(port driver.Port) string {
	if port.HostPort == 0 && (port.Subdomain == "" || p.ingress.URL == "") {
		return ""
	}
	return p.ingress.URLOf(p.portOf("", port))
}

// checkListen finds an ingress's address in use by something other than this store's sandboxes.
func checkListen(record store.Sandbox, others []store.Sandbox) error {
	routed := func(s store.Sandbox) bool {
		return s.Ingress.Listen.Port() == record.Ingress.Listen.Port() &&
			slices.ContainsFunc(s.Ports, func(port store.Port) bool { return port.Route != "" })
	}
	if !routed(record) || slices.ContainsFunc(others, routed) {
		return nil
	}
	listener, err := ingress.Listen(record.Ingress.Listen)
	if err != nil {
		return err
	}
	return listener.Close()
}
