package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// sourceModel is a sandbox whose disk is copied, by a checkpoint or a fork.
type sourceModel struct {
	ID       types.String `tfsdk:"id"`
	SpecHash types.String `tfsdk:"spec_hash"`
}

func sourceAttribute(description string) schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{
		MarkdownDescription: description,
		Optional:            true,
		Attributes: map[string]schema.Attribute{
			"id":        schema.StringAttribute{MarkdownDescription: "The sandbox.", Required: true, Validators: checks(checkNotBlank)},
			"spec_hash": schema.StringAttribute{MarkdownDescription: "Stands for its contents. Default: `id` does.", Optional: true},
		},
	}
}

// sourceKey changes when a source's contents do, and not when it is merely made again.
func sourceKey(ctx context.Context, value types.Object) types.String {
	if value.IsUnknown() {
		return types.StringUnknown()
	}
	source := object[sourceModel](ctx, value)
	if source.SpecHash.IsNull() {
		return source.ID
	}
	return source.SpecHash
}
