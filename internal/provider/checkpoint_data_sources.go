package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
)

// foundCheckpoint is what a platform reports of a checkpoint.
type foundCheckpoint struct {
	location
	ID        types.String `tfsdk:"id"`
	Name      types.String `tfsdk:"name"`
	CreatedAt types.String `tfsdk:"created_at"`
}

func newFoundCheckpoint(checkpoint driver.Checkpoint, where location) foundCheckpoint {
	return foundCheckpoint{where, types.StringValue(checkpoint.ID), textOrNull(checkpoint.Name), timeValue(checkpoint.CreatedAt)}
}

type checkpointDataSource struct{ dataSourceBase }

func (d *checkpointDataSource) Metadata(_ context.Context, request datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_checkpoint"
}

func (d *checkpointDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = schema.Schema{
		MarkdownDescription: "One checkpoint in the provider's scope, to pass as a sandbox's `checkpoint`. " +
			"A new capture under its name replaces the sandboxes booted from it. " +
			supportedOn(driver.FeatureCheckpoint),
		Attributes: lookedUp(foundAttributes(), driver.FeatureCheckpointName),
	}
}

func (d *checkpointDataSource) ValidateConfig(
	ctx context.Context, request datasource.ValidateConfigRequest, response *datasource.ValidateConfigResponse,
) {
	if config, ok := read[foundCheckpoint](ctx, request.Config, &response.Diagnostics); ok &&
		d.require(driver.FeatureCheckpoint, "id", &response.Diagnostics) {
		d.validateLookUp(config.ID, config.Name, driver.FeatureCheckpointName, &response.Diagnostics)
	}
}

func (d *checkpointDataSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	readData(ctx, d.connection, request, response,
		"Cannot find the checkpoint", func(ctx context.Context, model *foundCheckpoint, where location) error {
			checkpoint, err := lookUp(ctx,
				"checkpoint", model.ID, model.Name, where, func(ctx context.Context, id string) (driver.Checkpoint, error) {
					return d.client.Checkpoint(ctx, driver.CheckpointRef{ID: id})
				}, d.client.FindCheckpointByName)
			*model = newFoundCheckpoint(checkpoint, where)
			return err
		})
}

type checkpointListDataSource struct{ dataSourceBase }

type checkpointListModel struct {
	Checkpoints []foundCheckpoint `tfsdk:"checkpoints"`
}

func (d *checkpointListDataSource) Metadata(_ context.Context, request datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_checkpoint_list"
}

func (d *checkpointListDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = schema.Schema{
		MarkdownDescription: "The checkpoints in the provider's scope, less those behind templates. " + supportedOn(driver.FeatureCheckpoint),
		Attributes: map[string]schema.Attribute{"checkpoints": schema.ListNestedAttribute{
			MarkdownDescription: "All of them, oldest first.", Computed: true,
			NestedObject: schema.NestedAttributeObject{Attributes: foundAttributes()},
		}},
	}
}

func (d *checkpointListDataSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	readData(ctx, d.connection, request, response,
		"Cannot list checkpoints", func(ctx context.Context, model *checkpointListModel, where location) error {
			checkpoints, err := d.client.ListCheckpoints(ctx)
			model.Checkpoints = []foundCheckpoint{}
			for _, checkpoint := range checkpoints {
				model.Checkpoints = append(model.Checkpoints, newFoundCheckpoint(checkpoint, where))
			}
			return err
		})
}
