package provider

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
)

type templateResource struct{ resourceBase }

var (
	_ resource.ResourceWithValidateConfig = (*templateResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*templateResource)(nil)
)

func (r *templateResource) Metadata(_ context.Context, request resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_template"
}

func (r *templateResource) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = templateArguments().schema(
		"A recipe for a sandbox's disk, built once and cached: an equal recipe is a cache hit. Destroying it, or losing the cache, "+
			"harms no sandbox. `-replace` builds it again, except on `railway`, whose cache cannot be cleared.",
		locationAttributes(), map[string]schema.Attribute{
			"id":           computedText("The hash of the recipe, known at plan time."),
			"image_digest": computedText("The ID of an image from an archive or the Docker daemon, which is part of the recipe. Otherwise null."),
		})
	response.Schema.Blocks["timeouts"] = timeoutsBlock(ctx, defaultBuildTimeout, false)
}

func (r *templateResource) ValidateConfig(
	ctx context.Context, request resource.ValidateConfigRequest, response *resource.ValidateConfigResponse,
) {
	if config, ok := read[templateModel](ctx, request.Config, &response.Diagnostics); ok {
		distinctVariables(&response.Diagnostics, variableMap{"variables", config.Variables},
			variableMap{"variable_references", config.References})
		validateFiles(ctx, config.Files, &response.Diagnostics)
	}
}

func (r *templateResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	if request.Plan.Raw.IsNull() {
		return
	}
	plan, ok := read[templateModel](ctx, request.Config, &response.Diagnostics)
	if !ok {
		return
	}
	var imageErr error
	plan.Files = hashFiles(ctx, plan.Files, types.String.IsNull, &response.Diagnostics)
	plan.ImageDigest, imageErr = r.planImageDigest(ctx, plan.Image)
	plan.ID, plan.location = plan.hash(ctx), r.plannedLocation()
	if r.client != nil {
		refuse(&response.Diagnostics, r.client.CheckRecipe(plan.recipe(ctx))...)
	}
	if !request.State.Raw.IsNull() {
		state, _ := read[templateModel](ctx, request.State, &response.Diagnostics)
		plan.location = state.location
		plan.keepMissingInputs(ctx, state, imageErr, &response.Diagnostics)
		plan.ID = plan.hash(ctx)
		remember(ctx, response.Private, plannedRecipeKey, state.ID.ValueString(), &response.Diagnostics)
	} else if err := driver.IgnoreNotFound(imageErr); err != nil {
		failed(&response.Diagnostics, "Cannot read the image", err)
	} else if id := plan.ID.ValueString(); id != "" && id == recall[string](ctx, request.Private, plannedRecipeKey) {
		if err := noteRebuild(id); err != nil {
			response.Diagnostics.AddWarning("The replacement may reuse the cached build",
				fmt.Sprintf("Under create_before_destroy it will, since this plan could not be noted for the apply: %v.", err))
		}
	}
	response.Diagnostics.Append(response.Plan.Set(ctx, plan)...)
}

func (r *templateResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	plan, ok := read[templateModel](ctx, request.Plan, &response.Diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "create", plan.Timeouts.Create, defaultBuildTimeout)
	defer cancel()
	var err error
	if plan.location, err = r.locate(ctx); !failed(&response.Diagnostics, "Cannot build the template", err) &&
		r.build(ctx, &plan, &response.Diagnostics) {
		response.Diagnostics.Append(response.State.Set(ctx, plan)...)
	}
}

// keepMissingInputs takes a source or an image that is missing now, as in the fresh checkout of a destroy, to be what it was.
// One that the template was not built from is an error.
func (m *templateModel) keepMissingInputs(ctx context.Context, state templateModel, imageErr error, diagnostics *diag.Diagnostics) {
	if reportMissingImage(imageErr, !m.Image.Equal(state.Image), diagnostics); imageErr != nil {
		m.ImageDigest = state.ImageDigest
	}
	_, assumed := assumeSources(ctx, m.Files, m.Files, state.Files, func(file fileModel) bool {
		return file.SourceHash.IsUnknown() && slices.Contains(missingSources(ctx, state.Files), file.Source.ValueString())
	})
	if !assumed.Equal(m.Files) {
		diagnostics.AddAttributeWarning(path.Root("file"), "The source does not exist",
			"The template is taken to have what the missing source held when it was built. "+missingSourceHint+".")
	}
	m.Files = assumed
	reportMissingSources(ctx, m.Files, true, diagnostics)
}

// build fills in what the plan could not read, and reports whether the recipe is in the cache.
func (r *templateResource) build(ctx context.Context, plan *templateModel, diagnostics *diag.Diagnostics) bool {
	var err error
	if plan.ID.IsUnknown() {
		plan.Files = hashFiles(ctx, plan.Files, types.String.IsUnknown, diagnostics)
		plan.ImageDigest, err = r.planImageDigest(ctx, plan.Image)
		plan.ID, err = plan.hash(ctx), cmp.Or(err, checkSources(fileEntries(ctx, plan.Files)))
	}
	switch {
	case err != nil || diagnostics.HasError():
	case rebuildNoted(plan.ID.ValueString()):
		err = r.client.RebuildTemplate(ctx, plan.recipe(ctx))
	default:
		err = r.client.BuildTemplate(ctx, plan.recipe(ctx))
	}
	if failed(diagnostics, "Cannot build the template", err) || diagnostics.HasError() {
		return false
	}
	r.built.add(plan.ID)
	_ = os.Remove(rebuildNote(plan.ID.ValueString()))
	return true
}

// Read does not look at the cache: a sandbox that finds it empty builds the recipe again.
func (r *templateResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	if state, ok := read[templateModel](ctx, request.State, &response.Diagnostics); ok && r.settled {
		ctx, cancel := limitRead(ctx)
		defer cancel()
		if err := r.confirm(ctx, state.location, state.ID); leftElsewhere(err, "The template's build", state.location, &response.Diagnostics) {
			response.State.RemoveResource(ctx)
		} else {
			failed(&response.Diagnostics, "Cannot read the template", err)
		}
	}
}

// Update builds a changed recipe while the old one's steps are still cached.
func (r *templateResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	diagnostics := &response.Diagnostics
	plan, _ := read[templateModel](ctx, request.Plan, diagnostics)
	state, ok := read[templateModel](ctx, request.State, diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "create", plan.Timeouts.Create, defaultBuildTimeout)
	defer cancel()
	if !plan.ID.Equal(state.ID) && (failed(diagnostics, "Cannot build the template", r.confirm(ctx, state.location, state.ID)) ||
		!r.build(ctx, &plan, diagnostics)) {
		return
	}
	diagnostics.Append(response.State.Set(ctx, plan)...)
	if !plan.ID.Equal(state.ID) && !r.built.has(state.ID) {
		failed(diagnostics, "Cannot delete the previous build", r.client.ForgetTemplate(ctx, state.recipe(ctx), new(plan.recipe(ctx))))
	}
}

func (r *templateResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	state, ok := read[templateModel](ctx, request.State, &response.Diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "delete", state.Timeouts.Delete, defaultDeleteTimeout)
	defer cancel()
	err := r.confirm(ctx, state.location, state.ID)
	if leftElsewhere(err, "The template's build", state.location, &response.Diagnostics) {
		return
	}
	// Under create_before_destroy, the cache now holds the build of this template's successor.
	if err == nil && !r.built.has(state.ID) {
		err = r.client.ForgetTemplate(ctx, state.recipe(ctx), nil)
	}
	failed(&response.Diagnostics, "Cannot delete the template", err)
}
