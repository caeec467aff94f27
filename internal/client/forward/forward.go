// Package forward carries TCP connections from the host's loopback to somewhere else.
package forward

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

// Stream is a connection whose two directions end separately.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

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

// Listener is a port on the host's loopback that leads somewhere else.
type Listener struct {
	listener *net.TCPListener
	stop     context.CancelFunc
}

// Listen takes a port on loopback: the one given, or with zero a free one.
func Listen(port int) (*Listener, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("port %d on the host's loopback is in use: stop what holds it, choose another, or leave the port out to get a free one", port)
	}
	return &Listener{listener: listener, stop: func() {}}, err
}

// Port gives the port that was taken.
func (f *Listener) Port() int { return int(f.listener.Addr().(*net.TCPAddr).AddrPort().Port()) } //nolint:forcetypeassert // It listens on TCP.

// Address gives the host and port.
func (f *Listener) Address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(f.Port())) }

// Serve joins each connection to a new stream, in the background, until Close.
func (f *Listener) Serve(ctx context.Context, dial func(context.Context) (Stream, error)) {
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		for ctx.Err() == nil {
			near, err := f.listener.AcceptTCP()
			if err != nil {
				time.Sleep(10 * time.Millisecond) // Out of descriptors for now, or closed.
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
func (f *Listener) Close() {
	f.stop()
	_ = f.listener.Close()
}
