package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/quantity"
)

type volumeResource struct {
	resourceBase
	importable
}

var (
	_ resource.ResourceWithModifyPlan  = (*volumeResource)(nil)
	_ resource.ResourceWithImportState = (*volumeResource)(nil)
	_ resource.ResourceWithIdentity    = (*volumeResource)(nil)
)

type volumeModel struct {
	foundVolume
	AllLabels types.Map      `tfsdk:"all_labels"`
	Size      types.String   `tfsdk:"size"`
	Timeouts  timeouts.Value `tfsdk:"timeouts"`
}

func volumeArguments() arguments[volumeModel, driver.Volume] {
	renaming := platformsThat(func(platform driver.Capabilities) bool { return platform.ChangesInPlace(driver.FeatureVolume) })
	return arguments[volumeModel, driver.Volume]{
		{
			name: "name", about: "Its name, unique in the scope.",
			attribute: schema.StringAttribute{Required: true, Validators: checks(dnsLabel("a volume name"))},
			features:  needs(driver.FeatureVolume),
			toSpec:    func(_ context.Context, m volumeModel, v *driver.Volume) { v.Name = m.Name.ValueString() },
			onChange:  inPlace, changeNote: "Changes in place on " + renaming +
				". Elsewhere a change is a plan error, since it would lose the files.",
		},
		{
			name: "labels", about: "Labels for people. Where a platform has no place for them, state keeps them.", byDefault: "none",
			attribute: optionalMap(nil),
			features:  needs(driver.FeatureVolume),
			toSpec:    func(_ context.Context, m volumeModel, v *driver.Volume) { v.Labels = stringMap(m.AllLabels) },
			onChange:  inPlace,
			same: func(ctx context.Context, plan, state volumeModel) bool {
				return sameTexts(ctx, plan.Labels, state.Labels) && sameTexts(ctx, plan.AllLabels, state.AllLabels)
			},
		},
		{
			name: "size", byDefault: "`1Gi`",
			about: "The space to claim, such as `5Gi`, on `kubernetes`, where it can only grow. The other platforms need none, and set no " +
				"limit.",
			attribute: optionalText(parses(quantity.ParseSize)),
			features:  needs(driver.FeatureVolume),
			toSpec:    func(_ context.Context, m volumeModel, v *driver.Volume) { v.Size = parsed(m.Size, quantity.ParseSize) },
			onChange:  inPlace,
		},
	}
}

func (r *volumeResource) Metadata(_ context.Context, request resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_volume"
}

func (r *volumeResource) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = volumeArguments().schema(
		"Storage that outlives sandboxes, for a `mount` block. Only a destroy removes it, and that is an error while a sandbox mounts it. "+
			"On `local` it takes the contents and owner of the image's directory at its first mount, and sandboxes can share it.",
		locationAttributes(), map[string]schema.Attribute{
			"id": computedText("The platform's ID for the volume."), "created_at": computedText("When it was created, in RFC 3339."),
			"all_labels": allLabelsAttribute(),
		})
	response.Schema.Blocks["timeouts"] = timeoutsBlock(ctx, defaultCreateTimeout, true)
}

func (r *volumeResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	if request.Plan.Raw.IsNull() {
		return
	}
	diagnostics := &response.Diagnostics
	plan, ok := read[volumeModel](ctx, request.Config, diagnostics)
	if !ok || !r.require(driver.FeatureVolume, "name", diagnostics) {
		return
	}
	plan.location, plan.ID, plan.CreatedAt = r.plannedLocation(), types.StringUnknown(), types.StringUnknown()
	plan.AllLabels = r.allLabels(ctx, plan.Labels)
	if !request.State.Raw.IsNull() {
		state, _ := read[volumeModel](ctx, request.State, diagnostics)
		plan.location, plan.ID, plan.CreatedAt = state.location, state.ID, state.CreatedAt
		renamed := !plan.Name.IsUnknown() && !plan.Name.Equal(state.Name)
		if renamed && r.client != nil && !r.capabilities().ChangesInPlace(driver.FeatureVolume) {
			refuse(diagnostics, driver.AttributeErrorf("name", "the %s platform cannot rename a volume: keep the name %s, "+
				"or give the resource another address to start with an empty one", r.client.Name(), state.Name))
		}
	}
	diagnostics.Append(response.Plan.Set(ctx, plan)...)
}

func (r *volumeResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	diagnostics := &response.Diagnostics
	plan, ok := read[volumeModel](ctx, request.Plan, diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "create", plan.Timeouts.Create, defaultCreateTimeout)
	defer cancel()
	var volume driver.Volume
	var err error
	if plan.location, err = r.locate(ctx); err == nil {
		volume, err = r.client.CreateVolume(ctx, volumeArguments().spec(ctx, plan))
	}
	if failed(diagnostics, "Cannot create the volume", err); volume.ID != "" {
		plan.ID, plan.CreatedAt = types.StringValue(volume.ID), timeValue(volume.CreatedAt)
		diagnostics.Append(response.State.Set(ctx, plan)...)
		setIdentity(ctx, response.Identity, plan.ID, diagnostics)
	}
}

func (r *volumeResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	diagnostics := &response.Diagnostics
	state, ok := read[volumeModel](ctx, request.State, diagnostics)
	setIdentity(ctx, response.Identity, state.ID, diagnostics)
	importing := state.Platform.IsNull()
	if !ok || !r.settled && !importing {
		return
	}
	ctx, cancel := limitRead(ctx)
	defer cancel()
	var err error
	if state.location, err = r.locateOrConfirm(ctx, state.location, state.ID); failed(diagnostics, "Cannot read the volume", err) {
		return
	}
	volume, err := r.client.Volume(ctx, state.ID.ValueString())
	if importing && errors.Is(err, driver.ErrNotFound) {
		volume, err = r.client.FindVolumeByName(ctx, state.ID.ValueString())
	}
	if errors.Is(err, driver.ErrNotFound) {
		response.State.RemoveResource(ctx)
		return
	}
	if failed(diagnostics, "Cannot read volume "+state.ID.ValueString(), err) {
		return
	}
	if state.Name = types.StringValue(volume.Name); importing {
		state.foundVolume = newFoundVolume(volume, state.location)
		state.AllLabels, state.Labels = state.Labels, r.ownLabels(volume.Labels)
	}
	diagnostics.Append(response.State.Set(ctx, state)...)
	setIdentity(ctx, response.Identity, state.ID, diagnostics)
}

func (r *volumeResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	plan, ok := read[volumeModel](ctx, request.Plan, &response.Diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "update", plan.Timeouts.Update, defaultCreateTimeout)
	defer cancel()
	volume := volumeArguments().spec(ctx, plan)
	volume.ID = plan.ID.ValueString()
	err := r.confirm(ctx, plan.location, plan.ID)
	if err == nil {
		err = r.client.UpdateVolume(ctx, volume)
	}
	if !failed(&response.Diagnostics, "Cannot update volume "+volume.ID, err) {
		response.State.Raw = request.Plan.Raw
		setIdentity(ctx, response.Identity, plan.ID, &response.Diagnostics)
	}
}

func (r *volumeResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	state, ok := read[volumeModel](ctx, request.State, &response.Diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "delete", state.Timeouts.Delete, defaultDeleteTimeout)
	defer cancel()
	err := r.confirm(ctx, state.location, state.ID)
	if err == nil {
		err = r.client.DeleteVolume(ctx, state.ID.ValueString())
	}
	failed(&response.Diagnostics, "Cannot delete volume "+state.Name.String(), err)
}
