package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/quantity"
	"terraform-provider-sandbox/internal/process"
)

const (
	// resumptionKey holds a resumption in private state.
	resumptionKey = "resumption"
	// isolationKey holds, in private state, the class that a sandbox has. isolation_class is the one requested.
	isolationKey = "isolation"
)

// resumption is a sandbox's latest resume.
type resumption struct {
	At time.Time `json:"at"`
	// Unfinished makes it read as stopped, since it may run without its variables or services.
	Unfinished bool `json:"unfinished,omitempty"`
}

// actualIsolation returns the strongest class that a sandbox is known to have.
func (r *sandboxResource) actualIsolation(ctx context.Context, state sandboxModel, private privateState) driver.Isolation {
	actual := driver.Isolation(state.IsolationClass.ValueString())
	for _, known := range []driver.Isolation{recall[driver.Isolation](ctx, private, isolationKey),
		r.capabilities(driver.BootDefault).Isolation} {
		if known.Satisfies(actual) {
			actual = known
		}
	}
	return actual
}

func (r *sandboxResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	diagnostics := &response.Diagnostics
	plan, _ := read[sandboxModel](ctx, request.Plan, diagnostics)
	state, _ := read[sandboxModel](ctx, request.State, diagnostics)
	config, ok := read[sandboxModel](ctx, request.Config, diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "update", plan.Timeouts.Update, defaultCreateTimeout)
	defer cancel()
	state.isolation = r.actualIsolation(ctx, state, response.Private)

	var sandbox driver.Sandbox
	err := cmp.Or(r.confirmSandbox(ctx, state), verifyDeferredSources(ctx, &plan, state, diagnostics))
	if err == nil && !secretNames(config, plan.References).Equal(plan.SecretNames) {
		err = driver.AttributeErrorf("variables_wo",
			"the write-only arguments have other names than the plan showed, so nothing was changed: apply again")
	}
	if err == nil {
		sandbox, err = r.update(ctx, plan.withSecretsOf(config), state, response)
	}
	if errors.Is(err, driver.ErrNotFound) {
		err = errors.New("it has expired or been deleted since the plan: apply again to create it anew")
	}
	if _, died := errors.AsType[*process.ExitError](err); died {
		err = fmt.Errorf("%w\n\nIf the service cannot start from the files that the sandbox has, apply with -replace", err)
	}
	if failed(diagnostics, "Cannot update sandbox "+state.ID.ValueString(), err) {
		return
	}
	warnOf(sandbox, diagnostics)
	plan.fill(sandbox)
	diagnostics.Append(response.State.Set(ctx, plan)...)
	remember(ctx, response.Private, isolationKey, state.isolation, diagnostics)
	remember(ctx, response.Private, missingSourcesKey, missingSources(ctx, plan.Files), diagnostics)
	setIdentity(ctx, response.Identity, plan.ID, diagnostics)
}

func (r *sandboxResource) update(ctx context.Context, plan, state sandboxModel, response *resource.UpdateResponse) (driver.Sandbox, error) {
	id, lifetime, all := state.ID.ValueString(), plan.lifetime(), sandboxArguments()
	change, last := all.change(plan), recall[resumption](ctx, response.Private, resumptionKey)
	if state.imported() || lifetime.TTL == state.lifetime().TTL {
		change.TTL = 0
	} else {
		change.ExpiresAt = lifetime.Deadline(state.lifetimeStart(last))
	}
	if state.imported() {
		return driver.Sandbox{}, r.client.Update(ctx, id, change) // An import runs nothing.
	}
	rollout := client.Rollout{
		Spec: all.spec(ctx, plan), FinishResume: last.Unfinished, StartServices: state.Status.ValueString() != string(driver.StatusRunning),
	}
	if slices.ContainsFunc(all.changed(ctx, plan, state), func(a argument[sandboxModel, driver.Spec]) bool { return a.toChange != nil }) {
		rollout.Change = &change
	}
	began := time.Now()
	outcome, err := r.client.Converge(ctx, id, rollout)
	switch planned := lifetime.Deadline(began); {
	case outcome.Resumed:
		remember(ctx, response.Private, resumptionKey, resumption{At: began, Unfinished: err != nil}, &response.Diagnostics)
		if err == nil && !planned.IsZero() && !outcome.ExpiresAt.IsZero() &&
			outcome.ExpiresAt.Sub(planned).Abs() > time.Since(began)+driver.DeadlineSlack {
			response.Diagnostics.AddAttributeWarning(path.Root("ttl"), "The platform chose another deadline",
				fmt.Sprintf("Sandbox %s has resumed with %s to live, and the platform would not change that. "+
					"For the ttl as written, apply with -replace, which loses its files.",
					id, quantity.FormatDuration(time.Until(outcome.ExpiresAt).Round(time.Minute))))
		}
	case change.TTL != 0:
		if outcome.ExpiresAt = change.ExpiresAt; !change.ExpiresAt.IsZero() && change.ExpiresAt.Before(time.Now()) {
			response.Diagnostics.AddAttributeWarning(path.Root("ttl"), "The new ttl has already ended",
				fmt.Sprintf("A ttl counts from creation, so sandbox %s expires now. The next apply brings it back.", id))
		}
	}
	return outcome.Sandbox, err
}

func warnOf(sandbox driver.Sandbox, diagnostics *diag.Diagnostics) {
	if sandbox.Warning != "" {
		diagnostics.AddWarning("Sandbox "+sandbox.ID+" lacks something", sentence(errors.New(sandbox.Warning)))
	}
}

// lifetimeStart returns the latest of the sandbox's creation, its last resume and its last restart.
func (m sandboxModel) lifetimeStart(resumed resumption) time.Time {
	starts := []time.Time{timeOf(m.CreatedAt), resumed.At}
	if lifetime := m.lifetime(); lifetime.OnExpiry == driver.ExpiryRestart && lifetime.TTL != 0 && lifetime.TTL != driver.Forever {
		starts = append(starts, timeOf(m.ExpiresAt).Add(-lifetime.TTL))
	}
	return slices.MaxFunc(starts, time.Time.Compare)
}
