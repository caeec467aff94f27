package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
)

// dataSourceBase is embedded in each data source that calls the platform.
type dataSourceBase struct{ connection }

func (d *dataSourceBase) Configure(_ context.Context, request datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.connection, _ = request.ProviderData.(connection)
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
