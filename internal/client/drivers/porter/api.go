package porter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/emulate"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
)

// refusal is an answer that is not a success.
type refusal struct {
	operation string
	status    int
	text      string
}

func (r *refusal) Error() string {
	if r.status == http.StatusUnauthorized || r.status == http.StatusForbidden {
		return fmt.Sprintf("Porter refused the token (%s): set token, or %s, to an API token with developer permissions", r.text, TokenVariable)
	}
	return fmt.Sprintf("Porter refused to %s (HTTP %d): %s", r.operation, r.status, r.text)
}

func sandboxPath(id string) string { return "/v1/sandbox/" + url.PathEscape(id) }

// send takes the request's URL as a path. Only a 404 in the API's own words is driver.ErrNotFound.
func (p *Platform) send(ctx context.Context, request httpapi.Request) (httpapi.Reply, error) {
	if p.unset != nil {
		return httpapi.Reply{}, p.unset
	}
	request.URL, request.Header = p.config.Endpoint+request.URL, http.Header{"Accept": {"application/json"}}
	request.Repeatable = request.Method != http.MethodPost
	if request.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if p.config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+p.config.Token)
	}
	reply, err := p.http.Do(ctx, request)
	if err != nil || reply.Status/100 == 2 {
		return reply, err
	}
	if reply.Status == http.StatusUnauthorized && p.config.Token == "" {
		return reply, errNoToken
	}
	var body struct{ Error, Message string }
	_ = json.Unmarshal(reply.Body, &body)
	text := cmp.Or(body.Error, body.Message)
	if reply.Status == http.StatusNotFound && text != "" {
		return reply, driver.ErrNotFound
	}
	return reply, &refusal{request.Operation, reply.Status, cmp.Or(text, fmt.Sprintf("%.200q", reply.Body))}
}

func get[Body any](ctx context.Context, p *Platform, operation, path string) (Body, error) {
	return httpapi.Decode[Body](p.send(ctx, httpapi.Request{Operation: operation, Method: http.MethodGet, URL: path}))
}

// explain asks whether a refusal is for a sandbox that does not run, since its status and text are not published.
func (p *Platform) explain(ctx context.Context, id string, err error) error {
	if _, refused := errors.AsType[*refusal](err); !refused && !errors.Is(err, driver.ErrNotFound) {
		return err
	}
	switch found, statusErr := p.status(ctx, id); {
	case errors.Is(statusErr, driver.ErrNotFound):
		return fmt.Errorf("%w: Porter has no sandbox %s", driver.ErrNotRunning, id)
	case statusErr == nil && found.Phase != phaseRunning:
		return fmt.Errorf("%w: %s is %s", driver.ErrNotRunning, id, found.Phase)
	}
	return err
}

// exec is retried, unlike in Porter's SDKs, because the emulate package sends only what acts once.
func (p *Platform) exec(ctx context.Context, id string, argv []string) (emulate.Printed, error) {
	result, err := httpapi.Decode[struct {
		Stdout, Stderr string
		ExitCode       *int `json:"exit_code"`
	}](p.send(ctx, httpapi.Request{
		Operation: "run a command", Method: http.MethodPost, URL: sandboxPath(id) + "/exec", Deduplicated: true,
		Body: httpapi.Encode(map[string][]string{"command": argv}),
	}))
	if err != nil {
		return emulate.Printed{}, p.explain(ctx, id, err)
	}
	if result.ExitCode == nil {
		return emulate.Printed{}, fmt.Errorf("%w: Porter gave no exit code", driver.ErrOutcomeUnknown)
	}
	return emulate.Printed{Stdout: result.Stdout, Stderr: result.Stderr, Code: *result.ExitCode}, nil
}
