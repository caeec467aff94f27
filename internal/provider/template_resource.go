package provider

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/image"
	"terraform-provider-sandbox/internal/formats/reference"
	"terraform-provider-sandbox/internal/support/files"
)

type templateResource struct{ resourceBase }

var (
	_ resource.ResourceWithValidateConfig = (*templateResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*templateResource)(nil)
)

// recipeModel is the part of a template that a sandbox takes.
type recipeModel struct {
	ID         types.String `tfsdk:"id"`
	Image      types.String `tfsdk:"image"`
	Workdir    types.String `tfsdk:"workdir"`
	Steps      types.List   `tfsdk:"steps"`
	Variables  types.Map    `tfsdk:"variables"`
	References types.Map    `tfsdk:"variable_references"`
}

type templateModel struct {
	location
	recipeModel
	Name     types.String   `tfsdk:"name"`
	Timeouts timeouts.Value `tfsdk:"timeouts"`
}

func (m recipeModel) recipe(ctx context.Context) driver.Recipe {
	return recipeArguments().spec(ctx, templateModel{recipeModel: m})
}

func (m recipeModel) hash(ctx context.Context) types.String {
	if !fullyKnown(ctx, m.Image, m.Workdir, m.Steps, m.Variables, m.References) {
		return types.StringUnknown()
	}
	return types.StringValue(m.recipe(ctx).ID())
}

type templateArgumentList = arguments[templateModel, driver.Recipe]

// recipeArguments decide a template's contents. Its ID is a hash of all that they put in the recipe.
var recipeArguments = sync.OnceValue(func() templateArgumentList {
	return templateArgumentList{
		{
			name: "image", byDefault: "the platform's own base",
			about:     "The OCI image to build on. A tag that moves does not start a new build; a digest pins it.",
			attribute: optionalText(checks(image.Check)),
			features:  needs(driver.FeatureTemplate, driver.FeatureImage),
			toSpec:    func(_ context.Context, m templateModel, r *driver.Recipe) { r.Image = m.Image.ValueString() },
			onChange:  replaces,
		},
		{
			name: "workdir", about: "The directory in which the steps run, and the default for sandboxes.", byDefault: "the base's",
			attribute: optionalText(checks(files.CheckPath)),
			features:  needs(driver.FeatureTemplate),
			toSpec:    func(_ context.Context, m templateModel, r *driver.Recipe) { r.Workdir = m.Workdir.ValueString() },
			onChange:  replaces,
		},
		{
			name: "steps", about: "Scripts to run in order, each as one of a sandbox's `setup` is.", byDefault: "none",
			attribute: optionalList(eachElement(checkNotBlank)),
			features:  needs(driver.FeatureTemplate),
			toSpec: func(_ context.Context, m templateModel, r *driver.Recipe) {
				r.Steps = append(r.Steps, stringList(m.Steps)...)
			},
			onChange: replaces,
		},
		{
			name: "variables", about: "Environment variables for the build only, as literal text.", byDefault: "none",
			attribute: optionalMap(variablesOf(checkText)),
			features:  needs(driver.FeatureTemplate),
			toSpec:    func(_ context.Context, m templateModel, r *driver.Recipe) { r.Variables = stringMap(m.Variables) },
			onChange:  replaces,
		},
		{
			name: "variable_references", about: "Secret variables for the build only, written as on `sandbox`.", byDefault: "none",
			attribute: optionalMap(variablesOf(reference.Check)),
			features:  needs(driver.FeatureTemplate),
			toSpec:    func(_ context.Context, m templateModel, r *driver.Recipe) { r.References = stringMap(m.References) },
			onChange:  replaces,
		},
	}
})

func templateArguments() templateArgumentList {
	return slices.Concat(recipeArguments(), templateArgumentList{{
		name: "name", about: "A name for people.", byDefault: "none",
		attribute: optionalText(checks(checkNotBlank)), features: needs(driver.FeatureTemplate), onChange: stateOnly,
	}})
}

func (r *templateResource) Metadata(_ context.Context, request resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_template"
}

func (r *templateResource) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = templateArguments().schema(
		"A recipe for a sandbox's disk, built once and cached: an equal recipe is a cache hit. Destroying it, or losing the cache, "+
			"harms no sandbox. `-replace` builds it again, except on `railway`, whose cache cannot be cleared.",
		locationAttributes(), map[string]schema.Attribute{"id": computedText("The hash of the recipe, known at plan time.")})
	response.Schema.Blocks["timeouts"] = timeoutsBlock(ctx, defaultBuildTimeout, false)
}

func (r *templateResource) ValidateConfig(
	ctx context.Context, request resource.ValidateConfigRequest, response *resource.ValidateConfigResponse,
) {
	if config, ok := read[templateModel](ctx, request.Config, &response.Diagnostics); ok {
		distinctVariables(&response.Diagnostics, variableMap{"variables", config.Variables},
			variableMap{"variable_references", config.References})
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
	plan.ID, plan.location = plan.hash(ctx), r.plannedLocation()
	if r.client != nil {
		refuse(&response.Diagnostics, r.client.CheckRecipe(plan.recipe(ctx))...)
	}
	if !request.State.Raw.IsNull() {
		state, _ := read[templateModel](ctx, request.State, &response.Diagnostics)
		plan.location = state.location
		response.RequiresReplace = templateArguments().changed(ctx, plan, state).needingNew(plan, state, r.capabilities(driver.BootTemplate))
		remember(ctx, response.Private, plannedRecipeKey, state.ID.ValueString(), &response.Diagnostics)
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
	if plan.location, err = r.locate(ctx); err == nil && rebuildNoted(plan.ID.ValueString()) {
		err = r.client.RebuildTemplate(ctx, plan.recipe(ctx))
	} else if err == nil {
		err = r.client.BuildTemplate(ctx, plan.recipe(ctx))
	}
	if !failed(&response.Diagnostics, "Cannot build the template", err) {
		r.built.add(plan.ID)
		_ = os.Remove(rebuildNote(plan.ID.ValueString()))
		response.Diagnostics.Append(response.State.Set(ctx, plan)...)
	}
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

func (r *templateResource) Update(_ context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	response.State.Raw = request.Plan.Raw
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
		err = r.client.ForgetTemplate(ctx, state.recipe(ctx))
	}
	failed(&response.Diagnostics, "Cannot delete the template", err)
}
