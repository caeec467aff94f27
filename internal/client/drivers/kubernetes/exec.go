package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"terraform-provider-sandbox/internal/support/output"
)

// notStartedError is an exec that ended before its program said anything.
type notStartedError struct{ error }

func (e *notStartedError) Unwrap() error { return e.error }

var errDenied = errors.New("the cluster refused to exec in the pod")

// execConn is the input and output of a program in a pod.
type execConn struct {
	net.Conn
	stop  context.CancelFunc
	ended chan struct{}
	err   error
}

// exec starts a program through the API server. It goes on until it ends or the connection is closed, whatever becomes of ctx.
func (c *cluster) exec(ctx context.Context, pod, container string, argv ...string) *execConn {
	near, far := net.Pipe()
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	conn := &execConn{Conn: near, stop: stop, ended: make(chan struct{})}
	go func() {
		defer close(conn.ended)
		defer far.Close()
		conn.err = c.stream(ctx, far, pod, url.Values{
			"container": {container}, "command": argv, "stdin": {"true"}, "stdout": {"true"}, "stderr": {"true"},
		})
	}()
	return conn
}

func (c *cluster) stream(ctx context.Context, streams io.ReadWriter, pod string, query url.Values) error {
	address, _, err := rest.DefaultServerUrlFor(c.config)
	if err != nil {
		return err
	}
	address = address.JoinPath("api/v1/namespaces", c.namespace, "pods", pod, "exec")
	address.RawQuery = query.Encode()
	executor, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, address.String())
	if err != nil {
		return err
	}
	said := &lockedTail{Tail: output.NewTail(1024)}
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: streams, Stdout: streams, Stderr: said})
	if upgrade, ok := errors.AsType[*httpstream.UpgradeFailureError](err); ok {
		err = upgrade.Cause
	}
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return fmt.Errorf("%w: %w", errDenied, err)
	}
	return fmt.Errorf("%w %s", cmp.Or(err, errors.New("it ended")), said.text())
}

// lockedTail can be read while a stream that was given up still writes to it.
type lockedTail struct {
	*output.Tail
	mu sync.Mutex
}

func (t *lockedTail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.Tail.Write(data)
}

func (t *lockedTail) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(t.String())
}

func (c *execConn) Close() error {
	c.stop()
	return c.Conn.Close()
}

// failure ends the exec, and says why it had ended if it had.
func (c *execConn) failure() error {
	_ = c.Close()
	<-c.ended
	return c.err
}
