package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/image"
)

type checkpointRefModel struct {
	ID   types.String `tfsdk:"id"`
	Name types.String `tfsdk:"name"`
}

type forkModel struct {
	sourceModel
	AllowedEgress types.List `tfsdk:"allowed_egress"`
}

// bootSource completes the declaration of one of the sources of a disk. Its base stands for the disk's contents in
// spec_hash, and its meaning, if it has one, does so in a comparison. Each is null while the argument is.
func bootSource(
	a sandboxArgument, base, meaning func(context.Context, sandboxModel) types.String,
) sandboxArgument {
	if meaning == nil {
		meaning = base
	}
	a.features, a.onChange = needs(driver.Feature(a.name)), replaces
	a.same = func(ctx context.Context, plan, state sandboxModel) bool {
		return meaning(ctx, plan).Equal(meaning(ctx, state))
	}
	a.hash = func(ctx context.Context, m sandboxModel) types.String {
		value := base(ctx, m)
		field := hashField(ctx, "base", value.ValueString(), value)
		if field.IsNull() || field.IsUnknown() {
			return field
		}
		return types.StringValue(fmt.Sprintf(`"boot":%q,%s`, a.name, field.ValueString()))
	}
	return a
}

// fromObject applies key to an object's model, and passes null and unknown on.
func fromObject[Model any](ctx context.Context, value types.Object, key func(Model) types.String) types.String {
	if value.IsNull() || value.IsUnknown() {
		return unknownIf(value.IsUnknown())
	}
	return key(object[Model](ctx, value))
}

func (m sandboxModel) checkpointKey(ctx context.Context) types.String {
	return fromObject(ctx, m.Checkpoint, func(ref checkpointRefModel) types.String { return configuredOr(ref.ID, ref.Name) })
}

func bootArguments() sandboxArgumentList {
	return sandboxArgumentList{imageArgument(), templateArgument(), checkpointArgument(), forkArgument()}
}

func imageArgument() sandboxArgument {
	return bootSource(
		sandboxArgument{
			name: string(driver.BootImage), byDefault: "the platform's own base",
			about: "An OCI image to boot. Its command runs only as a `service`. " + localImagesText() +
				" Set at most one of `image`, `template`, `checkpoint` and `fork_of`.",
			attribute: optionalText(checks(image.CheckAny)),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				if !m.Image.IsNull() {
					s.Boot = driver.Boot{Kind: driver.BootImage, Image: m.Image.ValueString(), ImageDigest: m.localDigest().ValueString()}
				}
			},
		},
		func(_ context.Context, m sandboxModel) types.String { return configuredOr(m.localDigest(), m.Image) },
		func(_ context.Context, m sandboxModel) types.String {
			return configuredOr(m.localDigest(), configuredOr(textOrNull(parsed(m.Image, image.FullName)), m.Image))
		})
}

// localDigest is null unless the image is one whose builds a plan tells apart.
func (m sandboxModel) localDigest() types.String {
	if driver.IsLocalImage(m.Image.ValueString()) {
		return m.ImageDigest
	}
	return types.StringNull()
}

func templateArgument() sandboxArgument {
	file := fileBlock().NestedObject.Attributes
	file["source_hash"] = described(optionalText(nil), "Stands for the source's contents.")
	recipe := map[string]schema.Attribute{
		"id":           described(optionalText(nil), "The hash of the recipe."),
		"image_digest": described(optionalText(nil), "The ID of an image from an archive or the Docker daemon."),
	}
	for _, a := range recipeArguments() {
		if a.block != nil {
			a.attribute = schema.ListNestedAttribute{Optional: true, NestedObject: schema.NestedAttributeObject{Attributes: file}}
		}
		recipe[a.name] = described(a.attribute, a.about)
	}
	return bootSource(
		sandboxArgument{
			name: string(driver.BootTemplate), byDefault: "none",
			about:      "A `sandbox_template` to boot: the resource itself, not its `id`. It is built again if the platform's cache has lost it.",
			attribute:  schema.SingleNestedAttribute{Optional: true, Attributes: recipe},
			changeNote: "A different recipe replaces the resource.",
			toSpec: func(ctx context.Context, m sandboxModel, s *driver.Spec) {
				if !m.Template.IsNull() {
					s.Boot = driver.Boot{Kind: driver.BootTemplate, Template: object[recipeModel](ctx, m.Template).recipe(ctx)}
				}
			},
		},
		func(ctx context.Context, m sandboxModel) types.String {
			return fromObject(ctx, m.Template, func(template recipeModel) types.String { return template.hash(ctx) })
		},
		func(ctx context.Context, m sandboxModel) types.String {
			return fromObject(ctx, m.Template, func(template recipeModel) types.String {
				if fullyKnown(ctx, template.Steps, template.Image) {
					template.Steps, template.Image = listValue(scripts(template.Steps)), textOrNull(parsed(template.Image, image.FullName))
				}
				return template.hash(ctx)
			})
		})
}

func checkpointArgument() sandboxArgument {
	return bootSource(
		sandboxArgument{
			name: string(driver.BootCheckpoint), byDefault: "none",
			about: "A checkpoint to boot: the resource, the data source, or `{ name = \"...\" }`. " +
				"Files carry over; variables, network and lifetime do not.",
			attribute: schema.SingleNestedAttribute{Optional: true, Attributes: map[string]schema.Attribute{
				"id":   described(optionalText(checks(checkNotBlank)), "The capture."),
				"name": described(optionalText(checks(checkNotBlank)), "The checkpoint's name, used where `id` is not given."),
			}},
			changeNote: "A new capture replaces the resource, and a rename does not.",
			toSpec: func(ctx context.Context, m sandboxModel, s *driver.Spec) {
				if ref := object[checkpointRefModel](ctx, m.Checkpoint); !m.Checkpoint.IsNull() {
					s.Boot = driver.Boot{
						Kind: driver.BootCheckpoint, Checkpoint: driver.CheckpointRef{ID: ref.ID.ValueString(), Name: ref.Name.ValueString()},
					}
				}
			},
		},
		func(ctx context.Context, m sandboxModel) types.String { return m.checkpointKey(ctx) }, nil)
}

func forkArgument() sandboxArgument {
	source := sourceAttribute()
	source.Attributes["allowed_egress"] = described(optionalList(nil), "The source's. If that restricts it, the fork must state its own.")
	return bootSource(
		sandboxArgument{
			name: string(driver.BootFork), byDefault: "none",
			about: "A running sandbox to copy: the resource itself, or `{ id = \"...\" }`. Files carry over; variables, network and lifetime " +
				"do not. A fork of a sandbox with `allowed_egress` must state its own.",
			attribute:  source,
			changeNote: "A change of its `spec_hash` replaces the resource, and its expiry does not.",
			toSpec: func(ctx context.Context, m sandboxModel, s *driver.Spec) {
				if !m.ForkOf.IsNull() {
					s.Boot = driver.Boot{Kind: driver.BootFork, ForkOf: object[forkModel](ctx, m.ForkOf).ID.ValueString()}
				}
			},
		},
		func(ctx context.Context, m sandboxModel) types.String {
			return fromObject(ctx, m.ForkOf, forkModel.key)
		}, nil)
}
