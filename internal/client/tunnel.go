package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
)

// Join copies both ways until both directions have ended, one has failed, or ctx ends.
func Join(ctx context.Context, a, b Stream) {
	abort := func() { _, _ = a.Close(), b.Close() }
	defer abort()
	defer context.AfterFunc(ctx, abort)()
	copyTo := func(to, from Stream) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			abort()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		copyTo(a, b)
	}()
	copyTo(b, a)
	<-done
}

// Forward is a port on the host's loopback that leads somewhere else.
type Forward struct {
	listener *net.TCPListener
	stop     context.CancelFunc
}

// Listen takes a port on loopback: the one given, or with zero a free one.
func Listen(port int) (*Forward, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("port %d on the host's loopback is in use: stop what holds it, choose another, or leave the port out to get a free one", port)
	}
	return &Forward{listener: listener, stop: func() {}}, err
}

// Port gives the port that was taken.
func (f *Forward) Port() int { return int(f.listener.Addr().(*net.TCPAddr).AddrPort().Port()) } //nolint:forcetypeassert // It listens on TCP.

// Address gives the host and port.
func (f *Forward) Address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(f.Port())) }

// Serve joins each connection to a new stream, in the background, until Close.
func (f *Forward) Serve(ctx context.Context, dial func(context.Context) (Stream, error)) {
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		for ctx.Err() == nil {
			near, err := f.listener.AcceptTCP()
			if err != nil {
				_ = Sleep(ctx, 10*time.Millisecond) // Out of descriptors for now, or closed.
				continue
			}
			go func() {
				defer near.Close()
				if far, err := dial(ctx); err != nil {
					tflog.Warn(ctx, "A forwarded connection failed", map[string]any{"error": err.Error()})
				} else {
					Join(ctx, near, far)
				}
			}()
		}
	}()
}

// Close frees the port, and ends its connections.
func (f *Forward) Close() {
	f.stop()
	_ = f.listener.Close()
}

// Tunnel leads a port on loopback to one in a sandbox, until it is closed. If the sandbox is not
// running, it returns ErrNotRunning together with a tunnel that works once it is.
func (c *Client) Tunnel(ctx context.Context, id string, port, localPort int) (*Forward, error) {
	dialer, ok := c.platform.(Dialer)
	if !ok {
		return nil, &AttributeError{"sandbox_id", c.Capabilities(BootDefault).Require(FeatureTunnel)}
	}
	reachable := dialer.CheckDial(ctx, id)
	if reachable != nil && !errors.Is(reachable, ErrNotRunning) {
		return nil, reachable
	}
	forward, err := Listen(localPort)
	if err != nil {
		return nil, Blame("local_port", err)
	}
	forward.Serve(ctx, func(ctx context.Context) (Stream, error) { return dialer.Dial(ctx, id, port) })
	return forward, reachable
}
