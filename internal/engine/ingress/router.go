// Package ingress serves the public ports of a store's sandboxes on shared HTTP listeners, by host name.
package ingress

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/store"
)

// Route leads the requests for one host name to a sandbox.
type Route struct {
	store.Ingress
	Name string
	Dial func(context.Context) (driver.Stream, error)
}

// Router listens wherever its routes need it to. Its zero value is ready.
type Router struct {
	mu      sync.RWMutex
	routes  map[string][]Route // By sandbox.
	byHost  map[site]*target
	servers map[netip.AddrPort]net.Listener
}

type site struct {
	host string
	port uint16
}

// Set replaces a sandbox's routes. After an error they are as they were.
func (r *Router) Set(sandbox string, routes []Route) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.routes == nil {
		r.routes, r.byHost, r.servers = map[string][]Route{}, map[site]*target{}, map[netip.AddrPort]net.Listener{}
	}
	previous := r.routes[sandbox]
	if len(previous)+len(routes) == 0 {
		return nil
	}
	r.routes[sandbox] = routes
	if err := r.listen(); err != nil && len(routes) > 0 {
		r.routes[sandbox] = previous
		_ = r.listen()
		return err
	}
	for _, route := range previous {
		delete(r.byHost, site{route.Host(route.Name), route.Listen.Port()})
	}
	for _, route := range routes {
		r.byHost[site{route.Host(route.Name), route.Listen.Port()}] = newTarget(route)
	}
	if len(routes) == 0 {
		delete(r.routes, sandbox)
	}
	return nil
}

// addresses lists where to listen. A port that some route wants on every address is taken only so, since the two cannot coexist.
func (r *Router) addresses() map[netip.AddrPort]bool {
	wanted := map[netip.AddrPort]bool{}
	for _, routes := range r.routes {
		for _, route := range routes {
			wanted[route.Listen] = true
		}
	}
	maps.DeleteFunc(wanted, func(address netip.AddrPort, _ bool) bool {
		return slices.ContainsFunc([]netip.Addr{netip.IPv6Unspecified(), netip.IPv4Unspecified()}, func(every netip.Addr) bool {
			return address.Addr() != every && covers(every, address.Addr()) && wanted[netip.AddrPortFrom(every, address.Port())]
		})
	})
	return wanted
}

// covers reports whether a listener on one address gets the connections to another.
func covers(listen, local netip.Addr) bool {
	return listen == local || listen == netip.IPv6Unspecified() || listen == netip.IPv4Unspecified() && local.Is4()
}

func (r *Router) listen() (err error) {
	wanted := r.addresses()
	for address, listener := range r.servers {
		if !wanted[address] {
			_ = listener.Close() // Its connections go on, and find no route that has gone.
			delete(r.servers, address)
		}
	}
	for address := range wanted {
		if r.servers[address] != nil {
			continue
		}
		listener, listenErr := Listen(address)
		if err = errors.Join(err, listenErr); listenErr == nil {
			r.servers[address] = listener
			go r.serve(listener)
		}
	}
	return err
}

// Listen takes an ingress's address, or says why it cannot.
func Listen(address netip.AddrPort) (net.Listener, error) {
	protocol := "tcp"
	if address.Addr().Is4() {
		protocol = "tcp4"
	}
	listener, err := net.Listen(protocol, address.String())
	if err != nil {
		return nil, fmt.Errorf("the ingress cannot listen on %s (%w): stop what holds that address, or give the provider's ingress "+
			"another that this user may take", address, errors.Unwrap(err))
	}
	return listener, nil
}

// find returns the target of a request's host, if its route listens where the request came in.
func (r *Router) find(request *http.Request) *target {
	local, _ := request.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: request.Host}).Hostname()), ".")
	r.mu.RLock()
	defer r.mu.RUnlock()
	if found := r.byHost[site{host, local.AddrPort().Port()}]; found != nil && covers(found.listen, local.AddrPort().Addr().Unmap()) {
		return found
	}
	return nil
}
