package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
)

type checkpointModel struct {
	location
	ID        types.String   `tfsdk:"id"`
	Name      types.String   `tfsdk:"name"`
	Source    types.Object   `tfsdk:"source"`
	Triggers  types.Map      `tfsdk:"triggers"`
	Overwrite types.Bool     `tfsdk:"overwrite"`
	CreatedAt types.String   `tfsdk:"created_at"`
	Timeouts  timeouts.Value `tfsdk:"timeouts"`
}

// capturedFromKey holds, in private state, the sourceKey of the capture. It outlasts the removal of source.
const capturedFromKey = "captured_from"

func (m checkpointModel) ref() client.CheckpointRef {
	return client.CheckpointRef{ID: m.ID.ValueString(), Name: m.Name.ValueString()}
}

// imported tells that the checkpoint was imported, and no apply has adopted its configuration yet.
func (m checkpointModel) imported() bool { return m.Overwrite.IsNull() }

func (m checkpointModel) capturedFrom(ctx context.Context) string {
	return sourceKey(ctx, m.Source).ValueString()
}

func (r *checkpointResource) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	const capturesAgain = "A change captures again, in place."
	response.Schema = schema.Schema{
		Version: stateVersion,
		MarkdownDescription: "A capture of a running sandbox's files, which outlives the sandbox. Capturing again is an update: " +
			"the old capture goes only when the new one exists.",
		Attributes: attributes(locationAttributes(), map[string]schema.Attribute{
			"id":         computedText("New with each capture, and kept by a rename."),
			"created_at": computedText("When it was captured, in RFC 3339."),
			"name": schema.StringAttribute{
				MarkdownDescription: describe("Its name, unique in the scope. Where snapshots have no names, only state holds it.", "a generated one", client.FeatureCheckpoint,
					"Changes in place, on a platform that can rename."),
				Optional: true, Computed: true, Validators: checks(client.CheckCheckpointName),
			},
			"source": sourceAttribute(describe("The sandbox to capture: the resource itself, or `{ id = \"...\" }`. Removing it keeps the capture.",
				"", client.FeatureCheckpoint, "A change of its `spec_hash` captures again, in place, and its expiry does not.")),
			"triggers": schema.MapAttribute{
				MarkdownDescription: describe("Any values that the capture depends on.", "none", client.FeatureCheckpoint, capturesAgain),
				ElementType:         types.StringType, Optional: true,
			},
			"overwrite": schema.BoolAttribute{
				MarkdownDescription: describe("Lets it replace another checkpoint that has its name.", "`false`", client.FeatureCheckpoint, inPlace),
				Optional:            true, Computed: true,
			},
		}),
		Blocks: map[string]schema.Block{"timeouts": timeoutsBlock(ctx, defaultCreateTimeout, true)},
	}
}

func (r *checkpointResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	if request.Plan.Raw.IsNull() {
		return
	}
	diagnostics := &response.Diagnostics
	plan, ok := read[checkpointModel](ctx, request.Config, diagnostics)
	if !ok {
		return
	}
	r.require(client.FeatureCheckpoint, "source", diagnostics)
	if plan.Overwrite.IsNull() {
		plan.Overwrite = types.BoolValue(false)
	}
	kept := checkpointModel{location: r.plannedLocation(), Name: types.StringUnknown()}
	captures := true
	if !request.State.Raw.IsNull() {
		kept, _ = read[checkpointModel](ctx, request.State, diagnostics)
		newSource := sourceKey(ctx, plan.Source).IsUnknown() || !plan.Source.IsNull() && plan.capturedFrom(ctx) != recall[string](ctx, request.Private, capturedFromKey)
		// Triggers that go together with the source ask for nothing.
		newTriggers := !sameTexts(ctx, plan.Triggers, kept.Triggers) && (!plan.Source.IsNull() || !plan.Triggers.IsNull())
		captures = !kept.imported() && (newSource || newTriggers)
	}
	plan.location, plan.ID, plan.CreatedAt = kept.location, kept.ID, kept.CreatedAt
	if plan.Name.IsNull() {
		plan.Name = kept.Name
	}
	if captures {
		plan.ID, plan.CreatedAt = types.StringUnknown(), types.StringUnknown()
	}
	if !captures && !plan.Name.IsUnknown() && !plan.Name.Equal(kept.Name) {
		r.require(client.FeatureRename, "name", diagnostics)
	}
	if captures && plan.Source.IsNull() {
		diagnostics.AddAttributeError(path.Root("source"), "Nothing to capture",
			"The checkpoint is new, has been deleted or has new triggers, so it needs a capture: set source to a sandbox. "+
				"To use a checkpoint that exists, import it or read it with the sandbox_checkpoint data source. To destroy the rest regardless, add -refresh=false.")
	}
	diagnostics.Append(response.Plan.Set(ctx, plan)...)
}
