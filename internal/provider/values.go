package provider

import (
	"context"
	"maps"
	"path"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"terraform-provider-sandbox/internal/formats/quantity"
)

// The readers here give a zero value for what is unknown, so that a plan can check the rest.

func fullyKnown(ctx context.Context, values ...attr.Value) bool {
	for _, value := range values {
		if value.IsNull() {
			continue
		}
		if raw, err := value.ToTerraformValue(ctx); err != nil || !raw.IsFullyKnown() {
			return false
		}
	}
	return true
}

// stringMap leaves out null elements, so that a conditional can unset one.
func stringMap(value types.Map) map[string]string {
	texts := map[string]string{}
	for key, element := range value.Elements() {
		if text, ok := element.(types.String); ok && !text.IsNull() {
			texts[key] = text.ValueString()
		}
	}
	return texts
}

// stringList gives nil only for a null list.
func stringList(value types.List) []string {
	if value.IsNull() {
		return nil
	}
	texts := []string{}
	for _, element := range value.Elements() {
		text, _ := element.(types.String)
		texts = append(texts, text.ValueString())
	}
	return texts
}

// object reads a nested object into its model. The schema guarantees that they match.
func object[Model any](ctx context.Context, value attr.Value) (model Model) {
	if nested, ok := value.(types.Object); ok && !nested.IsNull() && !nested.IsUnknown() {
		_ = nested.As(ctx, &model, basetypes.ObjectAsOptions{})
	}
	return model
}

// blocks reads a list of blocks into their models.
func blocks[Model any](ctx context.Context, value types.List) (models []Model) {
	for _, element := range value.Elements() {
		models = append(models, object[Model](ctx, element))
	}
	return models
}

// parsed reads text that a validator has passed.
func parsed[T any](value types.String, parse func(string) (T, error)) (result T) {
	if !value.IsNull() && !value.IsUnknown() {
		result, _ = parse(value.ValueString())
	}
	return result
}

// sameParsed tells whether two texts mean the same, as "1h" and "60m" do.
func sameParsed[T comparable](a, b types.String, parse func(string) (T, error)) bool {
	return !a.IsUnknown() && !b.IsUnknown() && parsed(a, parse) == parsed(b, parse)
}

func textOrNull(text string) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(text)
}

func numberOrNull(number int) types.Int64 {
	if number == 0 {
		return types.Int64Null()
	}
	return types.Int64Value(int64(number))
}

func sizeOrNull(bytes int64) types.String {
	if bytes == 0 {
		return types.StringNull()
	}
	return types.StringValue(quantity.FormatSize(bytes))
}

// unknownIf gives what a plan shows for a computed value that the platform may never give.
func unknownIf(given bool) types.String {
	if given {
		return types.StringUnknown()
	}
	return types.StringNull()
}

func timeValue(moment time.Time) types.String {
	if moment.IsZero() {
		return types.StringNull()
	}
	return types.StringValue(moment.UTC().Format("2006-01-02T15:04:05.000Z"))
}

func timeOf(value types.String) time.Time {
	moment, _ := time.Parse(time.RFC3339, value.ValueString())
	return moment
}

func listValue(texts []string) types.List {
	elements := make([]attr.Value, len(texts))
	for index, text := range texts {
		elements[index] = types.StringValue(text)
	}
	return types.ListValueMust(types.StringType, elements)
}

func mapValue(texts map[string]string) types.Map {
	elements := make(map[string]attr.Value, len(texts))
	for key, text := range texts {
		elements[key] = types.StringValue(text)
	}
	return types.MapValueMust(types.StringType, elements)
}

func mapOrNull(texts map[string]string) types.Map {
	if len(texts) == 0 {
		return types.MapNull(types.StringType)
	}
	return mapValue(texts)
}

// document is a configuration, a plan or a state.
type document interface {
	Get(ctx context.Context, target any) diag.Diagnostics
}

func read[Model any](ctx context.Context, from document, diagnostics *diag.Diagnostics) (model Model, ok bool) {
	diagnostics.Append(from.Get(ctx, &model)...)
	return model, !diagnostics.HasError()
}

// sameTexts takes a null map and an empty one for the same.
func sameTexts(ctx context.Context, a, b types.Map) bool {
	return fullyKnown(ctx, a, b) && maps.Equal(stringMap(a), stringMap(b))
}

// cleanPath returns a path in a sandbox in one spelling, or "".
func cleanPath(value types.String) string {
	if value.ValueString() == "" {
		return ""
	}
	return path.Clean(value.ValueString())
}

func withAttribute(ctx context.Context, value attr.Value, name string, replacement attr.Value) attr.Value {
	nested, _ := value.(types.Object)
	attributes := nested.Attributes()
	attributes[name] = replacement
	return types.ObjectValueMust(nested.AttributeTypes(ctx), attributes)
}

// withElements returns a list with its elements replaced. A null or unknown one stays so.
func withElements(ctx context.Context, list types.List, elements []attr.Value) types.List {
	if len(elements) == 0 {
		return list
	}
	return types.ListValueMust(list.ElementType(ctx), elements)
}
