package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
)

type logsDataSource struct{ dataSourceBase }

type logsModel struct {
	SandboxID types.String `tfsdk:"sandbox_id"`
	Service   types.String `tfsdk:"service"`
	Output    types.String `tfsdk:"output"`
	Running   types.Bool   `tfsdk:"running"`
	ExitCode  types.Int64  `tfsdk:"exit_code"`
}

func (d *logsDataSource) Metadata(_ context.Context, request datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_logs"
}

func (d *logsDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	response.Schema = schema.Schema{
		MarkdownDescription: "The end of a service's output. State holds it, so the sandbox's secret variables are masked in it. " +
			supportedOn(driver.FeatureExec),
		Attributes: map[string]schema.Attribute{
			"sandbox_id": schema.StringAttribute{MarkdownDescription: "The sandbox.", Required: true, Validators: checks(checkNotBlank)},
			"service":    schema.StringAttribute{MarkdownDescription: "The name of one of its `service` blocks.", Required: true},
			"output": schema.StringAttribute{
				MarkdownDescription: "The last 64 KiB of both streams of the service's latest run. Null while the sandbox is not running.",
				Computed:            true,
			},
			"running":   schema.BoolAttribute{MarkdownDescription: "Whether the service runs.", Computed: true},
			"exit_code": schema.Int64Attribute{MarkdownDescription: "How the service ended. Null while it runs.", Computed: true},
		},
	}
}

func (d *logsDataSource) ValidateConfig(
	_ context.Context, _ datasource.ValidateConfigRequest, response *datasource.ValidateConfigResponse,
) {
	d.require(driver.FeatureExec, "sandbox_id", &response.Diagnostics)
}

func (d *logsDataSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	readData(ctx, d.connection, request, response, "Cannot read the logs", func(ctx context.Context, logs *logsModel, _ location) error {
		session, output, err := d.client.Logs(ctx, logs.SandboxID.ValueString(), logs.Service.ValueString())
		logs.Running = types.BoolValue(session.Running)
		if errors.Is(err, driver.ErrNotRunning) {
			return nil // An error would block a destroy, and the apply that brings the sandbox back.
		}
		if logs.Output = types.StringValue(output); !session.Running {
			logs.ExitCode = types.Int64Value(int64(session.ExitCode))
		}
		return err
	})
}
