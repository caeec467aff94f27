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
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/quantity"
	"terraform-provider-sandbox/internal/process"
)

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
	state = *r.withPrivate(ctx, state, response.Private)
	var outcome client.Outcome
	err := cmp.Or(r.confirmSandbox(ctx, state), verifyDeferredSources(ctx, &plan, state, diagnostics))
	if err == nil && !secretNames(config, plan.References).Equal(plan.SecretNames) {
		err = driver.AttributeErrorf("variables_wo",
			"the write-only arguments have other names than the plan showed, so nothing was changed: apply again")
	}
	if err == nil {
		outcome, err = r.update(ctx, plan.withSecretsOf(config), state, response)
	}
	if errors.Is(err, driver.ErrNotFound) {
		err = errors.New("it has expired or been deleted since the plan: apply again to create it anew")
	}
	if _, died := errors.AsType[*process.ExitError](err); died && !outcome.Deploying {
		err = fmt.Errorf("%w\n\nIf the service cannot start from the files that the sandbox has, apply with -replace", err)
	}
	if failed(diagnostics, "Cannot update sandbox "+state.ID.ValueString(), err) {
		if !outcome.Configured {
			return
		}
		// The rest has changed, a renewal included. With these as they were, the next apply tries again.
		sandboxArguments().restore(&plan, state, client.Deployed)
		plan.SpecHash, plan.SecretNames = state.SpecHash, state.SecretNames
		if !outcome.Deploying {
			plan.Status = types.StringValue(string(driver.StatusDegraded))
		}
	}
	warnOf(outcome.Sandbox, diagnostics)
	plan.fill(ctx, outcome.Sandbox)
	if outcome.NewRevision != "" {
		remember(ctx, response.Private, revisionKey, outcome.NewRevision, diagnostics)
	}
	remember(ctx, response.Private, observationKey, observation{Outdated: outcome.Outdated}, diagnostics)
	diagnostics.Append(response.State.Set(ctx, plan)...)
	remember(ctx, response.Private, isolationKey, state.isolation, diagnostics)
	remember(ctx, response.Private, missingSourcesKey, missingSources(ctx, plan.Files), diagnostics)
	setIdentity(ctx, response.Identity, plan.ID, diagnostics)
}

func (r *sandboxResource) update(ctx context.Context, plan, state sandboxModel, response *resource.UpdateResponse) (client.Outcome, error) {
	id, lifetime, all := state.ID.ValueString(), plan.lifetime(), sandboxArguments()
	change, last := all.change(plan), recall[resumption](ctx, response.Private, resumptionKey)
	began, renewing := time.Now(), plan.renews(ctx, state)
	switch {
	case state.imported():
		change.TTL = 0
		return client.Outcome{}, r.client.Update(ctx, id, change) // An import runs nothing.
	case renewing:
		change.ExpiresAt = lifetime.Deadline(began)
	case lifetime.TTL == state.lifetime().TTL:
		change.TTL = 0
	default:
		change.ExpiresAt = lifetime.Deadline(state.lifetimeStart(last))
	}
	rollout := client.Rollout{
		Spec: all.spec(ctx, plan), Changed: all.changed(ctx, plan, state).parts(), Change: change,
		Previous: all.spec(ctx, state), PreviousSecrets: variableSecretNames(state),
		KnownRevision: recall[string](ctx, response.Private, revisionKey),
		FinishResume:  last.Unfinished, StartServices: state.Status.ValueString() != string(driver.StatusRunning),
	}
	if state.observed.Drifted {
		rollout.Changed |= client.PartSettings
	}
	if !plan.SecretNames.Equal(state.SecretNames) {
		rollout.Changed |= client.PartSecrets
	}
	outcome, err := r.client.Converge(ctx, id, rollout)
	switch planned := lifetime.Deadline(began); {
	case outcome.Resumed:
		remember(ctx, response.Private, resumptionKey, resumption{At: began, Unfinished: err != nil && !outcome.Deploying}, &response.Diagnostics)
		if err == nil && !planned.IsZero() && !outcome.ExpiresAt.IsZero() &&
			outcome.ExpiresAt.Sub(planned).Abs() > time.Since(began)+driver.DeadlineSlack {
			response.Diagnostics.AddAttributeWarning(path.Root("ttl"), "The platform chose another deadline",
				fmt.Sprintf("Sandbox %s has resumed with %s to live, and the platform would not change that. "+
					"For the ttl as written, apply with -replace, which loses its files.",
					id, quantity.FormatDuration(time.Until(outcome.ExpiresAt).Round(time.Minute))))
		}
	case change.TTL != 0:
		if renewing && outcome.Configured {
			remember(ctx, response.Private, resumptionKey, resumption{At: began}, &response.Diagnostics)
		}
		if outcome.ExpiresAt = change.ExpiresAt; !change.ExpiresAt.IsZero() && change.ExpiresAt.Before(time.Now()) {
			response.Diagnostics.AddAttributeWarning(path.Root("ttl"), "The new ttl has already ended",
				fmt.Sprintf("A ttl counts from the creation or the last renewal, so sandbox %s expires now. The next apply brings it back.", id))
		}
	}
	return outcome, err
}

func warnOf(sandbox driver.Sandbox, diagnostics *diag.Diagnostics) {
	if sandbox.Warning != "" {
		diagnostics.AddWarning("Sandbox "+sandbox.ID+" lacks something", sentence(errors.New(sandbox.Warning)))
	}
}

// lifetimeStart returns the latest of the sandbox's creation, its last resume or renewal, and its last restart.
func (m sandboxModel) lifetimeStart(resumed resumption) time.Time {
	starts := []time.Time{timeOf(m.CreatedAt), resumed.At}
	if lifetime := m.lifetime(); lifetime.OnExpiry == driver.ExpiryRestart && lifetime.TTL != 0 && lifetime.TTL != driver.Forever {
		starts = append(starts, timeOf(m.ExpiresAt).Add(-lifetime.TTL))
	}
	return slices.MaxFunc(starts, time.Time.Compare)
}
