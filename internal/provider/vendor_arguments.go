package provider

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/docker"
	"terraform-provider-sandbox/internal/client/drivers/porter"
	"terraform-provider-sandbox/internal/formats/image"
)

type kitModel struct {
	Ref  types.String `tfsdk:"ref"`
	Args types.Map    `tfsdk:"args"`
}

func (m sandboxModel) kits(ctx context.Context) (kits docker.Kits) {
	for _, kit := range blocks[kitModel](ctx, m.Kits) {
		kits = append(kits, docker.Kit{Ref: kit.Ref.ValueString(), Args: stringMap(kit.Args)})
	}
	return kits
}

// vendorArguments are those that one platform has. Each reaches its driver as a driver.Extension.
func vendorArguments() sandboxArgumentList {
	return sandboxArgumentList{
		{
			name: "kit", about: "A kit to assemble the sandbox from. One must be a workload.", byDefault: "the platform's shell kit",
			block: blockOf(map[string]schema.Attribute{
				"ref": schema.StringAttribute{
					MarkdownDescription: "Its OCI reference, with or without `oci://`.", Required: true, Validators: checks(checkKit),
				},
				"args": described(optionalMap([]validator.Map{eachValue(checkText)}),
					"The arguments that it declares. Anyone who can read the sandbox sees them. Default: the kit's own."),
			}),
			features: needs(docker.FeatureKit),
			toSpec: func(ctx context.Context, m sandboxModel, s *driver.Spec) {
				if kits := m.kits(ctx); len(kits) > 0 {
					s.Extensions = append(s.Extensions, kits)
				}
			},
			onChange: replaces,
			same: func(ctx context.Context, plan, state sandboxModel) bool {
				return fullyKnown(ctx, plan.Kits) && slices.EqualFunc(plan.kits(ctx), state.kits(ctx), func(a, b docker.Kit) bool {
					return fullKitName(a.Ref) == fullKitName(b.Ref) && maps.Equal(a.Args, b.Args)
				})
			},
			hash: func(ctx context.Context, m sandboxModel) types.String {
				return hashField(ctx, "kits", m.kits(ctx), m.Kits)
			},
		},
		{
			name: "service_secrets_wo", byDefault: "none",
			about:     "Tokens that the platform holds for the services that the kits declare, such as `github`. No state or plan holds them.",
			attribute: secretMap([]validator.Map{mapvalidator.KeysAre(dnsLabel("a service")), eachValue(checkNotBlank)}),
			features:  needs(docker.FeatureServiceSecrets),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				if tokens := stringMap(m.ServiceSecrets); len(tokens) > 0 {
					s.Extensions = append(s.Extensions, docker.ServiceSecrets(tokens))
				}
			},
			onChange:   writeOnly,
			changeNote: "A change of names replaces the resource; for a change of values, raise `variables_wo_version`.",
		},
		{
			name: "env_groups", byDefault: "none",
			about:     "Groups of variables on the platform, read at creation. A later group wins, and `variables` wins over all.",
			attribute: optionalList(eachElement(checkNotBlank)),
			features:  needs(porter.FeatureEnvGroups),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				if groups := stringList(m.EnvGroups); len(groups) > 0 {
					s.Extensions = append(s.Extensions, porter.EnvGroups(groups))
				}
			},
			onChange: replaces,
			hash: func(ctx context.Context, m sandboxModel) types.String {
				return hashField(ctx, "env_groups", stringList(m.EnvGroups), m.EnvGroups)
			},
		},
	}
}

func fullKitName(ref string) string {
	full, _ := image.FullName(strings.TrimPrefix(ref, "oci://"))
	return full
}
