package provider

import (
	"context"
	"io"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/output"
)

// capturedBytes is how much of each stream state holds.
const capturedBytes = 1 << 20

type execResource struct{ resourceBase }

var (
	_ resource.ResourceWithValidateConfig = (*execResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*execResource)(nil)
)

type execModel struct {
	execArguments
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
	response.Schema = execSchema(runsAgain)
	response.Schema.Version = stateVersion
	response.Schema.MarkdownDescription = "Runs a command in a sandbox once, and again when its arguments, files, `triggers` or sandbox change. " +
		"What depends on it waits for it. A failure is not recorded, so the next apply runs it again."
	response.Schema.Attributes = attributes(response.Schema.Attributes, locationAttributes(), map[string]schema.Attribute{
		"triggers": schema.MapAttribute{
			MarkdownDescription: describe("Any values that the command depends on.", "none", client.FeatureExec, runsAgain),
			ElementType:         types.StringType, Optional: true,
		},
		"capture_output": schema.BoolAttribute{
			MarkdownDescription: describe("Keeps `stdout` and `stderr` in state.", "`false`", client.FeatureExec, runsAgain), Optional: true,
		},
		"id":        computedText("New with each run."),
		"exit_code": schema.Int64Attribute{MarkdownDescription: "The command's exit code. Null with `detach`.", Computed: true},
		"stdout":    computedText("With `capture_output`, the last 1 MiB of standard output. Bytes that are not UTF-8 become U+FFFD."),
		"stderr":    computedText("With `capture_output`, the last 1 MiB of standard error."),
		"truncated": schema.BoolAttribute{MarkdownDescription: "With `capture_output`, whether the start of either stream is missing.", Computed: true},
	})
}

func (r *execResource) ValidateConfig(ctx context.Context, request resource.ValidateConfigRequest, response *resource.ValidateConfigResponse) {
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
	r.checkCommand(ctx, plan.execArguments, diagnostics)
	plan.Files, plan.Secrets = hashFiles(ctx, plan.Files, diagnostics), types.MapNull(types.StringType)
	session := types.StringUnknown()
	if request.State.Raw.IsNull() {
		plan.execOutcome = r.plannedOutcome(plan)
	} else {
		state, _ := read[execModel](ctx, request.State, diagnostics)
		plan.execOutcome, session = state.execOutcome, state.Session
		// Terraform passes over the paths whose values are the same, unless they are write-only.
		for name, attribute := range request.Plan.Schema.GetAttributes() {
			if !attribute.IsWriteOnly() {
				response.RequiresReplace.Append(path.Root(name))
			}
		}
		response.RequiresReplace.Append(path.Root("file"), path.Root("download"))
	}
	if plan.Session.IsNull() {
		plan.Session = session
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
		plan.Files = hashFiles(ctx, config.Files, diagnostics)
	}
	stdout, stderr := output.NewTail(capturedBytes), output.NewTail(capturedBytes)
	toStdout, toStderr := io.Discard, io.Discard
	if plan.CaptureOutput.ValueBool() {
		toStdout, toStderr = stdout, stderr
	}
	result, where := r.exec(ctx, config.execArguments, toStdout, toStderr, diagnostics)
	if diagnostics.HasError() {
		return
	}
	plan.Session = types.StringValue(result.Session)
	plan.execOutcome = execOutcome{location: where, ID: types.StringValue("run-" + client.RandomName(16))}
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
