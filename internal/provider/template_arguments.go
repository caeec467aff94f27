package provider

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/image"
	"terraform-provider-sandbox/internal/formats/reference"
	"terraform-provider-sandbox/internal/support/files"
)

// recipeModel is the part of a template that a sandbox takes.
type recipeModel struct {
	ID          types.String `tfsdk:"id"`
	Image       types.String `tfsdk:"image"`
	Workdir     types.String `tfsdk:"workdir"`
	Steps       types.List   `tfsdk:"steps"`
	Variables   types.Map    `tfsdk:"variables"`
	References  types.Map    `tfsdk:"variable_references"`
	Files       types.List   `tfsdk:"file"`
	ImageDigest types.String `tfsdk:"image_digest"`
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
	if !fullyKnown(ctx, m.Image, m.Workdir, m.Steps, m.Variables, m.References, m.Files, m.ImageDigest) {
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
			about:     "The OCI image to build on. A tag that moves does not start a new build; a digest pins it. " + localImagesText(),
			attribute: optionalText(checks(image.CheckAny)),
			features:  needs(driver.FeatureTemplate, driver.FeatureImage),
			toSpec: func(_ context.Context, m templateModel, r *driver.Recipe) {
				r.Image, r.ImageDigest = m.Image.ValueString(), m.ImageDigest.ValueString()
			},
			onChange: buildsAgain,
		},
		{
			name: "workdir", about: "The directory in which the steps run, and the default for sandboxes.", byDefault: "the base's",
			attribute: optionalText(checks(files.CheckPath)),
			features:  needs(driver.FeatureTemplate),
			toSpec:    func(_ context.Context, m templateModel, r *driver.Recipe) { r.Workdir = m.Workdir.ValueString() },
			onChange:  buildsAgain,
		},
		{
			name: "file", about: "A file or directory to write before the steps, such as a lock file.", byDefault: "none",
			block:    fileBlock(),
			features: needs(driver.FeatureTemplate),
			toSpec:   func(ctx context.Context, m templateModel, r *driver.Recipe) { r.Files = fileEntries(ctx, m.Files) },
			onChange: buildsAgain,
		},
		{
			name: "steps", byDefault: "none",
			about: "Scripts to run in order, each as one of a sandbox's `setup` is. On `local`, a changed recipe starts from " +
				"the longest run of leading steps that is cached.",
			attribute: optionalList(eachElement(checkNotBlank)),
			features:  needs(driver.FeatureTemplate),
			toSpec: func(_ context.Context, m templateModel, r *driver.Recipe) {
				r.Steps = append(r.Steps, stringList(m.Steps)...)
			},
			onChange: buildsAgain,
		},
		{
			name: "variables", about: "Environment variables for the build only, as literal text.", byDefault: "none",
			attribute: optionalMap(variablesOf(checkText)),
			features:  needs(driver.FeatureTemplate),
			toSpec:    func(_ context.Context, m templateModel, r *driver.Recipe) { r.Variables = stringMap(m.Variables) },
			onChange:  buildsAgain,
		},
		{
			name: "variable_references", about: "Secret variables for the build only, written as on `sandbox`.", byDefault: "none",
			attribute: optionalMap(variablesOf(reference.Check)),
			features:  needs(driver.FeatureTemplate),
			toSpec:    func(_ context.Context, m templateModel, r *driver.Recipe) { r.References = stringMap(m.References) },
			onChange:  buildsAgain,
		},
	}
})

func templateArguments() templateArgumentList {
	return slices.Concat(recipeArguments(), templateArgumentList{{
		name: "name", about: "A name for people.", byDefault: "none",
		attribute: optionalText(checks(checkNotBlank)), features: needs(driver.FeatureTemplate), onChange: stateOnly,
	}})
}
