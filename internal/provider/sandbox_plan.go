package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/image"
	"terraform-provider-sandbox/internal/formats/quantity"
)

// ModifyPlan derives the whole plan from the configuration and the state. It reads neither the
// clock nor the network, so a saved plan stays valid and planning needs no credentials.
func (r *sandboxResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	if request.Plan.Raw.IsNull() {
		return
	}
	diagnostics := &response.Diagnostics
	config, ok := read[sandboxModel](ctx, request.Config, diagnostics)
	if !ok {
		return
	}
	plan := r.planNew(ctx, config, diagnostics)
	checkForkEgress(ctx, config, !request.State.Raw.IsNull(), diagnostics)
	if !request.State.Raw.IsNull() {
		state, ok := read[sandboxModel](ctx, request.State, diagnostics)
		if !ok {
			return
		}
		// On a replacement Terraform plans again with no state, so this can assume an update.
		state.isolation = r.actualIsolation(ctx, state, request.Private)
		missing := recall[[]string](ctx, request.Private, missingSourcesKey)
		response.RequiresReplace = r.planUpdate(ctx, &plan, config, state, missing, diagnostics)
		if !state.imported() {
			r.planSecretNames(&plan, state, response)
			reportMissingSources(ctx, plan.Files, len(response.RequiresReplace) > 0, diagnostics)
		}
	}
	diagnostics.Append(response.Plan.Set(ctx, plan)...)
}

func (r *sandboxResource) planNew(ctx context.Context, config sandboxModel, diagnostics *diag.Diagnostics) sandboxModel {
	unknown := types.StringUnknown()
	spec := sandboxArguments().spec(ctx, config)
	plan := config
	plan.location = r.plannedLocation()
	plan.ID, plan.Status, plan.CreatedAt = unknown, unknown, unknown
	plan.Files = hashFiles(ctx, config.Files, types.String.IsNull, diagnostics)
	plan.SpecHash = sandboxArguments().hash(ctx, plan)
	plan.Secrets, plan.ServiceSecrets = types.MapNull(types.StringType), types.MapNull(types.StringType)
	plan.SecretNames = secretNames(config, config.References)
	if plan.OnExpiry.IsNull() {
		plan.OnExpiry = types.StringValue(string(driver.ExpiryDelete))
	}
	if plan.PrivateNetwork.IsNull() {
		plan.PrivateNetwork = types.BoolValue(false)
	}
	plan.URLs = urlsValue(nil)
	if config.Ports.IsUnknown() || len(spec.Network.Ports) > 0 {
		plan.URLs = types.MapUnknown(types.StringType)
	}

	plan.TTLEnforcement, plan.Region, plan.PrivateAddress, plan.ConnectCommand = unknown, unknown, unknown, unknown
	defaultTTL, defaultIsolation := unknown, unknown
	if r.client != nil {
		r.refuseUnsupported(ctx, config, spec, diagnostics)
		capabilities := r.client.Capabilities(spec.Boot.Kind)
		defaultTTL, defaultIsolation = types.StringNull(), types.StringValue(string(capabilities.Isolation))
		if capabilities.DefaultTTL != 0 {
			defaultTTL = types.StringValue(quantity.FormatDuration(capabilities.DefaultTTL))
		}
		plan.Region, plan.ConnectCommand = unknownIf(capabilities.Supports(driver.FeatureRegion)),
			unknownIf(capabilities.Supports(driver.FeatureConnectCommand))
		plan.PrivateAddress = unknownIf(capabilities.Supports(driver.FeaturePrivateAddress) && !plan.PrivateNetwork.Equal(types.BoolValue(false)))
		if !config.TTL.IsUnknown() && !config.IdleTimeout.IsUnknown() {
			plan.TTLEnforcement = types.StringValue(string(capabilities.EnforcementOf(spec.Lifetime)))
		}
	}
	if plan.TTL.IsNull() {
		plan.TTL = defaultTTL
	}
	if plan.IsolationClass.IsNull() {
		plan.IsolationClass = defaultIsolation
	}
	plan.ExpiresAt = unknownIf(!plan.TTL.IsNull() && plan.lifetime().TTL != driver.Forever)
	return plan
}

// refuseUnsupported passes over what an unknown value may yet make right. Terraform plans again once it is known.
func (r *sandboxResource) refuseUnsupported(ctx context.Context, config sandboxModel, spec driver.Spec, diagnostics *diag.Diagnostics) {
	pending := map[string]bool{
		"image": config.Image.IsUnknown(), "template": config.Template.IsUnknown(),
		"fork_of": config.ForkOf.IsUnknown(), "allowed_egress": config.AllowedEgress.IsUnknown(),
		"private_network": config.PrivateNetwork.IsUnknown(),
		"ttl":             config.TTL.IsUnknown(), "cpu": config.CPU.IsUnknown() || config.Memory.IsUnknown(),
		// An unknown id beside a known name would pass for a look-up by name.
		"checkpoint": !fullyKnown(ctx, config.Checkpoint),
	}
	for _, problem := range r.client.Check(spec) {
		if !pending[problem.Attribute] {
			refuse(diagnostics, problem)
		}
	}
}

