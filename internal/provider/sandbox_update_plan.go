package provider

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/quantity"
)

// keep gives a plan what an existing sandbox keeps whatever changes in place.
func (m *sandboxModel) keep(config, state sandboxModel, platformUnknown bool) {
	m.location, m.ID, m.Region, m.CreatedAt, m.ExpiresAt = state.location, state.ID, state.Region, state.CreatedAt, state.ExpiresAt
	m.URLs, m.PrivateAddress, m.PrivateHost, m.ConnectCommand = state.URLs, state.PrivateAddress, state.PrivateHost, state.ConnectCommand
	m.Status = types.StringValue(string(driver.StatusRunning))
	if m.localDigest().IsNull() {
		m.ImageDigest = state.ImageDigest
	}
	// A default is for a new sandbox: an imported one keeps the lifetime that it has.
	if config.TTL.IsNull() && (state.TTL.IsNull() || platformUnknown) {
		m.TTL = state.TTL
	}
	if config.IsolationClass.IsNull() {
		m.IsolationClass = state.IsolationClass
	}
}

// keepEquivalents gives a plan the state's spelling of values that differ only in what no sandbox sees, so that they plan nothing.
func (m *sandboxModel) keepEquivalents(ctx context.Context, state sandboxModel) {
	// What a fork's source may reach matters only to the check of the configuration.
	if !m.ForkOf.IsNull() && !state.ForkOf.IsNull() &&
		object[forkModel](ctx, m.ForkOf).sourceModel == object[forkModel](ctx, state.ForkOf).sourceModel {
		m.ForkOf = state.ForkOf
	}
	// The first release's state has null for a template's files, and for all_labels.
	if !m.Template.IsNull() && !state.Template.IsNull() && fullyKnown(ctx, m.Template) {
		recorded := object[recipeModel](ctx, state.Template).Files
		if recorded.IsNull() && len(object[recipeModel](ctx, m.Template).Files.Elements()) == 0 &&
			withAttribute(ctx, m.Template, "file", recorded).Equal(state.Template) {
			m.Template = state.Template
		}
	}
	if state.AllLabels.IsNull() && sameTexts(ctx, m.AllLabels, state.Labels) && sameTexts(ctx, m.Labels, state.Labels) {
		m.AllLabels = state.AllLabels
	}
}

// planUpdate turns the plan of a new sandbox into that of an existing one. It returns the arguments that change, and
// puts those that need a new sandbox in the response.
func (r *sandboxResource) planUpdate(
	ctx context.Context, plan *sandboxModel, config, state sandboxModel, missing []string, response *resource.ModifyPlanResponse,
) sandboxArgumentList {
	fresh, status := *plan, driver.Status(state.Status.ValueString())
	plan.keep(config, state, r.client == nil)
	plan.keepEquivalents(ctx, state)
	sameTTL := sameParsed(plan.TTL, state.TTL, quantity.ParseTTL)
	if sameTTL && sameParsed(plan.IdleTimeout, state.IdleTimeout, quantity.ParseDuration) {
		plan.TTLEnforcement = state.TTLEnforcement
	}
	if !sameTTL || status == driver.StatusStopped || plan.renews(ctx, state) {
		plan.ExpiresAt = fresh.ExpiresAt
	}
	compared := *plan
	if len(missing) > 0 {
		compared.Files = deferMissingSources(ctx, plan, config, state, missing)
	}
	changed, capabilities := sandboxArguments().changed(ctx, compared, state), r.capabilities()
	if plan.SpecHash = state.SpecHash; changed.parts().Has(client.PartContents | client.PartSecrets) {
		plan.SpecHash = sandboxArguments().hash(ctx, *plan)
	}
	if state.observed.Drifted {
		plan.URLs = fresh.URLs
	} else if changed.parts().Has(client.PartSettings) {
		plan.URLs = r.planURLs(ctx, config, &state)
	}
	response.RequiresReplace = changed.needingNew(ctx, compared, state, capabilities)
	if response.RequiresReplace.Contains(path.Root("image")) {
		response.RequiresReplace.Append(path.Root("image_digest")) // Terraform passes over a path whose value is the same.
	}
	if !slices.Contains([]driver.Status{driver.StatusRunning, driver.StatusDegraded, driver.StatusStopped}, status) {
		response.RequiresReplace.Append(path.Root("status"))
	}
	if plan.SecretNames.IsUnknown() && !changed.parts().Has(client.PartSecrets) || !secretsChangeInPlace(ctx, *plan, state, capabilities) {
		r.planSecretNames(plan, state, response)
	}
	return changed
}

// planSecretNames replaces a sandbox whose secrets have other names, where a plan can still do that.
func (r *sandboxResource) planSecretNames(plan *sandboxModel, state sandboxModel, response *resource.ModifyPlanResponse) {
	names := plan.SecretNames
	if plan.SecretNames = state.SecretNames; names.Equal(state.SecretNames) || names.IsUnknown() {
		return // Update checks the names that were unknown.
	}
	// Terraform plans each update again as it applies, with no refresh, and then the action may not change.
	// An ephemeral value can have other names by then, so that too is left to Update, which says so plainly.
	planned, recorded := valuesOf(*plan), valuesOf(state)
	updating := len(response.RequiresReplace) == 0 && !maps.EqualFunc(planned, recorded, attr.Value.Equal)
	if updating && !r.refreshed.has(state.ID) {
		response.Diagnostics.AddAttributeWarning(path.Root("variables_wo"), "The secrets have other names",
			"That replaces the sandbox, which takes a plan with a refresh.")
		return
	}
	plan.SecretNames = names
	response.RequiresReplace.Append(path.Root("secret_names"))
}

// checkConflicts refuses a change that the platform can already tell would fail, before it costs the sandbox that runs.
func (r *sandboxResource) checkConflicts(
	ctx context.Context, plan, state sandboxModel, changed sandboxArgumentList, diagnostics *diag.Diagnostics,
) {
	if !r.settled || len(changed) == 0 && !state.observed.Drifted {
		return
	}
	names := map[string]bool{"public_port": state.observed.Drifted}
	for _, a := range changed {
		names[a.name] = true
	}
	names["hostname"] = (names["hostname"] || names["network_name"] || names["private_network"]) && !plan.NetworkName.IsUnknown()
	// A step may add a service's user.
	names["service"] = names["service"] && !names["setup"] && (!names["file"] || len(plan.Redeploy.Elements()) == 0)
	sameBase := !slices.ContainsFunc(bootArguments(), func(a sandboxArgument) bool { return names[a.name] })
	for _, problem := range r.client.CheckConflicts(ctx, state.ID.ValueString(), sandboxArguments().spec(ctx, plan), sameBase) {
		if name, _, _ := strings.Cut(problem.Attribute, "."); names[name] {
			failed(diagnostics, "Cannot change sandbox "+state.ID.ValueString(), problem)
		}
	}
}
