package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/spec/quantity"
)

// resumptionKey holds a resumption in private state.
const resumptionKey = "resumption"

// resumption is a sandbox's latest resume.
type resumption struct {
	At time.Time `json:"at"`
	// Unfinished makes it read as stopped, since it may run without its variables or services.
	Unfinished bool `json:"unfinished,omitempty"`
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
	sandbox, err := r.update(ctx, plan, state, config.spec(ctx), response)
	if errors.Is(err, client.ErrNotFound) {
		err = errors.New("it has expired or been deleted since the plan: apply again to create it anew")
	}
	if _, died := errors.AsType[*client.ExitError](err); died {
		err = fmt.Errorf("%w\n\nIf the service cannot start from the files that the sandbox has, apply with -replace", err)
	}
	if failed(diagnostics, "Cannot update sandbox "+state.ID.ValueString(), err) {
		return
	}
	plan.fill(sandbox)
	diagnostics.Append(response.State.Set(ctx, plan)...)
	setIdentity(ctx, response.Identity, plan.ID, diagnostics)
}

func (r *sandboxResource) update(ctx context.Context, plan, state sandboxModel, spec client.Spec, response *resource.UpdateResponse) (sandbox client.Sandbox, err error) {
	if err := r.confirmSandbox(ctx, state); err != nil {
		return sandbox, err
	}
	id, lifetime := state.ID.ValueString(), plan.lifetime()
	mends := !plan.Status.Equal(state.Status)
	resumes := mends && state.Status.ValueString() == string(client.StatusStopped)
	if resumes {
		sandbox, err = r.resume(ctx, id, spec, lifetime, response)
	} else if mends {
		sandbox, err = r.client.Revive(ctx, id, spec)
	}
	change := client.Change{Name: spec.Name, Labels: spec.Labels}
	if !resumes && !state.imported() && state.lifetime().TTL != lifetime.TTL {
		change.TTL, change.ExpiresAt = lifetime.TTL, lifetime.Deadline(state.lifetimeStart(recall[resumption](ctx, response.Private, resumptionKey)))
		if sandbox.ExpiresAt = change.ExpiresAt; !change.ExpiresAt.IsZero() && change.ExpiresAt.Before(time.Now()) {
			response.Diagnostics.AddAttributeWarning(path.Root("ttl"), "The new ttl has already ended",
				fmt.Sprintf("A ttl counts from creation, so sandbox %s expires now. The next apply brings it back.", id))
		}
	}
	if err == nil && (change.TTL != 0 || !plan.Name.Equal(state.Name) || !plan.Labels.Equal(state.Labels)) {
		err = r.client.Update(ctx, id, change)
	}
	return sandbox, err
}

func (r *sandboxResource) resume(ctx context.Context, id string, spec client.Spec, lifetime client.Lifetime, response *resource.UpdateResponse) (client.Sandbox, error) {
	began := time.Now()
	sandbox, err := r.client.Resume(ctx, id, spec)
	remember(ctx, response.Private, resumptionKey, resumption{At: began, Unfinished: err != nil}, &response.Diagnostics)
	if planned := lifetime.Deadline(began); err == nil && !planned.IsZero() && !sandbox.ExpiresAt.IsZero() && sandbox.ExpiresAt.Sub(planned).Abs() > time.Since(began)+client.DeadlineSlack {
		response.Diagnostics.AddAttributeWarning(path.Root("ttl"), "The platform chose another deadline",
			fmt.Sprintf("Sandbox %s has resumed with %s to live, and the platform would not change that. For the ttl as written, apply with -replace, which loses its files.",
				id, quantity.FormatDuration(time.Until(sandbox.ExpiresAt).Round(time.Minute))))
	}
	return sandbox, err
}

// lifetimeStart gives the latest of the sandbox's creation, its last resume and its last restart.
func (m sandboxModel) lifetimeStart(resumed resumption) time.Time {
	starts := []time.Time{timeOf(m.CreatedAt), resumed.At}
	if lifetime := m.lifetime(); lifetime.OnExpiry == client.ExpiryRestart && lifetime.TTL != 0 && lifetime.TTL != client.Forever {
		starts = append(starts, timeOf(m.ExpiresAt).Add(-lifetime.TTL))
	}
	return slices.MaxFunc(starts, time.Time.Compare)
}
