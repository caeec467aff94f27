package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/image"
)

// adopt sets all that a platform can tell of a sandbox that was made elsewhere.
func (m *sandboxModel) adopt(ctx context.Context, sandbox driver.Sandbox, capabilities driver.Capabilities) {
	m.foundSandbox = newFoundSandbox(sandbox, m.location)

	m.AllLabels, m.ImageDigest = mapValue(sandbox.Labels), textOrNull(sandbox.ImageDigest)
	m.Hostname, m.NetworkName = textOrNull(sandbox.Hostname), textOrNull(sandbox.NetworkName)
	if sandbox.User != driver.Root {
		m.User = textOrNull(sandbox.User)
	}
	mounts := []mountModel{}
	for _, mount := range sandbox.Mounts {
		mounts = append(mounts, mountModel{types.StringValue(mount.VolumeID), types.StringValue(mount.Path),
			ifTrue(types.BoolValue(mount.ReadOnly))})
	}
	m.Mounts, _ = types.ListValueFrom(ctx, m.Mounts.ElementType(ctx), mounts)
	m.OnExpiry = textOrNull(string(sandbox.OnExpiry))
	m.IsolationClass, m.Image = types.StringValue(string(cmp.Or(sandbox.Isolation, capabilities.Isolation))), textOrNull(sandbox.Image)
	ports := []portModel{}
	for _, number := range slices.Sorted(maps.Keys(sandbox.URLs)) {
		ports = append(ports, portModel{Number: numberOrNull(number)})
	}
	m.Ports, _ = types.ListValueFrom(ctx, m.Ports.ElementType(ctx), ports)
}

// planAdoption takes an imported sandbox to be as configured, where the platform cannot say
// otherwise. It replaces nothing, runs nothing and sets no deadline.
func planAdoption(ctx context.Context, plan *sandboxModel, state sandboxModel, diagnostics *diag.Diagnostics) {
	plan.Status, plan.TTLEnforcement = state.Status, state.TTLEnforcement

	differs := func(attribute, found string) {
		diagnostics.AddAttributeError(path.Root(attribute), "The imported sandbox differs",
			fmt.Sprintf("Sandbox %s has %s, which an import does not change. Make the configuration match it, or do not import it.",
				state.ID.ValueString(), found))
	}
	if !plan.PrivateNetwork.IsUnknown() && !plan.PrivateNetwork.Equal(state.PrivateNetwork) {
		differs("private_network", "private_network = "+state.PrivateNetwork.String())
	}
	if !plan.OnExpiry.IsUnknown() && !state.OnExpiry.IsNull() && !plan.OnExpiry.Equal(state.OnExpiry) {
		differs("on_expiry", "on_expiry = "+state.OnExpiry.String())
	}
	for _, a := range sandboxArguments().changed(ctx, *plan, state) {
		reported := slices.Contains([]string{"hostname", "network_name", "mount"}, a.name) || a.name == "user" && state.observed.UserKnown
		if value := valuesOf(state)[a.name]; reported && fullyKnown(ctx, valuesOf(*plan)[a.name]) {
			differs(a.name, a.name+" = "+value.String())
		}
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
	if len(plan.Files.Elements())+len(plan.Variables.Elements())+len(plan.SecretNames.Elements())+len(plan.Setup.Elements()) > 0 {
		diagnostics.AddWarning("An import sends and runs nothing",
			"The sandbox is taken to have the files, variables and setup of the configuration. If it does not, apply with -replace.")
	}
	if !plan.TTL.IsNull() {
		diagnostics.AddAttributeWarning(path.Root("ttl"), "An import sets no deadline",
			"The sandbox keeps the lifetime that it has, which expires_at and ttl_enforcement show. "+
				"This ttl holds for the sandbox that replaces it.")
	}
}
