package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/formats/idyl"
	"terraform-provider-sandbox/internal/formats/quantity"
)

type manifestModel struct {
	Name           string        `tfsdk:"name"`
	Subnet         types.String  `tfsdk:"subnet"`
	TTL            string        `tfsdk:"ttl"`
	Image          string        `tfsdk:"image"`
	Argv           []string      `tfsdk:"argv"`
	IsolationClass types.String  `tfsdk:"isolation_class"`
	CPU            types.Float64 `tfsdk:"cpu"`
	Memory         types.String  `tfsdk:"memory"`
}

var manifestTypes = map[string]attr.Type{
	"name": types.StringType, "subnet": types.StringType, "ttl": types.StringType, "image": types.StringType,
	"argv":            types.ListType{ElemType: types.StringType},
	"isolation_class": types.StringType, "cpu": types.Float64Type, "memory": types.StringType,
}

type manifestDecoder struct{}

func (manifestDecoder) Metadata(_ context.Context, _ function.MetadataRequest, response *function.MetadataResponse) {
	response.Name = "idyl_decode"
}

func (manifestDecoder) Definition(_ context.Context, _ function.DefinitionRequest, response *function.DefinitionResponse) {
	response.Definition = function.Definition{
		Summary: "Reads an IDYL Sandbox manifest",
		MarkdownDescription: "Gives `name`, `subnet`, `ttl`, `image`, `argv`, `isolation_class`, `cpu` and `memory`, " +
			"each null where the manifest leaves it out. " +
			"A key that would be lost, such as `env` or `network`, is an error. The text may be up to 1 MiB.",
		Parameters: []function.Parameter{function.StringParameter{Name: "text", MarkdownDescription: "The manifest, as YAML."}},
		Return:     function.ObjectReturn{AttributeTypes: manifestTypes},
	}
}

func (manifestDecoder) Run(ctx context.Context, request function.RunRequest, response *function.RunResponse) {
	var text string
	if response.Error = request.Arguments.Get(ctx, &text); response.Error != nil {
		return
	}
	sandbox, err := idyl.Decode(text)
	if err != nil {
		response.Error = function.NewArgumentFuncError(0, err.Error())
		return
	}
	model := manifestModel{
		Name: sandbox.Name, Subnet: textOrNull(sandbox.Subnet), TTL: quantity.FormatDuration(sandbox.TTL),
		Image: sandbox.Image, Argv: sandbox.Argv,
		IsolationClass: textOrNull(sandbox.IsolationClass), Memory: sizeOrNull(sandbox.Memory),
	}
	if sandbox.CPU != 0 {
		model.CPU = types.Float64Value(sandbox.CPU)
	}
	response.Error = response.Result.Set(ctx, model)
}

type manifestEncoder struct{}

func (manifestEncoder) Metadata(_ context.Context, _ function.MetadataRequest, response *function.MetadataResponse) {
	response.Name = "idyl_encode"
}

// Definition takes any value, since an object parameter can have no optional keys and drops a misspelt one.
func (manifestEncoder) Definition(_ context.Context, _ function.DefinitionRequest, response *function.DefinitionResponse) {
	response.Definition = function.Definition{
		Summary: "Writes an IDYL Sandbox manifest",
		MarkdownDescription: "Gives YAML for `idyl apply -f`. `cpu` and `memory` go under `resources.limits`, " +
			"which IDYL documents for its other workloads " +
			"and which its Sandbox may refuse.",
		Parameters: []function.Parameter{function.DynamicParameter{
			Name: "sandbox", MarkdownDescription: "An object with `name`, `image` and `ttl` (whole minutes), and any of `subnet`, `argv`, " +
				"`isolation_class`, `cpu` and `memory`.",
		}},
		Return: function.StringReturn{},
	}
}

func (manifestEncoder) Run(ctx context.Context, request function.RunRequest, response *function.RunResponse) {
	var given types.Dynamic
	if response.Error = request.Arguments.Get(ctx, &given); response.Error != nil {
		return
	}
	sandbox, err := manifestOf(given.UnderlyingValue())
	var text string
	if err == nil {
		text, err = idyl.Encode(sandbox)
	}
	if err != nil {
		response.Error = function.NewArgumentFuncError(0, err.Error())
		return
	}
	response.Error = response.Result.Set(ctx, text)
}

func manifestOf(given attr.Value) (sandbox idyl.Sandbox, err error) {
	var fields map[string]attr.Value
	switch given := given.(type) {
	case types.Object:
		fields = given.Attributes()
	case types.Map:
		fields = given.Elements()
	default:
		return sandbox, errors.New(`this must be an object, such as { name = "a", image = "debian:13", ttl = "1h" }`)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if manifestTypes[key] == nil {
			return sandbox, fmt.Errorf("a manifest has no place for %s: use %s", key, strings.Join(slices.Sorted(maps.Keys(manifestTypes)), ", "))
		}
		if fields[key].IsNull() {
			continue
		}
		if err := setManifestField(&sandbox, key, fields[key]); err != nil {
			return sandbox, fmt.Errorf("%s: %w", key, err)
		}
	}
	return sandbox, nil
}

func setManifestField(sandbox *idyl.Sandbox, key string, value attr.Value) error {
	if key == "argv" {
		list, isList := value.(interface{ Elements() []attr.Value })
		if !isList {
			return errors.New("this must be a list")
		}
		for _, element := range list.Elements() {
			text, err := scalarText(element)
			if sandbox.Argv = append(sandbox.Argv, text); err != nil {
				return err
			}
		}
		return nil
	}
	text, err := scalarText(value)
	switch {
	case err != nil:
	case key == "ttl":
		sandbox.TTL, err = quantity.ParseDuration(text)
	case key == "memory":
		sandbox.Memory, err = quantity.ParseSize(text)
	case key == "cpu":
		if sandbox.CPU, _ = strconv.ParseFloat(text, 64); !(sandbox.CPU >= 0.001 && sandbox.CPU <= 4096) {
			err = errors.New("this must be a number of cores, from 0.001 to 4096")
		}
	default:
		*map[string]*string{
			"name": &sandbox.Name, "subnet": &sandbox.Subnet, "image": &sandbox.Image, "isolation_class": &sandbox.IsolationClass,
		}[key] = text
	}
	return err
}

func scalarText(value attr.Value) (string, error) {
	if text, isText := value.(types.String); isText && !text.IsNull() {
		return text.ValueString(), nil
	}
	if number, isNumber := value.(types.Number); isNumber && !number.IsNull() {
		return number.ValueBigFloat().Text('f', -1), nil
	}
	return "", errors.New("this must be text or a number")
}
