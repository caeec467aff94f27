package provider

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/platforms"
)

// platformBlock is a block, since Terraform silently drops a misspelt key of a nested attribute.
func platformBlock(platform platforms.Platform) schema.SingleNestedBlock {
	block := settingsBlock(platform.Description, platform.Settings)
	for _, inner := range platform.Blocks {
		block.Blocks[inner.Name] = settingsBlock(inner.Description, inner.Settings)
	}
	return block
}

func settingsBlock(description string, settings []platforms.Setting) schema.SingleNestedBlock {
	block := schema.SingleNestedBlock{
		MarkdownDescription: description, Attributes: map[string]schema.Attribute{}, Blocks: map[string]schema.Block{},
	}
	for _, setting := range settings {
		attribute := schema.StringAttribute{MarkdownDescription: setting.Description, Optional: true, Sensitive: setting.Sensitive}
		if setting.Check != nil {
			attribute.Validators = checks(setting.Check)
		}
		switch setting.Shape {
		case platforms.Text:
			block.Attributes[setting.Name] = attribute
		case platforms.List:
			block.Attributes[setting.Name] = schema.ListAttribute{MarkdownDescription: setting.Description, Optional: true,
				ElementType: types.StringType}
		case platforms.Map:
			block.Attributes[setting.Name] = schema.MapAttribute{MarkdownDescription: setting.Description, Optional: true,
				ElementType: types.StringType}
		}
	}
	return block
}

// settingsOf leaves empty the settings that are unset or unknown.
func settingsOf(block types.Object) platforms.Settings {
	settings := platforms.Settings{}
	for name, value := range block.Attributes() {
		switch value := value.(type) {
		case types.String:
			settings[name] = value.ValueString()
		case types.List:
			settings[name] = strings.Join(stringList(value), ",")
		case types.Map:
			for key, text := range stringMap(value) {
				settings[name] += key + "=" + text + ","
			}
		case types.Object:
			for inner, text := range settingsOf(value) {
				settings[name+"."+inner] = text
			}
		}
	}
	return settings
}
