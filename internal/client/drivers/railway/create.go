package railway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/emulate"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/client/drivers/railway/api"
	"terraform-provider-sandbox/internal/formats/reference"
	"terraform-provider-sandbox/internal/support/wait"
)

const (
	// markerVariable tells a create's sandbox from all others, since Railway has no names or labels.
	markerVariable = "SANDBOX_CREATE_ID"
	// clockSlack covers the whole seconds of the Date header, and its time in transit.
	clockSlack = 3 * time.Second
	// searchTime is how long a sandbox whose create was not answered gets to appear.
	searchTime = 2 * time.Second
)

func withReferences(variables, references map[string]string) map[string]string {
	for name, text := range references {
		variables[name] = reference.Braced(text)
	}
	return variables
}

func optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func (p *Platform) createInput(environment string, spec driver.Spec) api.SandboxCreateInput {
	variables := withReferences(emulate.Environment(spec.Variables.Literal(), spec), spec.Variables.References)
	variables[markerVariable] = driver.RandomName(26)
	input := api.SandboxCreateInput{
		EnvironmentId: environment, Variables: &variables, NetworkIsolation: new(api.SandboxNetworkIsolationIsolated),
	}
	switch timeout, _ := idleTimeout(spec.Lifetime); timeout {
	case 0:
	case driver.Forever:
		input.IdleTimeoutMinutes = new(0)
	default:
		input.IdleTimeoutMinutes = new(int((timeout + time.Minute - 1) / time.Minute))
	}
	if spec.Network.Private {
		input.NetworkIsolation = new(api.SandboxNetworkIsolationPrivate)
	}
	for _, port := range spec.Network.Ports {
		input.PublicDomains = append(input.PublicDomains, api.SandboxDomainInput{Port: port.Number, Prefix: optional(port.Subdomain)})
	}
	if spec.CPU != 0 || spec.Memory != 0 {
		input.Resources = &api.SandboxResourcesInput{Cpu: optional(spec.CPU), MemoryGB: optional(float64(spec.Memory) / 1e9)}
	}
	// A copy boots in its source's region, and naming another is refused.
	switch {
	case spec.Boot.Kind == driver.BootFork:
		input.SourceSandboxId = &spec.Boot.ForkOf
	case spec.Boot.Kind == driver.BootCheckpoint:
		input.Template = &api.SandboxTemplateInput{Name: &spec.Boot.Checkpoint.Name}
	case len(spec.Boot.Template.Steps) > 0:
		input.Template = new(templateInput(spec.Boot.Template))
	default:
		input.Region = optional(p.config.Region)
	}
	return input
}

// Create sends its request once, unless Railway has said that it did nothing.
func (p *Platform) Create(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	environment, err := p.Scope(ctx)
	if err != nil {
		return driver.Sandbox{}, err
	}
	input := p.createInput(environment, spec)
	created, err := p.createOnce(ctx, input)
	if reason, ok := refused(err); ok && spec.Boot.Kind == driver.BootTemplate && strings.Contains(reason.Message, "checkpoint not found") {
		p.builds.Forget(spec.Boot.Template.ID())
		if err = p.BuildTemplate(ctx, spec.Boot.Template); err == nil {
			created, err = p.createOnce(ctx, input)
		}
	}
	if reason, ok := refused(err); ok && !reason.denied() {
		err = p.explainRefusedCreate(ctx, spec.Boot, err)
	}
	if err != nil {
		return driver.Sandbox{}, err
	}
	return p.describe(environment, created), nil
}

// Fork is Create, which takes a source.
func (p *Platform) Fork(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	return p.Create(ctx, spec)
}

func (p *Platform) createOnce(ctx context.Context, input api.SandboxCreateInput) (api.Sandbox, error) {
	if ctx.Err() != nil {
		return api.Sandbox{}, context.Cause(ctx)
	}
	sent := time.Now()
	answer, err := api.CreateSandbox(httpapi.Uninterruptible(ctx), p, input)
	created := answer.SandboxCreate
	if errors.Is(err, driver.ErrOutcomeUnknown) {
		ctx, cancel := wait.WithGracePeriod(ctx)
		defer cancel()
		created, err = p.findLost(ctx, input, sent, err)
	}
	if err == nil {
		p.remember(created)
	}
	return created, err
}

// explainRefusedCreate asks for the facts, since the texts of these refusals are not published.
func (p *Platform) explainRefusedCreate(ctx context.Context, boot driver.Boot, err error) error {
	if boot.Kind == driver.BootFork {
		if notRunning := p.requireRunning(ctx, boot.ForkOf); errors.Is(notRunning, driver.ErrNotRunning) {
			return driver.WithAttribute(string(driver.BootFork), notRunning)
		}
	}
	if live, listErr := p.Summaries(ctx); listErr == nil && slices.Contains([]int{10, 50, 100}, len(live)) {
		return fmt.Errorf("%w. The environment has %d sandboxes, which is the most that some plans allow: destroy some, or upgrade",
			err, len(live))
	}
	return err
}

// findLost looks for the sandbox of a create that got no answer. Only the marker proves that one
// is this create's, and only a command can read it; so it looks in as few as it can.
func (p *Platform) findLost(ctx context.Context, input api.SandboxCreateInput, sent time.Time, cause error) (api.Sandbox, error) {
	cleared := map[string]bool{}
	var unproven []string
	for searchEnds := time.Now().Add(searchTime); ; {
		lastLook := time.Now().After(searchEnds)
		listed, err := p.list(ctx)
		if err != nil {
			return api.Sandbox{}, fmt.Errorf("%w. Looking for the sandbox failed too (%w): check the environment for one made at %s",
				cause, err, sent.UTC().Format(time.RFC3339))
		}
		unproven = nil
		booting := false
		for _, candidate := range listed {
			if cleared[candidate.Id] || !p.couldBe(candidate, input, sent) {
				continue
			}
			if candidate.Status == api.SandboxStatusRunning {
				ran, err := api.RunBriefly(ctx, p, input.EnvironmentId, candidate.Id, `echo "[$`+markerVariable+`]"`)
				if err == nil && strings.Contains(ran.SandboxExec.Stdout, (*input.Variables)[markerVariable]) {
					return candidate, nil
				}
				cleared[candidate.Id] = err == nil && strings.Contains(ran.SandboxExec.Stdout, "]")
			}
			if !cleared[candidate.Id] {
				unproven, booting = append(unproven, candidate.Id), booting || candidate.Status == api.SandboxStatusCreating
			}
		}
		if lastLook && (!booting || time.Since(searchEnds) > time.Minute) ||
			wait.Sleep(ctx, max(time.Second, time.Until(p.NextPoll(sent)))) != nil {
			break
		}
	}
	if len(unproven) > 0 {
		return api.Sandbox{}, fmt.Errorf("%w. It may have made one of %s, which could not be proved. They were left alone: "+
			"import or destroy the one that is yours", cause, strings.Join(unproven, ", "))
	}
	return api.Sandbox{}, fmt.Errorf("%w. No sandbox in the environment came from this request, so apply again", cause)
}

func (p *Platform) couldBe(candidate api.Sandbox, input api.SandboxCreateInput, sent time.Time) bool {
	sameIdle := input.IdleTimeoutMinutes == nil || candidate.IdleTimeoutMinutes == nil ||
		*input.IdleTimeoutMinutes == *candidate.IdleTimeoutMinutes
	return !p.madeHere(candidate.Id) && sameIdle && candidate.NetworkIsolation == *input.NetworkIsolation &&
		candidate.CreatedAt.After(sent.Add(time.Duration(p.clockOffset.Load())-clockSlack))
}
