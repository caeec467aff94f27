package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	resourceschema "github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform-provider-sandbox/internal/support/output"
)

type execAction struct{ connection }

var (
	_ action.ActionWithConfigure      = (*execAction)(nil)
	_ action.ActionWithValidateConfig = (*execAction)(nil)
	_ action.ActionWithModifyPlan     = (*execAction)(nil)
)

func (a *execAction) Metadata(_ context.Context, request action.MetadataRequest, response *action.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_exec"
}

func (a *execAction) Configure(_ context.Context, request action.ConfigureRequest, _ *action.ConfigureResponse) {
	a.connection, _ = request.ProviderData.(connection)
}

func (a *execAction) Schema(_ context.Context, _ action.SchemaRequest, response *action.SchemaResponse) {
	declared := commandArguments()
	for index := range declared {
		declared[index].onChange = "" // An action has no state to change.
	}
	shared := declared.schema("")
	response.Schema = schema.Schema{
		MarkdownDescription: "Runs a command in a sandbox and streams its output. It needs Terraform 1.14 or later. " +
			"For OpenTofu, and for a command that others must wait for or read, use the `sandbox_exec` resource.",
		Attributes: actionAttributes(shared.Attributes),
		Blocks:     map[string]schema.Block{},
	}
	for name, block := range shared.Blocks {
		if list, ok := block.(resourceschema.ListNestedBlock); ok {
			response.Schema.Blocks[name] = schema.ListNestedBlock{
				MarkdownDescription: list.MarkdownDescription,
				NestedObject:        schema.NestedBlockObject{Attributes: actionAttributes(list.NestedObject.Attributes)},
			}
		}
	}
}

// actionAttributes restates a resource's arguments in the types of an action's schema.
func actionAttributes(arguments map[string]resourceschema.Attribute) map[string]schema.Attribute {
	converted := map[string]schema.Attribute{}
	for name, argument := range arguments {
		description, required := strings.TrimSpace(argument.GetMarkdownDescription()), argument.IsRequired()
		switch from := argument.(type) {
		case resourceschema.StringAttribute:
			converted[name] = schema.StringAttribute{
				MarkdownDescription: description, Required: required, Optional: !required, Validators: from.Validators,
			}
		case resourceschema.BoolAttribute:
			converted[name] = schema.BoolAttribute{MarkdownDescription: description, Optional: true}
		case resourceschema.ListAttribute:
			converted[name] = schema.ListAttribute{
				MarkdownDescription: description, Optional: true, ElementType: from.ElementType, Validators: from.Validators,
			}
		case resourceschema.MapAttribute:
			converted[name] = schema.MapAttribute{
				MarkdownDescription: description, Optional: true, ElementType: from.ElementType, Validators: from.Validators, WriteOnly: from.WriteOnly,
			}
		}
	}
	return converted
}

func (a *execAction) ValidateConfig(ctx context.Context, request action.ValidateConfigRequest, response *action.ValidateConfigResponse) {
	if config, ok := read[commandModel](ctx, request.Config, &response.Diagnostics); ok {
		config.validate(ctx, &response.Diagnostics)
	}
}

func (a *execAction) ModifyPlan(ctx context.Context, request action.ModifyPlanRequest, response *action.ModifyPlanResponse) {
	if config, ok := read[commandModel](ctx, request.Config, &response.Diagnostics); ok {
		a.checkCommand(ctx, config, &response.Diagnostics)
	}
}

func (a *execAction) Invoke(ctx context.Context, request action.InvokeRequest, response *action.InvokeResponse) {
	config, ok := read[commandModel](ctx, request.Config, &response.Diagnostics)
	if !ok {
		return
	}
	progress := func(message string) { response.SendProgress(action.InvokeProgressEvent{Message: message}) }
	stdout, stderr := output.NewLines(progress), output.NewLines(progress)
	result, _ := a.exec(ctx, config, stdout, stderr, &response.Diagnostics)
	stdout.Flush()
	stderr.Flush()
	if result.Truncated {
		response.Diagnostics.AddWarning("Some output is missing", "The platform had dropped the start of the session's output.")
	}
	if config.Detach.ValueBool() && !response.Diagnostics.HasError() {
		progress(fmt.Sprintf("Started as session %q", result.Session))
	}
}
