// Package provider is the Terraform side of the provider: schemas, plans and diagnostics.
// It asks a client what its platform can do, and names a platform only in vendor_arguments.go.
package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/platforms"
	"terraform-provider-sandbox/internal/support/forward"
)

type sandboxProvider struct{ options platforms.Options }

var (
	_ provider.ProviderWithActions   = (*sandboxProvider)(nil)
	_ provider.ProviderWithFunctions = (*sandboxProvider)(nil)
)

func (p *sandboxProvider) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName, response.Version = "sandbox", p.options.Version
}

func (p *sandboxProvider) Schema(_ context.Context, _ provider.SchemaRequest, response *provider.SchemaResponse) {
	response.Schema = schema.Schema{
		MarkdownDescription: "Ephemeral sandboxes, with one schema on several platforms.",
		Attributes: map[string]schema.Attribute{
			"platform": schema.StringAttribute{
				MarkdownDescription: "Where sandboxes run: " + codeList(platforms.Names()) +
					". Default: `SANDBOX_PLATFORM`, else the only platform block present, else `" +
					platforms.All[0].Name + "`. With no choice made, several blocks or a vendor's token in the environment are an error.",
				Optional:   true,
				Validators: []validator.String{stringvalidator.OneOf(platforms.Names()...)},
			},
			"default_labels": schema.MapAttribute{
				MarkdownDescription: "Labels for every sandbox and volume, under their own `labels`. Default: none.",
				ElementType:         types.StringType, Optional: true,
			},
			"reference_values": schema.MapAttribute{
				MarkdownDescription: "Values for `variable_references` by `Service.VAR`, on platforms that cannot resolve references. " +
					"They are read when a sandbox boots or gets new secrets, and never stored, so a change replaces nothing. Default: none.",
				ElementType: types.StringType, Optional: true, Sensitive: true,
				Validators: []validator.Map{eachValue(checkText)},
			},
		},
		Blocks: map[string]schema.Block{},
	}
	for _, platform := range platforms.All {
		response.Schema.Blocks[platform.Name] = platformBlock(platform)
	}
}

func (p *sandboxProvider) Configure(ctx context.Context, request provider.ConfigureRequest, response *provider.ConfigureResponse) {
	var name types.String
	var references, labels types.Map
	var withBlocks []string
	blocks := map[string]types.Object{}
	response.Diagnostics.Append(request.Config.GetAttribute(ctx, path.Root("platform"), &name)...)
	response.Diagnostics.Append(request.Config.GetAttribute(ctx, path.Root("reference_values"), &references)...)
	response.Diagnostics.Append(request.Config.GetAttribute(ctx, path.Root("default_labels"), &labels)...)
	for _, platform := range platforms.All {
		var block types.Object
		response.Diagnostics.Append(request.Config.GetAttribute(ctx, path.Root(platform.Name), &block)...)
		if blocks[platform.Name] = block; !block.IsNull() {
			withBlocks = append(withBlocks, platform.Name)
		}
	}
	if response.Diagnostics.HasError() {
		return
	}

	shared := connection{defaultLabels: labels, refreshed: &idSet{}, built: &idSet{}}
	if !name.IsUnknown() {
		platform, err := platforms.Choose(name.ValueString(), withBlocks)
		if err != nil {
			response.Diagnostics.AddAttributeError(path.Root("platform"), "Choose a platform", sentence(err))
			return
		}
		shared.settled = fullyKnown(ctx, blocks[platform.Name])
		opened, err := platform.Open(settingsOf(blocks[platform.Name]), p.options)
		if err != nil && shared.settled {
			response.Diagnostics.AddAttributeError(path.Root(platform.Name), "Invalid "+platform.Name+" settings", sentence(err))
			return
		}
		if err == nil {
			shared.client = client.New(opened, client.ReferenceValues{Values: stringMap(references), Pending: references.IsUnknown()})
		}
	}
	response.ResourceData, response.DataSourceData, response.ActionData = shared, shared, shared
	response.EphemeralResourceData, response.ListResourceData = shared, shared
}

func (p *sandboxProvider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return &sandboxResource{} },
		func() resource.Resource { return &templateResource{} },
		func() resource.Resource { return &checkpointResource{} },
		func() resource.Resource { return &execResource{} },
		func() resource.Resource { return &volumeResource{} },
	}
}

func (p *sandboxProvider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return &logsDataSource{} },
		func() datasource.DataSource { return &sandboxDataSource{} },
		func() datasource.DataSource { return &sandboxListDataSource{} },
		func() datasource.DataSource { return &checkpointDataSource{} },
		func() datasource.DataSource { return &checkpointListDataSource{} },
		func() datasource.DataSource { return &volumeDataSource{} },
		func() datasource.DataSource { return sbxenvDataSource{} },
	}
}

func (p *sandboxProvider) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{
		func() list.ListResource { return &sandboxResource{} },
		func() list.ListResource { return &checkpointResource{} },
	}
}

func (p *sandboxProvider) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	open := &tunnels{open: map[string]*forward.Listener{}}
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return &tunnelResource{tunnels: open} }}
}

func (p *sandboxProvider) Actions(context.Context) []func() action.Action {
	return []func() action.Action{func() action.Action { return &execAction{} }}
}

func (p *sandboxProvider) Functions(context.Context) []func() function.Function {
	return []func() function.Function{
		func() function.Function { return dotenvFunction{} },
		func() function.Function { return manifestDecoder{} },
		func() function.Function { return manifestEncoder{} },
	}
}
