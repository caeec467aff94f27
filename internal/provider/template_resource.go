package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/files"
	"terraform-provider-sandbox/internal/spec/reference"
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

func (m recipeModel) recipe() client.Recipe {
	return client.Recipe{
		Image: m.Image.ValueString(), Workdir: m.Workdir.ValueString(), Steps: stringList(m.Steps),
		Variables: stringMap(m.Variables), References: stringMap(m.References),
	}
}

func (m recipeModel) hash(ctx context.Context) types.String {
	if !fullyKnown(ctx, m.Image, m.Workdir, m.Steps, m.Variables, m.References) {
		return types.StringUnknown()
	}
	return types.StringValue(m.recipe().ID())
}

func recipeAttributes(describe func(meaning, byDefault string, feature client.Feature, onChange string, alsoNeeds ...client.Feature) string) map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"image": schema.StringAttribute{
			MarkdownDescription: describe("The OCI image to build on. A tag that moves does not start a new build; a digest pins it.", "the platform's own base", client.FeatureImage, replaces, client.FeatureTemplate),
			Optional:            true, Validators: checks(checkImage),
		},
		"workdir": schema.StringAttribute{
			MarkdownDescription: describe("The directory in which the steps run, and the default for sandboxes.", "the base's", client.FeatureTemplate, replaces),
			Optional:            true, Validators: checks(files.CheckPath),
		},
		"steps": schema.ListAttribute{
			MarkdownDescription: describe("Shell commands, in order, each in a new shell.", "none", client.FeatureTemplate, replaces),
			ElementType:         types.StringType, Optional: true, Validators: eachElement(checkNotBlank),
		},
		"variables": schema.MapAttribute{
			MarkdownDescription: describe("Environment variables for the build only, as literal text.", "none", client.FeatureTemplate, replaces),
			ElementType:         types.StringType, Optional: true, Validators: variablesOf(checkText),
		},
		"variable_references": schema.MapAttribute{
			MarkdownDescription: describe("Secret variables for the build only, written as on `sandbox`.", "none", client.FeatureTemplate, replaces),
			ElementType:         types.StringType, Optional: true, Validators: variablesOf(reference.Check),
		},
	}
}

func (r *templateResource) Metadata(_ context.Context, request resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_template"
}

func (r *templateResource) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = schema.Schema{
		Version: stateVersion,
		MarkdownDescription: "A recipe for a sandbox's disk, built once and cached: an equal recipe is a cache hit. " +
			"Destroying it, or losing the cache, harms no sandbox.",
		Attributes: attributes(recipeAttributes(describe), locationAttributes(), map[string]schema.Attribute{
			"id": computedText("The hash of the recipe, known at plan time."),
			"name": schema.StringAttribute{
				MarkdownDescription: describe("A name for people, kept in state.", "none", client.FeatureTemplate, inPlace),
				Optional:            true, Validators: checks(checkNotBlank),
			},
		}),
		Blocks: map[string]schema.Block{"timeouts": timeoutsBlock(ctx, defaultBuildTimeout, false)},
	}
}

func (r *templateResource) ValidateConfig(ctx context.Context, request resource.ValidateConfigRequest, response *resource.ValidateConfigResponse) {
	if config, ok := read[templateModel](ctx, request.Config, &response.Diagnostics); ok {
		distinctVariables(&response.Diagnostics, variableMap{"variables", config.Variables}, variableMap{"variable_references", config.References})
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
		refuse(&response.Diagnostics, r.client.CheckRecipe(plan.recipe())...)
	}
	if !request.State.Raw.IsNull() {
		state, _ := read[templateModel](ctx, request.State, &response.Diagnostics)
		plan.location = state.location
		if !plan.ID.Equal(state.ID) {
			for name := range recipeAttributes(describe) {
				response.RequiresReplace.Append(path.Root(name))
			}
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
	if plan.location, err = r.locate(ctx); err == nil {
		err = r.client.BuildTemplate(ctx, plan.recipe())
	}
	if !failed(&response.Diagnostics, "Cannot build the template", err) {
		response.Diagnostics.Append(response.State.Set(ctx, plan)...)
	}
}

// Read does not look at the cache: a sandbox that finds it empty builds the recipe again.
func (r *templateResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	if state, ok := read[templateModel](ctx, request.State, &response.Diagnostics); ok && r.settled {
		ctx, cancel := limitRead(ctx)
		defer cancel()
		failed(&response.Diagnostics, "Cannot read the template", r.confirm(ctx, state.location))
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
	err := r.confirm(ctx, state.location)
	if err == nil {
		err = r.client.ForgetTemplate(ctx, state.recipe())
	}
	failed(&response.Diagnostics, "Cannot delete the template", err)
}
