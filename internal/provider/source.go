package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// sourceModel is a sandbox whose disk is copied, by a checkpoint or a fork.
type sourceModel struct {
	ID       types.String `tfsdk:"id"`
	SpecHash types.String `tfsdk:"spec_hash"`
}

func sourceAttribute() schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{
		Optional: true,
		Attributes: map[string]schema.Attribute{
			"id":        schema.StringAttribute{MarkdownDescription: "The sandbox.", Required: true, Validators: checks(checkNotBlank)},
			"spec_hash": schema.StringAttribute{MarkdownDescription: "Stands for its contents. Default: `id` does.", Optional: true},
		},
	}
}

// key changes when the source's contents do, and not when it is merely made again.
func (m sourceModel) key() types.String { return configuredOr(m.SpecHash, m.ID) }
