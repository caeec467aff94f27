package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/platforms"
)

// platformBlock is a block, since Terraform silently drops a misspelt key of a nested attribute.
func platformBlock(platform platforms.Platform) schema.SingleNestedBlock {
	block := schema.SingleNestedBlock{MarkdownDescription: platform.Description, Attributes: map[string]schema.Attribute{}}
	for _, setting := range platform.Settings {
		attribute := schema.StringAttribute{MarkdownDescription: setting.Description, Optional: true, Sensitive: setting.Sensitive}
		if setting.Check != nil {
			attribute.Validators = checks(setting.Check)
		}
		block.Attributes[setting.Name] = attribute
	}
	return block
}

// settingsOf leaves empty the settings that are unset or unknown.
func settingsOf(block types.Object) platforms.Settings {
	settings := platforms.Settings{}
	for name, value := range block.Attributes() {
		text, _ := value.(types.String)
		settings[name] = text.ValueString()
	}
	return settings
}
