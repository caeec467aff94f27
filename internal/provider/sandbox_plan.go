package provider

import (
	"context"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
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
	var state *sandboxModel
	if !request.State.Raw.IsNull() {
		recorded, ok := read[sandboxModel](ctx, request.State, diagnostics)
		if !ok {
			return
		}
		state = r.withPrivate(ctx, recorded, request.Private)
	}
	var imageErr error
	config.AllLabels = r.allLabels(ctx, config.Labels)
	config.ImageDigest, imageErr = r.planImageDigest(ctx, config.Image)
	plan := r.planNew(ctx, config, diagnostics)
	checkForkEgress(ctx, config, state != nil, diagnostics)
	switch {
	case state == nil:
		failed(diagnostics, "Cannot read the image", driver.IgnoreNotFound(imageErr)) // The apply may build it.
	case state.imported():
		plan.keep(config, *state, r.client == nil)
		planAdoption(ctx, &plan, *state, diagnostics)
	default:
		// On a replacement Terraform plans again with no state, so this can assume an update.
		sameImage := imageErr != nil && config.Image.Equal(state.Image)
		if sameImage {
			plan.ImageDigest = state.ImageDigest
		}
		missing := recall[[]string](ctx, request.Private, missingSourcesKey)
		changed := r.planUpdate(ctx, &plan, config, *state, missing, response)
		replacing := len(response.RequiresReplace) > 0
		reportMissingSources(ctx, plan.Files, replacing || changed.parts().Has(client.PartContents), diagnostics)
		reportMissingImage(imageErr, replacing || !sameImage, diagnostics)
		r.checkConflicts(ctx, plan, *state, changed, diagnostics)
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
	plan.URLs = r.planURLs(ctx, config, nil)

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
	if plan.PrivateHost = plan.PrivateAddress; plan.PrivateNetwork.ValueBool() {
		plan.PrivateHost = configuredOr(plan.Hostname, plan.PrivateAddress)
	}
	if plan.ImageDigest.IsNull() {
		plan.ImageDigest = unknownIf(r.client == nil || r.client.Supports(driver.FeatureImageDigest))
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

// planURLs leaves unknown each URL that the configuration does not decide, unless the sandbox in state has that port as it is.
func (r *sandboxResource) planURLs(ctx context.Context, config sandboxModel, state *sandboxModel) types.Map {
	if config.Ports.IsUnknown() {
		return types.MapUnknown(types.StringType)
	}
	urls := map[string]attr.Value{}
	for index, port := range config.ports(ctx) {
		number, known := strconv.Itoa(port.Number), fullyKnown(ctx, config.Ports.Elements()[index])
		switch {
		case port.Number == 0:
			return types.MapUnknown(types.StringType)
		case known && state != nil && slices.Contains(state.ports(ctx), port) && state.URLs.Elements()[number] != nil:
			urls[number] = state.URLs.Elements()[number]
		case known && r.settled && r.client.PlanURL(port) != "":
			urls[number] = types.StringValue(r.client.PlanURL(port))
		default:
			urls[number] = types.StringUnknown()
		}
	}
	return types.MapValueMust(types.StringType, urls)
}
