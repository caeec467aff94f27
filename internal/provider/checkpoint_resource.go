package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
)

type checkpointResource struct {
	resourceBase
	importable
}

var (
	_ resource.ResourceWithModifyPlan  = (*checkpointResource)(nil)
	_ resource.ResourceWithImportState = (*checkpointResource)(nil)
	_ resource.ResourceWithIdentity    = (*checkpointResource)(nil)
)

func (r *checkpointResource) Metadata(_ context.Context, request resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_checkpoint"
	response.ResourceBehavior.MutableIdentity = true // A new capture has a new ID.
}

func (m checkpointModel) naming() client.Naming {
	return client.Naming{Name: m.Name.ValueString(), Overwrite: m.Overwrite.ValueBool()}
}

func (m *checkpointModel) fill(checkpoint driver.Checkpoint) {
	m.ID, m.Name, m.CreatedAt = types.StringValue(checkpoint.ID), textOrNull(checkpoint.Name), timeValue(checkpoint.CreatedAt)
}

// leftElsewhere lets go only of a checkpoint that has a source to be captured from again.
func (m checkpointModel) leftElsewhere(err error, diagnostics *diag.Diagnostics) bool {
	return !m.Source.IsNull() && leftElsewhere(err, "Checkpoint "+m.ref().String(), m.location, diagnostics)
}

// capture fills in the plan, and tells whether there is a new capture, which there can be even with an error.
func (r *checkpointResource) capture(ctx context.Context, plan *checkpointModel, previous *driver.Checkpoint) (bool, error) {
	if plan.Name.IsUnknown() {
		plan.Name = types.StringValue("checkpoint-" + driver.RandomName(10))
	}
	checkpoint, err := r.client.Capture(ctx, object[sourceModel](ctx, plan.Source).ID.ValueString(), plan.naming(), previous)
	if checkpoint.ID != "" {
		plan.fill(checkpoint)
	}
	return checkpoint.ID != "", driver.WithAttribute("source", err)
}

func (r *checkpointResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	diagnostics := &response.Diagnostics
	plan, ok := read[checkpointModel](ctx, request.Plan, diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "create", plan.Timeouts.Create, defaultCreateTimeout)
	defer cancel()
	var captured bool
	var err error
	if plan.location, err = r.locate(ctx); err == nil {
		captured, err = r.capture(ctx, &plan, nil)
	}
	if failed(diagnostics, "Cannot capture the checkpoint", err); captured {
		diagnostics.Append(response.State.Set(ctx, plan)...)
		remember(ctx, response.Private, capturedFromKey, plan.sourceKey(ctx).ValueString(), diagnostics)
		setIdentity(ctx, response.Identity, plan.ID, diagnostics)
	}
}

func (r *checkpointResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	diagnostics := &response.Diagnostics
	state, ok := read[checkpointModel](ctx, request.State, diagnostics)
	setIdentity(ctx, response.Identity, state.ID, diagnostics)
	importing := state.Platform.IsNull()
	if !ok || !r.settled && !importing {
		return
	}
	ctx, cancel := limitRead(ctx)
	defer cancel()
	var err error
	state.location, err = r.locateOrConfirm(ctx, state.location, state.ID)
	var checkpoint driver.Checkpoint
	if err == nil {
		checkpoint, err = r.client.Checkpoint(ctx, state.ref())
	}
	if importing && errors.Is(err, driver.ErrNotFound) && r.client.Supports(driver.FeatureCheckpointName) {
		checkpoint, err = r.client.Checkpoint(ctx, driver.CheckpointRef{Name: state.ID.ValueString()})
	}
	if gone := errors.Is(err, driver.ErrNotFound); gone && !importing && state.Source.IsNull() {
		// It cannot be planned anew, and an error would block even a destroy.
		remember(ctx, response.Private, capturedFromKey, "", diagnostics)
		diagnostics.AddWarning("Checkpoint "+state.ref().String()+" has been deleted",
			"Nothing can boot from it. Set source to capture it again, or remove the resource.")
	} else if gone || state.leftElsewhere(err, diagnostics) {
		response.State.RemoveResource(ctx)
	} else if !failed(diagnostics, "Cannot read checkpoint "+state.ref().String(), err) {
		state.fill(checkpoint)
		diagnostics.Append(response.State.Set(ctx, state)...)
		setIdentity(ctx, response.Identity, state.ID, diagnostics)
	}
}

func (r *checkpointResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	diagnostics := &response.Diagnostics
	plan, _ := read[checkpointModel](ctx, request.Plan, diagnostics)
	state, ok := read[checkpointModel](ctx, request.State, diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "update", plan.Timeouts.Update, defaultCreateTimeout)
	defer cancel()
	var captured bool
	err := r.confirm(ctx, state.location, state.ID)
	switch {
	case err == nil && plan.ID.IsUnknown():
		captured, err = r.capture(ctx, &plan, &driver.Checkpoint{ID: state.ID.ValueString(), Name: state.Name.ValueString()})
	case err == nil && !plan.Name.Equal(state.Name):
		err = driver.WithAttribute("name", r.client.RenameCheckpoint(ctx, state.ref(), plan.naming()))
	}
	if failed(diagnostics, "Cannot update checkpoint "+state.ref().String(), err) && !captured {
		return
	}
	diagnostics.Append(response.State.Set(ctx, plan)...)
	setIdentity(ctx, response.Identity, plan.ID, diagnostics)
	if captured || state.imported() {
		remember(ctx, response.Private, capturedFromKey, plan.sourceKey(ctx).ValueString(), diagnostics)
	}
}

func (r *checkpointResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	state, ok := read[checkpointModel](ctx, request.State, &response.Diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "delete", state.Timeouts.Delete, defaultDeleteTimeout)
	defer cancel()
	err := r.confirm(ctx, state.location, state.ID)
	if err == nil {
		err = r.client.DeleteCheckpoint(ctx, state.ref())
	}
	if !state.leftElsewhere(err, &response.Diagnostics) {
		failed(&response.Diagnostics, "Cannot delete checkpoint "+state.ref().String(), err)
	}
}
