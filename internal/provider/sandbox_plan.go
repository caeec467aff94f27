package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/spec/quantity"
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
	if !request.State.Raw.IsNull() {
		state, ok := read[sandboxModel](ctx, request.State, diagnostics)
		if !ok {
			return
		}
		// On a replacement Terraform plans again with no state, so this can assume an update.
		response.RequiresReplace = r.planUpdate(ctx, &plan, config, state, diagnostics)
		warnOfMissingSources(ctx, plan.Files, diagnostics)
	}
	diagnostics.Append(response.Plan.Set(ctx, plan)...)
}

func (r *sandboxResource) planNew(ctx context.Context, config sandboxModel, diagnostics *diag.Diagnostics) sandboxModel {
	unknown := types.StringUnknown()
	spec := config.spec(ctx)
	plan := config
	plan.location = r.plannedLocation()
	plan.ID, plan.Status, plan.CreatedAt = unknown, unknown, unknown
	plan.Files = hashFiles(ctx, config.Files, diagnostics)
	plan.SpecHash = plan.hash(ctx)
	plan.Secrets, plan.ServiceSecrets = types.MapNull(types.StringType), types.MapNull(types.StringType)
	plan.SecretNames = listValue(client.Spec{
		Variables: client.Variables{Secret: keysOf(config.Secrets), References: keysOf(config.References)}, ServiceSecrets: keysOf(config.ServiceSecrets),
	}.SecretNames())
	if config.Secrets.IsUnknown() || config.ServiceSecrets.IsUnknown() || config.References.IsUnknown() {
		plan.SecretNames = types.ListUnknown(types.StringType)
	}
	if plan.OnExpiry.IsNull() {
		plan.OnExpiry = types.StringValue(string(client.ExpiryDelete))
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
		plan.Region, plan.ConnectCommand = unknownIf(capabilities.ReportsRegion), unknownIf(capabilities.ReportsConnect)
		plan.PrivateAddress = unknownIf(capabilities.ReportsAddress && !plan.PrivateNetwork.Equal(types.BoolValue(false)))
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
	plan.ExpiresAt = unknownIf(!plan.TTL.IsNull() && plan.lifetime().TTL != client.Forever)
	return plan
}

// keysOf keeps a name whose value is null, since one that is unknown in a plan may turn out so.
func keysOf(value types.Map) map[string]string {
	keys := map[string]string{}
	for key := range value.Elements() {
		keys[key] = ""
	}
	return keys
}

// refuseUnsupported passes over what an unknown value may yet make right. Terraform plans again once it is known.
func (r *sandboxResource) refuseUnsupported(ctx context.Context, config sandboxModel, spec client.Spec, diagnostics *diag.Diagnostics) {
	pending := map[string]bool{
		"image": config.Image.IsUnknown(), "template": config.Template.IsUnknown(),
		"fork_of": config.ForkOf.IsUnknown(), "allowed_egress": config.AllowedEgress.IsUnknown(), "private_network": config.PrivateNetwork.IsUnknown(),
		"ttl": config.TTL.IsUnknown(), "cpu": config.CPU.IsUnknown() || config.Memory.IsUnknown(),
		// An unknown id beside a known name would pass for a look-up by name.
		"checkpoint": !fullyKnown(ctx, config.Checkpoint),
	}
	for _, problem := range r.client.Check(spec) {
		if tied, ok := errors.AsType[*client.AttributeError](problem); !ok || !pending[tied.Attribute] {
			refuse(diagnostics, problem)
		}
	}
}

// planUpdate keeps what an existing sandbox keeps, and lists the attributes that need a new one.
func (r *sandboxResource) planUpdate(ctx context.Context, plan *sandboxModel, config, state sandboxModel, diagnostics *diag.Diagnostics) path.Paths {
	newDeadline := plan.ExpiresAt
	plan.location, plan.ID, plan.Region, plan.CreatedAt, plan.ExpiresAt = state.location, state.ID, state.Region, state.CreatedAt, state.ExpiresAt
	plan.URLs, plan.PrivateAddress, plan.ConnectCommand = state.URLs, state.PrivateAddress, state.ConnectCommand
	plan.Status = types.StringValue(string(client.StatusRunning))
	// A default is for a new sandbox: an imported one keeps the lifetime that it has.
	if config.TTL.IsNull() && (state.TTL.IsNull() || r.client == nil) {
		plan.TTL = state.TTL
	}
	if config.IsolationClass.IsNull() {
		plan.IsolationClass = state.IsolationClass
	}
	if (config.Secrets.IsUnknown() || config.ServiceSecrets.IsUnknown()) && !config.References.IsUnknown() && !state.imported() {
		plan.SecretNames = state.SecretNames
	}
	if state.imported() {
		planAdoption(ctx, plan, state, diagnostics)
		return nil
	}

	status := client.Status(state.Status.ValueString())
	sameTTL := sameParsed(plan.TTL, state.TTL, quantity.ParseTTL)
	if sameTTL {
		plan.TTLEnforcement = state.TTLEnforcement
	}
	if !sameTTL || status == client.StatusStopped {
		plan.ExpiresAt = newDeadline
	}
	sameBase := plan.boot(ctx).Kind == state.boot(ctx).Kind && plan.base(ctx).Equal(state.base(ctx))
	return changed(map[string]bool{
		"status": slices.Contains([]client.Status{client.StatusRunning, client.StatusDegraded, client.StatusStopped}, status),
		"ttl":    sameTTL || r.changesTTL(ctx, *plan, state),
		// Terraform passes over a path whose value is the same, so only the source that differs is marked.
		"image": sameBase, "template": sameBase, "checkpoint": sameBase, "fork_of": sameBase,
		"isolation_class":      plan.IsolationClass.Equal(state.IsolationClass),
		"cpu":                  plan.CPU.Equal(state.CPU),
		"memory":               sameParsed(plan.Memory, state.Memory, quantity.ParseSize),
		"on_expiry":            plan.OnExpiry.Equal(state.OnExpiry),
		"idle_timeout":         sameParsed(plan.IdleTimeout, state.IdleTimeout, quantity.ParseDuration),
		"variables":            sameTexts(ctx, plan.Variables, state.Variables),
		"variable_references":  sameTexts(ctx, plan.References, state.References),
		"variables_wo_version": plan.SecretsVersion.Equal(state.SecretsVersion),
		"secret_names":         plan.SecretNames.Equal(state.SecretNames),
		"kit":                  plan.Kits.Equal(state.Kits),
		"env_groups":           plan.EnvGroups.Equal(state.EnvGroups),
		"workdir":              plan.Workdir.Equal(state.Workdir),
		"setup":                plan.Setup.Equal(state.Setup),
		"file":                 plan.Files.Equal(state.Files),
		"service":              plan.Services.Equal(state.Services),
		"private_network":      plan.PrivateNetwork.Equal(state.PrivateNetwork),
		"allowed_egress":       plan.AllowedEgress.Equal(state.AllowedEgress),
		"public_port":          plan.Ports.Equal(state.Ports),
	})
}

// sameTexts takes a null map and an empty one for the same.
func sameTexts(ctx context.Context, a, b types.Map) bool {
	return fullyKnown(ctx, a, b) && maps.Equal(stringMap(a), stringMap(b))
}

func (r *sandboxResource) changesTTL(ctx context.Context, plan, state sandboxModel) bool {
	if r.client == nil {
		return false
	}
	capabilities := r.client.Capabilities(plan.boot(ctx).Kind)
	if plan.TTL.IsUnknown() {
		return capabilities.TTLChange == client.TTLAnyChange
	}
	return capabilities.ChangesTTL(state.lifetime().TTL, plan.lifetime().TTL)
}

// planAdoption takes an imported sandbox to be as configured, where the platform cannot say
// otherwise. It replaces nothing, runs nothing and sets no deadline.
func planAdoption(ctx context.Context, plan *sandboxModel, state sandboxModel, diagnostics *diag.Diagnostics) {
	plan.Status, plan.TTLEnforcement = state.Status, state.TTLEnforcement
	differs := func(attribute, found string) {
		diagnostics.AddAttributeError(path.Root(attribute), "The imported sandbox differs",
			fmt.Sprintf("Sandbox %s has %s, which cannot change in place. Make the configuration match it, or do not import it.", state.ID.ValueString(), found))
	}
	if !plan.PrivateNetwork.IsUnknown() && !plan.PrivateNetwork.Equal(state.PrivateNetwork) {
		differs("private_network", "private_network = "+state.PrivateNetwork.String())
	}
	if !plan.OnExpiry.IsUnknown() && !state.OnExpiry.IsNull() && !plan.OnExpiry.Equal(state.OnExpiry) {
		differs("on_expiry", "on_expiry = "+state.OnExpiry.String())
	}
	if plan.IsolationClass.ValueString() == string(client.MicroVM) && !plan.IsolationClass.Equal(state.IsolationClass) {
		differs("isolation_class", "isolation_class = "+state.IsolationClass.String())
	}
	if plan.Image.ValueString() != "" && !state.Image.IsNull() && !sameParsed(plan.Image, state.Image, fullImageName) {
		differs("image", "image = "+state.Image.String())
	}
	for _, port := range blocks[portModel](ctx, plan.Ports) {
		if number := strconv.FormatInt(port.Number.ValueInt64(), 10); number != "0" && state.URLs.Elements()[number] == nil {
			differs("public_port", "no public port "+number)
		}
	}
	if !plan.TTL.IsNull() {
		diagnostics.AddAttributeWarning(path.Root("ttl"), "An import sets no deadline",
			"The sandbox keeps the lifetime that it has, which expires_at and ttl_enforcement show. This ttl holds for the sandbox that replaces it.")
	}
}
