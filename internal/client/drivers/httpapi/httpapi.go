// Package httpapi sends the vendors' HTTP requests: over TLS, logged without their contents, and
// repeated only where that cannot do anything twice.
package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/endpoint"
	"terraform-provider-sandbox/internal/support/wait"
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
	return &Client{userAgent: userAgent, Transport: endpoint.TLSOnly(transport)}
}

// Request is one call.
type Request struct {
	// Operation names the call in logs and errors.
	Operation string
	Method    string
	URL       string
	Header    http.Header
	Body      []byte
	// Upload, if set, is the body.
	Upload *io.SectionReader
	// Download, if set, gets the body of a success, which must be the same at each attempt.
	Download io.Writer
	// Repeatable means that sending it twice does no more than sending it once.
	Repeatable bool
	// Deduplicated means that the platform acts once however often it is sent. It is repeated,
	// but its outcome is still unknown if no attempt is answered.
	Deduplicated bool
	// Transient recognises a passing fault that the status does not show.
	Transient func(body []byte) bool
}

// Reply is an answer of any status below 500, read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// acted means that a success did something that must not be done twice.
	acted bool
}

// Decode reads the JSON of a success, passing over fields that are new to it.
func Decode[Body any](reply Reply, err error) (body Body, _ error) {
	if err == nil && json.Unmarshal(reply.Body, &body) != nil {
		// The text is left out, since a reply may hold a token.
		err = fmt.Errorf("the endpoint answered HTTP %d with %d bytes of %q, which are not what its API gives: check the provider's endpoint",
			reply.Status, len(reply.Body), reply.Header.Get("Content-Type"))
		if reply.acted {
			err = fmt.Errorf("%w (%w)", driver.ErrOutcomeUnknown, err)
		}
	}
	return body, err
}

// RouteExists keeps a 404 from a call that names no object from reading as some object's absence.
func RouteExists(err error) error {
	if errors.Is(err, driver.ErrNotFound) {
		return errors.New("the endpoint does not serve this part of the sandbox API: check the provider's settings, " +
			"and that the account has access to sandboxes")
	}
	return err
}

// Encode gives a request's JSON body.
func Encode[Body any](body Body) []byte {
	encoded, _ := json.Marshal(body) // The drivers' request types always encode.
	return encoded
}

// Do sends a request. If one that is not repeatable may have taken effect, the error is driver.ErrOutcomeUnknown.
func (c *Client) Do(ctx context.Context, request Request) (Reply, error) {
	prepared, err := retryablehttp.NewRequestWithContext(ctx, request.Method, request.URL, request.Body)
	if err != nil {
		return Reply{}, err
	}
	if upload := request.Upload; upload != nil {
		_ = prepared.SetBody(func() (io.Reader, error) { return io.NewSectionReader(upload, 0, upload.Size()), nil })
		prepared.ContentLength = upload.Size()
	}
	prepared.Header = request.Header.Clone()
	prepared.Header.Set("User-Agent", c.userAgent)
	transport := c.Transport
	if ctx.Value(seeThroughKey{}) != nil {
		extended, cancel := wait.WithGracePeriod(ctx)
		defer cancel()
		transport = endpoint.RoundTripFunc(func(attempt *http.Request) (*http.Response, error) {
			if ctx.Err() != nil {
				return nil, &net.OpError{Op: "dial", Err: ctx.Err()}
			}
			return c.Transport.RoundTrip(attempt.WithContext(extended))
		})
	}
	call := &attempts{client: c, request: request, started: time.Now()}
	response, err := (&retryablehttp.Client{
		HTTPClient:     &http.Client{Transport: transport, CheckRedirect: sameHostOnly},
		RetryMax:       1000,
		RequestLogHook: func(retryablehttp.Logger, *http.Request, int) { call.started = time.Now() },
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
	if !request.Repeatable && call.mayHaveActed {
		return Reply{}, fmt.Errorf("%s: %w (%w)", request.Operation, driver.ErrOutcomeUnknown, err)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && ctx.Err() == nil {
		return Reply{}, fmt.Errorf("the platform at %s cannot be reached (%w): check the network and the provider's endpoint settings, "+
			"and try again", prepared.URL.Host, failure)
	}
	return Reply{}, fmt.Errorf("%s: %w", request.Operation, err)
}

type seeThroughKey struct{}

// Uninterruptible marks a request that makes something. Once it is on its way, its answer is awaited
// even if ctx ends, so that Ctrl-C does not lose the ID.
func Uninterruptible(ctx context.Context) context.Context {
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
	// mayHaveActed means that some attempt is not proved to have had no effect.
	mayHaveActed bool
	downloaded   int64
}

func (a *attempts) judge(ctx context.Context, response *http.Response, err error) (bool, error) {
	fields := map[string]any{"operation": a.request.Operation}
	a.reply = Reply{}
	if err == nil {
		a.reply = Reply{Status: response.StatusCode, Header: response.Header, acted: !a.request.Repeatable}
		err = a.receive(response)
		fields["status"], fields["trace_id"] = response.StatusCode, TraceID(a.reply)
	}
	fields["duration_ms"] = time.Since(a.started).Milliseconds()
	tflog.Debug(ctx, "Platform request", fields)

	a.pause = min(50*time.Millisecond<<(2*a.faults), 8*time.Second)
	dial, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case err != nil:
		a.mayHaveActed = a.mayHaveActed || !isNetwork || dial.Op != "dial"
	case a.reply.Status == http.StatusTooManyRequests && (a.client.Final == nil || !a.client.Final(a.reply.Body)):
		a.pause = RetryAfter(a.reply.Header, time.Second)
		err := CanWait(ctx, a.pause)
		return err == nil, err
	case a.reply.Status >= http.StatusInternalServerError || a.request.Transient != nil && a.request.Transient(a.reply.Body):
		a.mayHaveActed, a.pause = true, RetryAfter(a.reply.Header, a.pause)
		err = fmt.Errorf("the platform failed with HTTP %d: %.300s", a.reply.Status, a.reply.Body)
	default:
		return false, nil
	}
	if a.faults++; a.faults > faultRetries || ctx.Err() != nil || a.mayHaveActed && !a.request.Repeatable && !a.request.Deduplicated {
		return false, err
	}
	return true, nil
}

func (a *attempts) receive(response *http.Response) (err error) {
	if a.request.Download == nil || response.StatusCode != http.StatusOK {
		a.reply.Body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
		return err
	}
	if _, err := io.CopyN(io.Discard, response.Body, a.downloaded); err != nil {
		return err
	}
	written, err := io.Copy(a.request.Download, response.Body)
	a.downloaded += written
	return err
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
