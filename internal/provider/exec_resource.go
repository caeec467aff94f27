package provider

import (
	"context"
	"io"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/output"
)

// capturedBytes is how much of each stream state holds.
const capturedBytes = 1 << 20

type execResource struct{ resourceBase }

var (
	_ resource.ResourceWithValidateConfig = (*execResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*execResource)(nil)
)

type execModel struct {
	commandModel
	execOutcome
	Triggers      types.Map  `tfsdk:"triggers"`
	CaptureOutput types.Bool `tfsdk:"capture_output"`
}

type execOutcome struct {
	location
	ID        types.String `tfsdk:"id"`
	ExitCode  types.Int64  `tfsdk:"exit_code"`
	Stdout    types.String `tfsdk:"stdout"`
	Stderr    types.String `tfsdk:"stderr"`
	Truncated types.Bool   `tfsdk:"truncated"`
}

func (r *execResource) Metadata(_ context.Context, request resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_exec"
}

func (r *execResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	const description = "Runs a command in a sandbox once, and again when its arguments, files, `triggers` or sandbox change. " +
		"What depends on it waits for it. A failure is not recorded, so the next apply runs it again."
	response.Schema = execArguments().schema(description, locationAttributes(), map[string]schema.Attribute{
		"id":        computedText("New with each run."),
		"exit_code": schema.Int64Attribute{MarkdownDescription: "The command's exit code. Null with `detach`.", Computed: true},
		"stdout":    computedText("With `capture_output`, the last 1 MiB of standard output. Bytes that are not UTF-8 become U+FFFD."),
		"stderr":    computedText("With `capture_output`, the last 1 MiB of standard error."),
		"truncated": schema.BoolAttribute{
			MarkdownDescription: "With `capture_output`, whether the start of either stream is missing.", Computed: true,
		},
	})
}

func (r *execResource) ValidateConfig(
	ctx context.Context, request resource.ValidateConfigRequest, response *resource.ValidateConfigResponse,
) {
	if config, ok := read[execModel](ctx, request.Config, &response.Diagnostics); ok {
		config.validate(ctx, &response.Diagnostics, choice{"capture_output", ifTrue(config.CaptureOutput)})
	}
}

func (r *execResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	if request.Plan.Raw.IsNull() {
		return
	}
	diagnostics := &response.Diagnostics
	plan, ok := read[execModel](ctx, request.Config, diagnostics)
	if !ok {
		return
	}
	r.checkCommand(ctx, plan.commandModel, diagnostics)
	plan.Files, plan.Secrets = hashFiles(ctx, plan.Files, types.String.IsNull, diagnostics), types.MapNull(types.StringType)
	if request.State.Raw.IsNull() {
		plan.execOutcome, plan.Session = r.plannedOutcome(plan), configuredOr(plan.Session, types.StringUnknown())
	} else {
		state, _ := read[execModel](ctx, request.State, diagnostics)
		plan.execOutcome, plan.Session = state.execOutcome, configuredOr(plan.Session, state.Session)
		response.RequiresReplace = execArguments().changed(ctx, plan, state).needingNew(ctx, plan, state, r.capabilities())
	}
	diagnostics.Append(response.Plan.Set(ctx, plan)...)
}

func (r *execResource) plannedOutcome(plan execModel) execOutcome {
	outcome := execOutcome{location: r.plannedLocation(), ID: types.StringUnknown()}
	if !plan.Detach.ValueBool() {
		outcome.ExitCode = types.Int64Unknown()
	}
	if plan.CaptureOutput.ValueBool() || plan.CaptureOutput.IsUnknown() {
		outcome.Stdout, outcome.Stderr, outcome.Truncated = types.StringUnknown(), types.StringUnknown(), types.BoolUnknown()
	}
	return outcome
}

func (r *execResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	diagnostics := &response.Diagnostics
	plan, _ := read[execModel](ctx, request.Plan, diagnostics)
	config, ok := read[execModel](ctx, request.Config, diagnostics)
	if !ok {
		return
	}
	if !fullyKnown(ctx, plan.Files) {
		plan.Files = hashFiles(ctx, plan.Files, types.String.IsUnknown, diagnostics)
	}
	stdout, stderr := output.NewTail(capturedBytes), output.NewTail(capturedBytes)
	toStdout, toStderr := io.Discard, io.Discard
	if plan.CaptureOutput.ValueBool() {
		toStdout, toStderr = stdout, stderr
	}
	// Only the write-only value comes from the configuration, which also has what ignore_changes leaves out.
	command := plan.commandModel
	command.Secrets = config.Secrets
	result, where := r.exec(ctx, command, toStdout, toStderr, diagnostics)
	if diagnostics.HasError() {
		return
	}
	plan.Session = types.StringValue(result.Session)
	plan.execOutcome = execOutcome{location: where, ID: types.StringValue("run-" + driver.RandomName(16))}
	if !plan.Detach.ValueBool() {
		plan.ExitCode = types.Int64Value(int64(result.Code))
	}
	if plan.CaptureOutput.ValueBool() {
		plan.Stdout, plan.Stderr = types.StringValue(stdout.String()), types.StringValue(stderr.String())
		plan.Truncated = types.BoolValue(result.Truncated || stdout.Truncated() || stderr.Truncated())
	}
	diagnostics.Append(response.State.Set(ctx, plan)...)
}

// A run is a fact of the past: there is nothing to read, change or undo.

func (r *execResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse) {}

func (r *execResource) Update(_ context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	response.State.Raw = request.Plan.Raw
}

func (r *execResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
