package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/support/wait"
)

// The routes that Docker's reference states in full.
var (
	deleteSandbox = Route{Does: "delete the sandbox", Method: "DELETE", Path: "/v0/sandboxes/{}"}
	getOperation  = Route{Does: "read the operation", Method: "GET", Path: "/v0/operations/{}"}
	putFile       = Route{Does: "send a file", Method: "PUT", Path: "/v0/sandboxes/{}/files/content"}
	getFile       = Route{Does: "fetch a file", Method: "GET", Path: "/v0/sandboxes/{}/files/content"}
	getOpenAPI    = Route{Does: "read the OpenAPI document", Method: "GET", Path: "/v0/openapi"}
)

const (
	reasonQuota      = "QUOTA_EXCEEDED"
	reasonNotRunning = "SANDBOX_NOT_RUNNING"
	pageSize         = "100"
)

// refusal is an answer that is not a success.
type refusal struct {
	Code, Message string
	Details       struct{ Reason, Field string }

	does, requestID string
	status          int
}

func parseRefusal(body []byte) *refusal {
	var envelope struct{ Error refusal }
	_ = json.Unmarshal(body, &envelope)
	envelope.Error.Message = cmp.Or(envelope.Error.Message, fmt.Sprintf("%.200q", body))
	return &envelope.Error
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("Docker refused to %s: %s (HTTP %d %s, request %s)", r.does, r.Message, r.status,
		cmp.Or(r.Details.Reason, r.Code), cmp.Or(r.requestID, "unknown"))
	switch {
	case r.status == http.StatusUnauthorized:
		return text + ". A bearer lasts ten minutes: set username and a personal access token, and the provider renews it"
	case r.status == http.StatusForbidden:
		return text + ". The account needs access to Cloud Sandboxes, and the token the scope sandbox:use"
	case r.Details.Reason == reasonQuota:
		return text + ". Destroy some sandboxes, or have the quota raised; create_before_destroy needs one to spare"
	}
	return text
}

func (r *refusal) Is(target error) bool {
	return target == driver.ErrNotFound && r.Code == codeNotFound || target == driver.ErrNotRunning && r.Details.Reason == reasonNotRunning
}

// attribute gives the attribute that holds the field which Docker names.
func (r *refusal) attribute() string {
	field, _, _ := strings.Cut(strings.ReplaceAll(r.Details.Field, "[", "."), ".")
	return map[string]string{
		"kits": "kit", "bindings": "service_secrets_wo", "resources": "cpu", "labels": "labels",
		"on_timeout": "on_expiry", "timeout_seconds": "ttl",
	}[field]
}

func refusedWith(err error, status int) bool {
	reason, ok := errors.AsType[*refusal](err)
	return ok && reason.status == status
}

// at gives a request for a route, with its IDs filled in.
func (r Route) at(ids ...string) httpapi.Request {
	request := httpapi.Request{
		Operation: r.Does, Method: r.Method, URL: r.Path, Header: http.Header{}, Repeatable: !r.Keyed, Deduplicated: r.Keyed,
	}
	for _, id := range ids {
		request.URL = strings.Replace(request.URL, "{}", url.PathEscape(id), 1)
	}
	if r.Keyed {
		request.Header.Set("Idempotency-Key", driver.RandomName(26))
	}
	return request
}

func withJSON[Body any](request httpapi.Request, body Body) httpapi.Request {
	request.Body = httpapi.Encode(body)
	request.Header.Set("Content-Type", "application/json")
	return request
}

func withQuery(request httpapi.Request, query url.Values) httpapi.Request {
	if len(query) > 0 {
		request.URL += "?" + query.Encode()
	}
	return request
}

// send exchanges the token again, once, when the bearer is refused.
func (p *Platform) send(ctx context.Context, request httpapi.Request) (httpapi.Reply, error) {
	request.URL = p.base + request.URL
	for renewed := false; ; renewed = true {
		if p.socket == "" {
			bearer, err := p.currentBearer(ctx)
			if err != nil {
				return httpapi.Reply{}, err
			}
			request.Header.Set("Authorization", "Bearer "+bearer)
		}
		reply, err := p.http.Do(ctx, request)
		if err != nil || reply.Status/100 == 2 {
			return reply, err
		}
		if reply.Status == http.StatusUnauthorized && p.config.Username != "" && !renewed {
			p.bearer.Forget(struct{}{})
			continue
		}
		reason := parseRefusal(reply.Body)
		reason.does, reason.status, reason.requestID = request.Operation, reply.Status, httpapi.TraceID(reply)
		if attribute := reason.attribute(); attribute != "" {
			return reply, driver.WithAttribute(attribute, reason)
		}
		return reply, reason
	}
}

func call[Body any](ctx context.Context, p *Platform, request httpapi.Request) (Body, error) {
	return httpapi.Decode[Body](p.send(ctx, request))
}

type failure struct{ Reason, Message string }

func (f failure) String() string { return cmp.Or(f.Message, f.Reason, "Docker gives no reason") }

// finish sends a change, and waits for its operation if it has one. The operation is read from
// this endpoint, wherever Location points, so that the bearer goes nowhere else.
func (p *Platform) finish(ctx context.Context, request httpapi.Request) error {
	reply, err := p.send(ctx, request)
	location, _ := url.Parse(reply.Header.Get("Location"))
	if err != nil || reply.Status != http.StatusAccepted || location == nil || location.Path == "" {
		return err
	}
	return wait.Poll(ctx, func() (bool, error) {
		operation, err := call[struct {
			Done    bool
			Status  string
			Failure failure
		}](ctx, p, getOperation.at(path.Base(location.Path)))
		if operation.Status == statusFailed {
			err = fmt.Errorf("it was not possible to %s: %s", request.Operation, operation.Failure)
		}
		return operation.Done, httpapi.RouteExists(err)
	})
}

// page is one page of any list.
type page struct {
	Sandboxes []sandbox
	Snapshots []snapshot
	Processes []process
	Next      string `json:"next_page_cursor"`
}

// list gives all pages as one.
func (p *Platform) list(ctx context.Context, request httpapi.Request) (all page, err error) {
	query := url.Values{"limit": {pageSize}}
	for {
		next, err := call[page](ctx, p, withQuery(request, query))
		all = page{append(all.Sandboxes, next.Sandboxes...), append(all.Snapshots, next.Snapshots...), append(all.Processes, next.Processes...),
			""}
		if err != nil || next.Next == "" {
			return all, err
		}
		query.Set("page_cursor", next.Next)
	}
}

// inSandbox words the absence of the sandbox that a call is about.
func inSandbox(id string, err error) error {
	if errors.Is(err, driver.ErrNotFound) {
		return fmt.Errorf("%w: %s has expired or been deleted (%s)", driver.ErrNotRunning, id, err.Error())
	}
	return err
}

// OpenAPI gives the service's own description of its API.
func (p *Platform) OpenAPI(ctx context.Context) ([]byte, error) {
	reply, err := p.send(ctx, getOpenAPI.at())
	return reply.Body, err
}
