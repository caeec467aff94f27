package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
)

// foundVolume is what a platform reports of a volume.
type foundVolume struct {
	location
	ID        types.String `tfsdk:"id"`
	Name      types.String `tfsdk:"name"`
	Labels    types.Map    `tfsdk:"labels"`
	CreatedAt types.String `tfsdk:"created_at"`
}

func newFoundVolume(volume driver.Volume, where location) foundVolume {
	return foundVolume{where, types.StringValue(volume.ID), textOrNull(volume.Name), mapValue(volume.Labels), timeValue(volume.CreatedAt)}
}

type volumeDataSource struct{ dataSourceBase }

func (d *volumeDataSource) Metadata(_ context.Context, request datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_volume"
}

func (d *volumeDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	attributes := lookedUp(foundAttributes(), driver.FeatureVolume)
	attributes["labels"] = foundTexts("The labels that the platform holds.")
	response.Schema = schema.Schema{
		MarkdownDescription: "One volume in the provider's scope, to mount one that another configuration manages. " +
			supportedOn(driver.FeatureVolume),
		Attributes: attributes,
	}
}

func (d *volumeDataSource) ValidateConfig(
	ctx context.Context, request datasource.ValidateConfigRequest, response *datasource.ValidateConfigResponse,
) {
	if config, ok := read[foundVolume](ctx, request.Config, &response.Diagnostics); ok &&
		d.require(driver.FeatureVolume, "id", &response.Diagnostics) {
		d.validateLookUp(config.ID, config.Name, driver.FeatureVolume, &response.Diagnostics)
	}
}

func (d *volumeDataSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	readData(ctx, d.connection, request, response, "Cannot find the volume",
		func(ctx context.Context, model *foundVolume, where location) error {
			volume, err := lookUp(ctx, "volume", model.ID, model.Name, where, d.client.Volume, d.client.FindVolumeByName)
			*model = newFoundVolume(volume, where)
			return err
		})
}
