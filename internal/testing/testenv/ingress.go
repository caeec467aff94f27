package testenv

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// FreeAddress returns an address on loopback that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	// These ports are below the kernel's range for outgoing connections, so no other test's traffic takes one.
	for {
		listener, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", 10000+rand.IntN(20000)))
		if err == nil {
			require.NoError(t, listener.Close())
			return listener.Addr().String()
		}
	}
}

// Visitor connects to loopback whatever a URL's host is, since not every resolver knows "*.localhost".
var Visitor = &http.Client{Transport: &http.Transport{
	DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address)
		return new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+port)
	},
}}

// Request returns the body of a successful answer. With a body to send, it is a POST.
func Request(address string, body ...string) (string, error) {
	method := http.MethodGet
	if len(body) > 0 {
		method = http.MethodPost
	}
	request, err := http.NewRequest(method, address, strings.NewReader(strings.Join(body, "")))
	if err != nil {
		return "", err
	}
	response, err := Visitor.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, page)
	}
	return string(page), err
}

// Fetch is Request that must succeed.
func Fetch(t testing.TB, address string, body ...string) string {
	t.Helper()
	page, err := Request(address, body...)
	require.NoError(t, err)
	return page
}

// Browse requests an address again and again, until the result is called. That returns how many succeeded, and each failure.
func Browse(address string) (stop func() (served int, failures []error)) {
	var stopping atomic.Bool
	var served int
	var failures []error
	var browsing sync.WaitGroup
	browsing.Go(func() {
		for ; !stopping.Load(); time.Sleep(5 * time.Millisecond) {
			if _, err := Request(address); err != nil {
				failures = append(failures, err)
			} else {
				served++
			}
		}
	})
	return func() (int, []error) {
		stopping.Store(true)
		browsing.Wait()
		return served, failures
	}
}
