package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// dataSourceBase is embedded in each data source that calls the platform.
type dataSourceBase struct{ connection }

func (d *dataSourceBase) Configure(_ context.Context, request datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.connection, _ = request.ProviderData.(connection)
}

func foundText(description string) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Computed: true}
}

func foundTexts(description string) schema.Attribute {
	return schema.MapAttribute{MarkdownDescription: description, ElementType: types.StringType, Computed: true}
}

// readData has fill complete a data source's configuration, and saves the result.
func readData[Model any](ctx context.Context, c connection, request datasource.ReadRequest, response *datasource.ReadResponse,
	summary string, fill func(context.Context, *Model, location) error,
) {
	model, ok := read[Model](ctx, request.Config, &response.Diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limitRead(ctx)
	defer cancel()
	where, err := c.locate(ctx)
	if err == nil {
		err = fill(ctx, &model, where)
	}
	if !failed(&response.Diagnostics, summary, err) {
		response.Diagnostics.Append(response.State.Set(ctx, model)...)
	}
}
