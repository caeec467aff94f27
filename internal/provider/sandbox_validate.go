package provider

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-sandbox/internal/client/driver"
)

func (r *sandboxResource) ValidateConfig(
	ctx context.Context, request resource.ValidateConfigRequest, response *resource.ValidateConfigResponse,
) {
	diagnostics := &response.Diagnostics
	config, ok := read[sandboxModel](ctx, request.Config, diagnostics)
	if !ok {
		return
	}
	atMostOne(diagnostics, path.Empty(), choice{"image", config.Image}, choice{"template", config.Template},
		choice{"checkpoint", config.Checkpoint}, choice{"fork_of", config.ForkOf})
	config.validateBoot(ctx, diagnostics)
	distinctVariables(diagnostics, variableMap{"variables", config.Variables},
		variableMap{"variable_references", config.References}, variableMap{"variables_wo", config.Secrets})
	validateFiles(ctx, config.Files, diagnostics)

	seen := repeats{}
	for index, service := range blocks[serviceModel](ctx, config.Services) {
		if at := path.Root("service").AtListIndex(index); !service.Name.IsNull() {
			atMostOne(diagnostics, at, choice{"command", service.Command}, choice{"argv", service.Argv}, choice{"args", service.Args})
			seen.check(diagnostics, at, "name", service.Name)
		}
	}
	for index, mount := range blocks[mountModel](ctx, config.Mounts) {
		seen.check(diagnostics, path.Root("mount").AtListIndex(index), "path", textOrNull(cleanPath(mount.Path)))
	}
	if len(config.Redeploy.Elements()) > 1 {
		diagnostics.AddAttributeError(path.Root("redeploy"), "Too many blocks", "A sandbox has one redeploy block: join their steps.")
	}
	if !config.NetworkName.IsNull() && !config.PrivateNetwork.IsUnknown() && !config.PrivateNetwork.ValueBool() {
		diagnostics.AddAttributeError(path.Root("network_name"), "Missing argument", "To join that network, set private_network = true.")
	}
	for index, port := range blocks[portModel](ctx, config.Ports) {
		at := path.Root("public_port").AtListIndex(index)
		seen.check(diagnostics, at, "number", port.Number)
		seen.check(diagnostics, at, "subdomain", port.Subdomain)
		seen.check(diagnostics, at, "host_port", port.HostPort)
	}
}

func (m sandboxModel) validateBoot(ctx context.Context, diagnostics *diag.Diagnostics) {
	if !m.Checkpoint.IsNull() && m.checkpointKey(ctx).IsNull() {
		diagnostics.AddAttributeError(path.Root("checkpoint"), "Invalid checkpoint",
			`The object has neither id nor name: pass a sandbox_checkpoint resource or data source, or { name = "..." }.`)
	}
	if m.Template.IsNull() || !fullyKnown(ctx, m.Template) {
		return
	}
	// Terraform drops the keys that it does not expect, so another resource would pass for an empty recipe.
	template := object[recipeModel](ctx, m.Template)
	unhashed := slices.ContainsFunc(fileEntries(ctx, template.Files),
		func(file driver.File) bool { return file.Source != "" && file.SourceHash == "" })
	if unhashed || template.ID.IsNull() && template.Steps.IsNull() || !template.ID.IsNull() && !template.ID.Equal(template.hash(ctx)) {
		diagnostics.AddAttributeError(path.Root("template"), "Invalid template",
			"The object does not hold a template's recipe: pass the whole resource, as in template = sandbox_template.example.")
	}
}

// repeats finds a value that two blocks give.
type repeats map[string]bool

func (r repeats) check(diagnostics *diag.Diagnostics, block path.Path, name string, value attr.Value) {
	if value.IsNull() || value.IsUnknown() {
		return
	}
	key := name + " " + value.String()
	if r[key] {
		diagnostics.AddAttributeError(block.AtName(name),
			"Duplicate "+name, fmt.Sprintf("An earlier block has the %s too: give each block its own.", key))
	}
	r[key] = true
}
