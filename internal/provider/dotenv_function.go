package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/formats/dotenv"
)

type dotenvFunction struct{}

type dotenvResult struct {
	Variables  map[string]string `tfsdk:"variables"`
	References map[string]string `tfsdk:"variable_references"`
}

func (dotenvFunction) Metadata(_ context.Context, _ function.MetadataRequest, response *function.MetadataResponse) {
	response.Name = "dotenv"
}

func (dotenvFunction) Definition(_ context.Context, _ function.DefinitionRequest, response *function.DefinitionResponse) {
	texts := types.MapType{ElemType: types.StringType}
	response.Definition = function.Definition{
		Summary: "Reads the text of a .env file",
		MarkdownDescription: "Gives `variables` and `variable_references` for a sandbox. A value that holds `${{Service.VAR}}` is a reference. " +
			"`$` and backslashes are never expanded. A quoted value may span lines; `#` after a space starts a comment; the last value of a " +
			"name wins. " +
			"The text may be up to 1 MiB.",
		Parameters: []function.Parameter{function.StringParameter{Name: "text", MarkdownDescription: "`NAME=VALUE` lines."}},
		VariadicParameter: function.StringParameter{
			Name: "services", MarkdownDescription: "Services, or `shared`, for which a bare `Service.VAR` is a reference too. " +
				"Any other value, such as `README.MD`, stays text.",
		},
		Return: function.ObjectReturn{AttributeTypes: map[string]attr.Type{"variables": texts, "variable_references": texts}},
	}
}

func (dotenvFunction) Run(ctx context.Context, request function.RunRequest, response *function.RunResponse) {
	var text string
	var services []string
	if response.Error = request.Arguments.Get(ctx, &text, &services); response.Error != nil {
		return
	}
	file, err := dotenv.Parse(text, services)
	if err != nil {
		response.Error = function.NewArgumentFuncError(0, err.Error())
		return
	}
	response.Error = response.Result.Set(ctx, dotenvResult(file))
}
