package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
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

	// capturedFrom is what private state holds under capturedFromKey.
	capturedFrom string
}

// capturedFromKey holds, in private state, the sourceKey of the capture. It outlasts the removal of source.
const capturedFromKey = "captured_from"

func (m checkpointModel) ref() driver.CheckpointRef {
	return driver.CheckpointRef{ID: m.ID.ValueString(), Name: m.Name.ValueString()}
}

// imported tells that the checkpoint was imported, and no apply has adopted its configuration yet.
func (m checkpointModel) imported() bool { return m.Overwrite.IsNull() }

func (m checkpointModel) sourceKey(ctx context.Context) types.String {
	return fromObject(ctx, m.Source, sourceModel.key)
}

// checkpointArguments have no spec: the resource passes its naming and its source's ID.
func checkpointArguments() arguments[checkpointModel, struct{}] {
	return arguments[checkpointModel, struct{}]{
		{
			name: "name", about: "Its name, unique in the scope. Where snapshots have no names, only state holds it.", byDefault: "a generated one",
			attribute:  schema.StringAttribute{Optional: true, Computed: true, Validators: checks(client.CheckCheckpointName)},
			features:   needs(driver.FeatureCheckpoint),
			onChange:   inPlace,
			changeNote: "Changes in place, on a platform that can rename.",
		},
		{
			name: "source", about: "The sandbox to capture: the resource itself, or `{ id = \"...\" }`. Removing it keeps the capture.",
			attribute:  sourceAttribute(),
			features:   needs(driver.FeatureCheckpoint),
			onChange:   capturesAgain,
			changeNote: "A change of its `spec_hash` captures again, in place, and its expiry does not.",
			same: func(ctx context.Context, plan, state checkpointModel) bool {
				return plan.Source.IsNull() || plan.sourceKey(ctx).Equal(types.StringValue(state.capturedFrom))
			},
		},
		{
			name: "triggers", about: "Any values that the capture depends on.", byDefault: "none",
			attribute: optionalMap(nil),
			features:  needs(driver.FeatureCheckpoint),
			onChange:  capturesAgain,
			same: func(ctx context.Context, plan, state checkpointModel) bool {
				// Triggers that are removed together with the source ask for nothing.
				return sameTexts(ctx, plan.Triggers, state.Triggers) || plan.Source.IsNull() && plan.Triggers.IsNull()
			},
		},
		{
			name: "overwrite", about: "Lets it replace another checkpoint that has its name.", byDefault: "`false`",
			attribute: schema.BoolAttribute{Optional: true, Computed: true},
			features:  needs(driver.FeatureCheckpoint),
			onChange:  stateOnly,
		},
	}
}

func (r *checkpointResource) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = checkpointArguments().schema(
		"A capture of a running sandbox's files, which outlives the sandbox. Capturing again is an update: "+
			"the old capture goes only when the new one exists.",
		locationAttributes(), map[string]schema.Attribute{
			"id":         computedText("New with each capture, and kept by a rename."),
			"created_at": computedText("When it was captured, in RFC 3339."),
		})
	response.Schema.Blocks["timeouts"] = timeoutsBlock(ctx, defaultCreateTimeout, true)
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
	r.require(driver.FeatureCheckpoint, "source", diagnostics)
	if plan.Overwrite.IsNull() {
		plan.Overwrite = types.BoolValue(false)
	}
	kept := checkpointModel{location: r.plannedLocation(), Name: types.StringUnknown()}
	captures := true
	if !request.State.Raw.IsNull() {
		kept, _ = read[checkpointModel](ctx, request.State, diagnostics)
		kept.capturedFrom = recall[string](ctx, request.Private, capturedFromKey)
		captures = !kept.imported() && len(checkpointArguments().changed(ctx, plan, kept).needingNew(ctx, plan, kept, driver.Capabilities{})) > 0
	}
	plan.location, plan.ID, plan.CreatedAt = kept.location, kept.ID, kept.CreatedAt
	if plan.Name.IsNull() {
		plan.Name = kept.Name
	}
	if captures {
		plan.ID, plan.CreatedAt = types.StringUnknown(), types.StringUnknown()
	}
	if !captures && !plan.Name.IsUnknown() && !plan.Name.Equal(kept.Name) {
		r.require(driver.FeatureRename, "name", diagnostics)
	}
	if captures && plan.Source.IsNull() {
		diagnostics.AddAttributeError(path.Root("source"), "Nothing to capture",
			"The checkpoint is new, has been deleted or has new triggers, so it needs a capture: set source to a sandbox. "+
				"To use a checkpoint that exists, import it or read it with the sandbox_checkpoint data source. To destroy the rest regardless, "+
				"add -refresh=false.")
	}
	diagnostics.Append(response.Plan.Set(ctx, plan)...)
}