// checkForkEgress refuses a new fork that would escape its source's egress rules unasked, and warns of one that has.
func checkForkEgress(ctx context.Context, config sandboxModel, exists bool, diagnostics *diag.Diagnostics) {
	source := object[forkModel](ctx, config.ForkOf).AllowedEgress
	switch {
	case !config.AllowedEgress.IsNull() || !fullyKnown(ctx, source) || !(driver.Network{AllowedEgress: stringList(source)}).Restricted():
	case exists:
		diagnostics.AddAttributeWarning(path.Root("fork_of"), "The fork has the open internet", sentence(client.ErrForkOpensEgress))
	default:
		failed(diagnostics, "The fork would have the open internet", client.ErrForkOpensEgress)
	}
}

// planUpdate keeps what an existing sandbox keeps, and lists the attributes that need a new one.
func (r *sandboxResource) planUpdate(
	ctx context.Context, plan *sandboxModel, config, state sandboxModel, missing []string, diagnostics *diag.Diagnostics,
) path.Paths {
	newDeadline := plan.ExpiresAt
	plan.location, plan.ID, plan.Region, plan.CreatedAt, plan.ExpiresAt = state.location, state.ID,
		state.Region, state.CreatedAt, state.ExpiresAt
	plan.URLs, plan.PrivateAddress, plan.ConnectCommand = state.URLs, state.PrivateAddress, state.ConnectCommand
	plan.Status = types.StringValue(string(driver.StatusRunning))
	// A default is for a new sandbox: an imported one keeps the lifetime that it has.
	if config.TTL.IsNull() && (state.TTL.IsNull() || r.client == nil) {
		plan.TTL = state.TTL
	}
	if config.IsolationClass.IsNull() {
		plan.IsolationClass = state.IsolationClass
	}
	if state.imported() {
		planAdoption(ctx, plan, state, diagnostics)
		return nil
	}

	status := driver.Status(state.Status.ValueString())
	sameTTL := sameParsed(plan.TTL, state.TTL, quantity.ParseTTL)
	if sameTTL {
		plan.TTLEnforcement = state.TTLEnforcement
	}
	if !sameTTL || status == driver.StatusStopped {
		plan.ExpiresAt = newDeadline
	}
	// What a fork's source may reach matters only to the check of the configuration, so its change alone plans nothing.
	if !plan.ForkOf.IsNull() && !state.ForkOf.IsNull() &&
		object[forkModel](ctx, plan.ForkOf).sourceModel == object[forkModel](ctx, state.ForkOf).sourceModel {
		plan.ForkOf = state.ForkOf
	}
	plan.SpecHash = state.SpecHash
	compared := *plan
	if len(missing) > 0 {
		compared.Files = deferMissingSources(ctx, plan, config, state, missing)
	}
	replace := sandboxArguments().changed(ctx, compared, state).needingNew(compared, state, r.capabilities(driver.BootDefault))
	if !slices.Contains([]driver.Status{driver.StatusRunning, driver.StatusDegraded, driver.StatusStopped}, status) {
		replace.Append(path.Root("status"))
	}
	return replace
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

// planAdoption takes an imported sandbox to be as configured, where the platform cannot say
// otherwise. It replaces nothing, runs nothing and sets no deadline.
func planAdoption(ctx context.Context, plan *sandboxModel, state sandboxModel, diagnostics *diag.Diagnostics) {
	plan.Status, plan.TTLEnforcement = state.Status, state.TTLEnforcement
	differs := func(attribute, found string) {
		diagnostics.AddAttributeError(path.Root(attribute), "The imported sandbox differs",
			fmt.Sprintf("Sandbox %s has %s, which cannot change in place. Make the configuration match it, or do not import it.",
				state.ID.ValueString(), found))
	}
	if !plan.PrivateNetwork.IsUnknown() && !plan.PrivateNetwork.Equal(state.PrivateNetwork) {
		differs("private_network", "private_network = "+state.PrivateNetwork.String())
	}
	if !plan.OnExpiry.IsUnknown() && !state.OnExpiry.IsNull() && !plan.OnExpiry.Equal(state.OnExpiry) {
		differs("on_expiry", "on_expiry = "+state.OnExpiry.String())
	}
	if !state.isolation.Satisfies(driver.Isolation(plan.IsolationClass.ValueString())) {
		differs("isolation_class", "isolation_class = "+state.IsolationClass.String())
	}
	if plan.Image.ValueString() != "" && !state.Image.IsNull() && !sameParsed(plan.Image, state.Image, image.FullName) {
		differs("image", "image = "+state.Image.String())
	}
	for _, port := range blocks[portModel](ctx, plan.Ports) {
		if number := strconv.FormatInt(port.Number.ValueInt64(), 10); number != "0" && state.URLs.Elements()[number] == nil {
			differs("public_port", "no public port "+number)
		}
	}
	if !plan.TTL.IsNull() {
		diagnostics.AddAttributeWarning(path.Root("ttl"), "An import sets no deadline",
			"The sandbox keeps the lifetime that it has, which expires_at and ttl_enforcement show. "+
				"This ttl holds for the sandbox that replaces it.")
	}
}
