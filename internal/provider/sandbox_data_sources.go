package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
)

func foundSandboxAttributes() map[string]schema.Attribute {
	all := foundAttributes()
	maps.Copy(all, map[string]schema.Attribute{
		"labels":          foundTexts("The labels that the platform holds."),
		"status":          foundText("`creating`, `running`, `stopped`, `degraded` or `failed`."),
		"region":          foundText("Where it runs, on a platform that has regions."),
		"expires_at":      foundText("Its deadline, in RFC 3339, where it has one that the platform reports."),
		"ttl_enforcement": foundText("What ends it if nobody destroys it: `deadline`, `idle` or `none`. Null where the platform does not say."),
		"private_network": schema.BoolAttribute{MarkdownDescription: "Whether it is on a private network.", Computed: true},
		"private_address": foundText("Its address there, on a platform that gives one."),
		"private_host":    foundText("What a peer dials: its host name, or else that address."),
		"urls":            foundTexts("The URL of each public port, by its number."),
		"connect_command": foundText("What a person types to get a shell in it, on a platform that has a way."),
	})
	return all
}

type sandboxDataSource struct{ dataSourceBase }

func (d *sandboxDataSource) Metadata(_ context.Context, request datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName
}

func (d *sandboxDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = schema.Schema{
		MarkdownDescription: "One sandbox in the provider's scope. It is an error if none matches, or several do. " + supportedOn(),
		Attributes:          lookedUp(foundSandboxAttributes(), driver.FeatureFindByName),
	}
}

func (d *sandboxDataSource) ValidateConfig(
	ctx context.Context, request datasource.ValidateConfigRequest, response *datasource.ValidateConfigResponse,
) {
	if config, ok := read[foundSandbox](ctx, request.Config, &response.Diagnostics); ok {
		d.validateLookUp(config.ID, config.Name, driver.FeatureFindByName, &response.Diagnostics)
	}
}

func (d *sandboxDataSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	readData(ctx, d.connection, request, response,
		"Cannot find the sandbox", func(ctx context.Context, model *foundSandbox, where location) error {
			id, name := model.ID, model.Name
			sandbox, err := lookUp(ctx, "sandbox", id, name, where, d.client.Get, d.client.FindByName)
			*model = newFoundSandbox(sandbox, where)
			model.ID, model.Name = configuredOr(id, model.ID), configuredOr(name, model.Name)
			return err
		})
}

// sandboxFilter is the arguments of the data source and of the list resource.
type sandboxFilter struct {
	Status types.String `tfsdk:"status"`
	Labels types.Map    `tfsdk:"labels"`
}

func (f sandboxFilter) filter() driver.Filter {
	return driver.Filter{Status: driver.Status(f.Status.ValueString()), Labels: stringMap(f.Labels)}
}

const statusFilterDescription = "Only those with this status: `creating`, `running`, `stopped`, `degraded` or `failed`. Default: any."

var statusFilterValidators = []validator.String{stringvalidator.OneOf(
	string(driver.StatusCreating), string(driver.StatusRunning), string(driver.StatusStopped),
	string(driver.StatusDegraded), string(driver.StatusFailed),
)}

func labelsFilterDescription() string {
	return "Only those for which the platform holds all of these labels. Default: any. " + supportedOn(driver.FeatureFindByLabels)
}

type sandboxListDataSource struct{ dataSourceBase }

type sandboxListModel struct {
	sandboxFilter
	Sandboxes []foundSandbox `tfsdk:"sandboxes"`
}

func (d *sandboxListDataSource) Metadata(_ context.Context, request datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_list"
}

func (d *sandboxListDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = schema.Schema{
		MarkdownDescription: "The sandboxes in the provider's scope, whoever made them. " + supportedOn(),
		Attributes: map[string]schema.Attribute{
			"status": schema.StringAttribute{MarkdownDescription: statusFilterDescription, Optional: true, Validators: statusFilterValidators},
			"labels": schema.MapAttribute{MarkdownDescription: labelsFilterDescription(), ElementType: types.StringType, Optional: true},
			"sandboxes": schema.ListNestedAttribute{
				MarkdownDescription: "Those that match, oldest first.", Computed: true,
				NestedObject: schema.NestedAttributeObject{Attributes: foundSandboxAttributes()},
			},
		},
	}
}

func (d *sandboxListDataSource) ValidateConfig(
	ctx context.Context, request datasource.ValidateConfigRequest, response *datasource.ValidateConfigResponse,
) {
	if config, ok := read[sandboxListModel](ctx, request.Config, &response.Diagnostics); ok && len(config.Labels.Elements()) > 0 {
		d.require(driver.FeatureFindByLabels, "labels", &response.Diagnostics)
	}
}

func (d *sandboxListDataSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	readData(ctx, d.connection, request, response,
		"Cannot list sandboxes", func(ctx context.Context, model *sandboxListModel, where location) error {
			sandboxes, err := d.client.Find(ctx, model.filter())
			model.Sandboxes = []foundSandbox{}
			for _, sandbox := range sandboxes {
				model.Sandboxes = append(model.Sandboxes, newFoundSandbox(sandbox, where))
			}
			return err
		})
}
