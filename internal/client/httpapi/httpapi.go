// Package httpapi sends the vendors' HTTP requests: over TLS, logged without their contents, and
// repeated only where that cannot do anything twice.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-sandbox/internal/client"
)

const (
	// faultRetries is how often a fault is retried. A rate limit is waited out for as long as the context allows.
	faultRetries = 6
	maxReply     = 64 << 20
)

// Client sends requests to one vendor.
type Client struct {
	userAgent string
	// Transport is shared with the vendor's WebSockets.
	Transport http.RoundTripper
	// Final tells that a 429 is a quota, which waiting does not lift.
	Final func(body []byte) bool
}

// New makes a client. Dial may be nil; it is for a server that is not on the network.
func New(userAgent string, dial func(ctx context.Context, network, address string) (net.Conn, error)) *Client {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: 30 * time.Second, TLSHandshakeTimeout: 10 * time.Second,
	}
	if dial != nil {
		transport.Proxy, transport.DialContext = nil, dial
	}
	return &Client{userAgent: userAgent, Transport: client.TLSOnly(transport)}
}

// Request is one call.
type Request struct {
	// Operation names the call in logs and errors.
	Operation string
	Method    string
	URL       string
	Header    http.Header
	Body      []byte
	// Repeatable means that sending it twice does no more than sending it once.
	Repeatable bool
	// Transient recognises a passing fault that the status does not show.
	Transient func(body []byte) bool
}

// Reply is an answer of any status below 500, read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do sends a request. If one that is not repeatable may have taken effect, the error is client.ErrOutcomeUnknown.
func (c *Client) Do(ctx context.Context, request Request) (Reply, error) {
	prepared, err := retryablehttp.NewRequestWithContext(ctx, request.Method, request.URL, request.Body)
	if err != nil {
		return Reply{}, err
	}
	prepared.Header = request.Header.Clone()
	prepared.Header.Set("User-Agent", c.userAgent)
	transport := c.Transport
	if ctx.Value(seeThroughKey{}) != nil {
		lingering, cancel := client.Linger(ctx)
		defer cancel()
		transport = client.RoundTripFunc(func(attempt *http.Request) (*http.Response, error) {
			if ctx.Err() != nil {
				return nil, &net.OpError{Op: "dial", Err: ctx.Err()}
			}
			return c.Transport.RoundTrip(attempt.WithContext(lingering))
		})
	}
	call := &attempts{client: c, request: request, started: time.Now()}
	response, err := (&retryablehttp.Client{
		HTTPClient:     &http.Client{Transport: transport, CheckRedirect: sameHostOnly},
		RetryMax:       1000,
		RequestLogHook: func(retryablehttp.Logger, *http.Request, int) { call.started, call.unsent = time.Now(), false },
		CheckRetry:     call.judge,
		Backoff:        func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return call.pause },
		ErrorHandler:   retryablehttp.PassthroughErrorHandler,
	}).Do(prepared)
	if response != nil {
		_ = response.Body.Close()
	}
	switch {
	case err == nil:
		return call.reply, nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	if !request.Repeatable && !call.unsent {
		return Reply{}, fmt.Errorf("%s: %w (%w)", request.Operation, client.ErrOutcomeUnknown, err)
	}
	return Reply{}, fmt.Errorf("%s: %w", request.Operation, err)
}

type seeThroughKey struct{}

// SeeThrough marks a request that makes something. Once it is on its way, its answer is awaited
// even if ctx ends, so that Ctrl-C does not lose the ID.
func SeeThrough(ctx context.Context) context.Context {
	return context.WithValue(ctx, seeThroughKey{}, true)
}

// sameHostOnly keeps credentials on their host, and a POST from turning into a GET.
func sameHostOnly(next *http.Request, via []*http.Request) error {
	if next.Method != via[0].Method || len(via) >= 5 {
		return http.ErrUseLastResponse
	}
	if next.URL.Host != via[0].URL.Host {
		next.Header = http.Header{"User-Agent": {via[0].UserAgent()}, "Accept": via[0].Header.Values("Accept")}
		if next.Method != http.MethodGet {
			return http.ErrUseLastResponse // Its body may hold secrets.
		}
	}
	return nil
}

// attempts is the state of one call across its retries.
type attempts struct {
	client  *Client
	request Request
	started time.Time
	faults  int
	pause   time.Duration
	reply   Reply
	// unsent means that the last attempt provably had no effect.
	unsent bool
}

func (a *attempts) judge(ctx context.Context, response *http.Response, err error) (bool, error) {
	fields := map[string]any{"operation": a.request.Operation}
	a.reply = Reply{}
	if err == nil {
		a.reply = Reply{Status: response.StatusCode, Header: response.Header}
		a.reply.Body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
		fields["status"], fields["trace_id"] = response.StatusCode, TraceID(a.reply)
	}
	fields["duration_ms"] = time.Since(a.started).Milliseconds()
	tflog.Debug(ctx, "Platform request", fields)

	a.pause = min(50*time.Millisecond<<(2*a.faults), 8*time.Second)
	dial, isNetwork := errors.AsType[*net.OpError](err)
	a.unsent = isNetwork && dial.Op == "dial"
	switch {
	case err != nil:
	case a.reply.Status == http.StatusTooManyRequests && (a.client.Final == nil || !a.client.Final(a.reply.Body)):
		a.unsent = true
		a.pause = RetryAfter(a.reply.Header, time.Second)
		err := CanWait(ctx, a.pause)
		return err == nil, err
	case a.reply.Status >= http.StatusInternalServerError || a.request.Transient != nil && a.request.Transient(a.reply.Body):
		a.pause = RetryAfter(a.reply.Header, a.pause)
		err = fmt.Errorf("the platform failed with HTTP %d: %.300s", a.reply.Status, a.reply.Body)
	default:
		return false, nil
	}
	if a.faults++; a.faults > faultRetries || ctx.Err() != nil || !a.request.Repeatable && !a.unsent {
		return false, err
	}
	return true, nil
}

// RetryAfter reads the header of that name, in seconds.
func RetryAfter(header http.Header, fallback time.Duration) time.Duration {
	seconds, err := strconv.Atoi(header.Get("Retry-After"))
	if err != nil {
		return fallback
	}
	return max(time.Duration(seconds)*time.Second, 10*time.Millisecond)
}

// CanWait refuses a rate limit that outlasts ctx, and says when the budget returns.
func CanWait(ctx context.Context, wait time.Duration) error {
	returns := time.Now().Add(wait)
	deadline, set := ctx.Deadline()
	if !set {
		deadline = time.Now().Add(20 * time.Minute)
	}
	if returns.After(deadline) {
		return fmt.Errorf("the token's request budget is used up, and returns in %s, at %s: apply again then, or raise the timeout",
			wait.Round(time.Second), returns.UTC().Format(time.RFC3339))
	}
	tflog.Warn(ctx, "Waiting out a rate limit", map[string]any{"seconds": wait.Seconds()})
	return nil
}

// TraceID gives what a vendor's support needs to find a request.
func TraceID(reply Reply) string {
	return reply.Header.Get("X-Request-Id")
}
