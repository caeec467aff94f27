// Package forward carries TCP connections from the host's loopback to somewhere else.
package forward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/sync/semaphore"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	// maxConnections is how many a listener serves at a time. More wait in its backlog.
	maxConnections = 4096
	smallBuffer    = 2 << 10
	largeBuffer    = 64 << 10
	// largeBuffers is how many the whole process lends at a time, so that slow readers cannot exhaust its memory.
	largeBuffers = 64
)

var (
	lentBuffers = semaphore.NewWeighted(largeBuffers)
	bufferPool  = sync.Pool{New: func() any { return new([largeBuffer]byte) }}
)

// copyStream copies through a small buffer, and borrows a large one for as long as data keeps coming.
func copyStream(to io.Writer, from io.Reader) error {
	small := make([]byte, smallBuffer)
	for {
		count, err := copyOnce(to, from, small)
		if count == smallBuffer && err == nil && lentBuffers.TryAcquire(1) {
			large, _ := bufferPool.Get().(*[largeBuffer]byte)
			for count >= smallBuffer && err == nil {
				count, err = copyOnce(to, from, large[:])
			}
			bufferPool.Put(large)
			lentBuffers.Release(1)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func copyOnce(to io.Writer, from io.Reader, buffer []byte) (int, error) {
	count, err := from.Read(buffer)
	if count > 0 {
		if _, err := to.Write(buffer[:count]); err != nil {
			return 0, err
		}
	}
	return count, err
}

// Join copies both ways until both directions have ended, one has failed, or ctx ends.
func Join(ctx context.Context, a, b driver.Stream) {
	abort := func() { _, _ = a.Close(), b.Close() }
	defer abort()
	defer context.AfterFunc(ctx, abort)()
	copyTo := func(to, from driver.Stream) {
		if copyStream(to, from) != nil || to.CloseWrite() != nil {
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
		return nil, fmt.Errorf("port %d on the host's loopback is in use: stop what holds it, choose another, "+
			"or leave the port out to get a free one", port)
	}
	return &Listener{listener: listener, stop: func() {}}, err
}

// Port gives the port that was taken.
//
//nolint:forcetypeassert // It listens on TCP.
func (f *Listener) Port() int { return int(f.listener.Addr().(*net.TCPAddr).AddrPort().Port()) }

// Address gives the host and port.
func (f *Listener) Address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(f.Port())) }

// Serve joins each connection to a new stream, in the background, until Close.
func (f *Listener) Serve(ctx context.Context, dial func(context.Context) (driver.Stream, error)) {
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		connections := semaphore.NewWeighted(maxConnections)
		for ctx.Err() == nil && connections.Acquire(ctx, 1) == nil {
			near, err := f.listener.AcceptTCP()
			if err != nil {
				connections.Release(1)
				time.Sleep(10 * time.Millisecond) // Out of descriptors for now, or closed.
				continue
			}
			go func() {
				defer connections.Release(1)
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
