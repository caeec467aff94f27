package railway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Khan/genqlient/graphql"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
)

// refusal is an answer that says that a call did not take effect. Railway gives one code for
// every cause, so only the message tells them apart.
type refusal struct {
	Message    string `json:"message"`
	TraceID    string `json:"traceId"`
	Extensions struct {
		TraceID string `json:"traceId"`
	} `json:"extensions"`
}

func (r *refusal) Error() string {
	text := "Railway answered: " + r.Message
	if trace := cmp.Or(r.TraceID, r.Extensions.TraceID); trace != "" {
		text += " (trace " + trace + ")"
	}
	if r.denied() {
		text += ". Check that the token is valid and reaches this environment. A project token belongs in project_token or RAILWAY_TOKEN, " +
			"and any other in token or RAILWAY_API_TOKEN"
	}
	return text
}

func (r *refusal) denied() bool {
	return strings.EqualFold(r.Message, "Not Authorized") || strings.EqualFold(r.Message, "Project Token not found")
}

func refused(err error) (*refusal, bool) { return errors.AsType[*refusal](err) }

type envelope struct {
	Data   json.RawMessage `json:"data"`
	Errors []*refusal      `json:"errors"`
}

// masked recognises the failure that says nothing of whether the call ran.
func masked(body []byte) bool {
	var answer envelope
	return bytes.Contains(body, []byte(`"errors"`)) && json.Unmarshal(body, &answer) == nil &&
		len(answer.Errors) > 0 && answer.Errors[0].Message == "Problem processing request"
}

// harmless lists the mutations that do nothing more when they are sent again.
var harmless = []string{"Heartbeat", "MintShellToken", "BuildTemplate", "DestroySandboxes", "RunBriefly"}

// MakeRequest sends an operation, for the generated code.
func (p *Platform) MakeRequest(ctx context.Context, request *graphql.Request, response *graphql.Response) error {
	header := http.Header{"Content-Type": {"application/json"}}
	switch {
	case p.config.ProjectToken != "":
		header.Set("Project-Access-Token", p.config.ProjectToken)
	default:
		header.Set("Authorization", "Bearer "+p.config.Token)
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	repeatable := strings.HasPrefix(strings.TrimSpace(request.Query), "query") || slices.Contains(harmless, request.OpName)
	reply, err := p.http.Do(ctx, httpapi.Request{
		Operation: request.OpName, Method: http.MethodPost, URL: p.config.Endpoint, Header: header, Body: body,
		Repeatable: repeatable, Transient: masked,
	})
	if err != nil {
		return err
	}
	p.note(reply.Header)
	var answer envelope
	err = json.Unmarshal(reply.Body, &answer)
	switch {
	case err == nil && len(answer.Errors) > 0 && answer.Errors[0] != nil:
		first := answer.Errors[0]
		tflog.Debug(ctx, "Platform refusal", map[string]any{
			"operation": request.OpName, "trace_id": cmp.Or(first.TraceID, first.Extensions.TraceID),
		})
		return first
	case err == nil && reply.Status == http.StatusOK && bytes.HasPrefix(answer.Data, []byte("{")):
		if err = json.Unmarshal(answer.Data, response.Data); err == nil {
			return nil
		}
	}
	err = fmt.Errorf("%s gave HTTP %d and no GraphQL answer; check the endpoint: %.200q", p.config.Endpoint, reply.Status, reply.Body)
	if reply.Status == http.StatusOK && !repeatable {
		return fmt.Errorf("%w: %w", driver.ErrOutcomeUnknown, err)
	}
	return err
}

var ratePolicy = regexp.MustCompile(`q=(\d+);\s*w=([1-9]\d*)`)

func (p *Platform) note(header http.Header) {
	if policy := ratePolicy.FindStringSubmatch(header.Get("RateLimit-Policy")); policy != nil {
		quota, _ := strconv.ParseInt(policy[1], 10, 32)
		window, _ := strconv.ParseInt(policy[2], 10, 32)
		p.hourlyBudget.Store(quota * 3600 / window)
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		p.clockOffset.Store(int64(time.Until(date)))
	}
}

// aliased asks for one field of many sandboxes in one request, which generated code cannot.
// The IDs go as variables. It leaves out those for which the field is null.
func aliased[Value any](
	ctx context.Context, p *Platform, kind, operation, field, selection string, ids []string,
) (map[string]Value, error) {
	environment, err := p.Scope(ctx)
	if err != nil {
		return nil, err
	}
	variables := map[string]string{"environment": environment}
	var declarations, fields strings.Builder
	for index, id := range ids {
		alias := "s" + strconv.Itoa(index)
		variables[alias] = id
		fmt.Fprintf(&declarations, ", $%s: String!", alias)
		fmt.Fprintf(&fields, "%s: %s(environmentId: $environment, id: $%[1]s) { %[3]s }\n", alias, field, selection)
	}
	var answers map[string]*Value
	document := fmt.Sprintf("%s %s($environment: String!%s) {\n%s}", kind, operation, &declarations, &fields)
	err = p.MakeRequest(ctx, &graphql.Request{OpName: operation, Query: document, Variables: variables}, &graphql.Response{Data: &answers})

	found := map[string]Value{}
	if reason, ok := refused(err); ok && !reason.denied() && len(ids) > 1 {
		// Railway publishes no limit on aliases, so a batch that it refuses is sent singly.
		failures := httpapi.KeyErrors[string]{}
		for _, id := range ids {
			one, err := aliased[Value](ctx, p, kind, operation, field, selection, []string{id})
			failures[id] = err
			maps.Copy(found, one)
		}
		return found, failures
	}
	for index, id := range ids {
		answer, given := answers["s"+strconv.Itoa(index)]
		if err == nil && !given {
			return nil, fmt.Errorf("%s: Railway's answer leaves out sandbox %s", operation, id)
		}
		if answer != nil {
			found[id] = *answer
		}
	}
	return found, err
}
