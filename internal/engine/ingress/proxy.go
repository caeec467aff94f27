package ingress

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	// maxConnections is how many a listener serves at a time. More wait in its backlog.
	maxConnections = 4096
	// maxHeaderBytes bounds the headers of a request, and of a sandbox's response.
	maxHeaderBytes = 128 << 10
	headerTimeout  = 30 * time.Second
	idleTimeout    = 2 * time.Minute
)

// silent drops the errors of single requests, which any visitor could fill a log with.
var silent = log.New(io.Discard, "", 0)

func (r *Router) serve(listener net.Listener) {
	server := &http.Server{
		Handler: http.HandlerFunc(r.route), ErrorLog: silent,
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
	}
	_ = server.Serve(netutil.LimitListener(listener, maxConnections))
}

func (r *Router) route(w http.ResponseWriter, request *http.Request) {
	found := r.find(request)
	if found == nil {
		http.Error(w, "No running sandbox has this address. It may have expired, or be in the middle of a replacement.", http.StatusNotFound)
		return
	}
	// A server may answer while it still reads the request.
	_ = http.NewResponseController(w).EnableFullDuplex()
	found.ServeHTTP(w, request)
}

// target is the proxy to one port of a sandbox.
type target struct {
	*httputil.ReverseProxy
	listen netip.Addr
}

func newTarget(route Route) *target {
	scheme, _, _ := strings.Cut(route.URL, ":")
	return &target{listen: route.Listen.Addr(), ReverseProxy: &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme, request.Out.URL.Host, request.Out.URL.RawQuery = "http", "sandbox", request.In.URL.RawQuery
			if scheme == "https" {
				// The proxy in front, which ends TLS, knows the visitor's address.
				request.Out.Header["X-Forwarded-For"] = request.In.Header["X-Forwarded-For"]
			}
			request.SetXForwarded()
			request.Out.Header.Set("X-Forwarded-Proto", scheme)
		},
		// With a connection for each request, the agent can hold each one back while services restart.
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				stream, err := route.Dial(ctx)
				if err != nil {
					return nil, err
				}
				return streamConn{stream}, nil
			},
		},
		FlushInterval: -1,
		ErrorLog:      silent,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "The sandbox runs, and its server did not answer. The sandbox_logs data source shows its output.", http.StatusBadGateway)
		},
	}}
}

// streamConn is as much of a net.Conn as an http.Transport uses.
type streamConn struct{ driver.Stream }

func (streamConn) LocalAddr() net.Addr              { return &net.UnixAddr{} }
func (streamConn) RemoteAddr() net.Addr             { return &net.UnixAddr{} }
func (streamConn) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (streamConn) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (streamConn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
