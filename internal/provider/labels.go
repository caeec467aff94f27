package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func allLabelsAttribute() schema.MapAttribute {
	return schema.MapAttribute{
		MarkdownDescription: "`labels` over the provider's `default_labels`.", ElementType: types.StringType, Computed: true,
	}
}

// allLabels puts a resource's labels over the provider's.
func (c connection) allLabels(ctx context.Context, own types.Map) types.Map {
	if !fullyKnown(ctx, c.defaultLabels, own) {
		return types.MapUnknown(types.StringType)
	}
	all := stringMap(c.defaultLabels)
	maps.Copy(all, stringMap(own))
	return mapValue(all)
}

// ownLabels returns the labels that an imported resource has beyond the provider's, or null as a configuration with none has.
func (c connection) ownLabels(found map[string]string) types.Map {
	own, defaults := maps.Clone(found), stringMap(c.defaultLabels)
	maps.DeleteFunc(own, func(key, value string) bool {
		byDefault, set := defaults[key]
		return set && value == byDefault
	})
	return mapOrNull(own)
}
