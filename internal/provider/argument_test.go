package provider

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
)

// sample returns a value of a type in which only the attribute at a path is set, to text where that is text.
func sample(of tftypes.Type, at []string, text string) tftypes.Value {
	switch typed := of.(type) {
	case tftypes.Object:
		values := map[string]tftypes.Value{}
		for name, attribute := range typed.AttributeTypes {
			if values[name] = tftypes.NewValue(attribute, nil); len(at) > 0 && at[0] == name {
				values[name] = sample(attribute, at[1:], text)
			}
		}
		return tftypes.NewValue(of, values)
	case tftypes.List:
		return tftypes.NewValue(of, []tftypes.Value{sample(typed.ElementType, at, text)})
	case tftypes.Map:
		return tftypes.NewValue(of, map[string]tftypes.Value{"A": sample(typed.ElementType, at, text)})
	}
	switch {
	case of.Is(tftypes.Number):
		return tftypes.NewValue(of, 1)
	case of.Is(tftypes.Bool):
		return tftypes.NewValue(of, true)
	}
	return tftypes.NewValue(of, text)
}

// settable lists the paths that a configuration can set.
func settable(built schema.Schema) (paths [][]string) {
	for name, attribute := range built.Attributes {
		if nested, ok := attribute.(schema.SingleNestedAttribute); ok {
			for inner := range nested.Attributes {
				paths = append(paths, []string{name, inner})
			}
		} else if attribute.IsOptional() || attribute.IsRequired() {
			paths = append(paths, []string{name})
		}
	}
	for name, block := range built.Blocks {
		for inner := range block.GetNestedObject().GetAttributes() {
			if name != "timeouts" {
				paths = append(paths, []string{name, inner})
			}
		}
	}
	return paths
}

// requireRules requires each attribute to be declared with an effect, and setting it to count as a change.
func requireRules[Model, Spec any](t *testing.T, of resource.Resource, all arguments[Model, Spec], meaningless ...string) {
	var response resource.SchemaResponse
	of.Schema(t.Context(), resource.SchemaRequest{}, &response)
	model := func(at []string, text string) Model {
		var diagnostics diag.Diagnostics
		raw := sample(response.Schema.Type().TerraformType(t.Context()), at, text)
		model, ok := read[Model](t.Context(), tfsdk.Plan{Schema: response.Schema, Raw: raw}, &diagnostics)
		require.True(t, ok, diagnostics)
		return model
	}
	for _, at := range settable(response.Schema) {
		index := slices.IndexFunc(all, func(a argument[Model, Spec]) bool { return a.name == at[0] })
		require.GreaterOrEqual(t, index, 0, "%s is not declared as an argument", at[0])
		declared := all[index]
		require.NotEmpty(t, declared.onChange, "%s does not say what a change does", at[0])
		require.Equal(t, declared.onChange == writeOnly, declared.attribute != nil && declared.attribute.IsWriteOnly(), at[0])
		if declared.onChange == writeOnly || slices.Contains(meaningless, strings.Join(at, ".")) {
			continue
		}
		seen := slices.ContainsFunc([]string{"a", "1h", "1Gi", "0600", "microvm"}, func(text string) bool {
			return len(arguments[Model, Spec]{declared}.changed(t.Context(), model(at, text), model(at[:len(at)-1], text))) == 1
		})
		assert.True(t, seen, "setting %s changes nothing", strings.Join(at, "."))
	}
}

func TestEveryArgumentHasARule(t *testing.T) {
	// A source and its exclusions count through source_hash, and the rest only describe another resource.
	throughHash := []string{"file.source", "file.exclude"}
	requireRules(t, &sandboxResource{}, sandboxArguments(), append(throughHash, "template.id", "template.file", "fork_of.allowed_egress")...)
	requireRules(t, &execResource{}, execArguments(), throughHash...)
	requireRules(t, &templateResource{}, templateArguments())
	requireRules(t, &volumeResource{}, volumeArguments())
	requireRules(t, &checkpointResource{}, checkpointArguments())
	for _, declared := range sandboxArguments() {
		assert.Equal(t, declared.onChange == inPlace, declared.part != 0, "%s changes in place only if the client is told", declared.name)
		assert.True(t, declared.toSpec != nil || declared.hash != nil, "%s reaches neither the driver nor the hash", declared.name)
	}
}

// The manual lists an argument's platforms by its features, and a plan refuses it by the features of its spec.
func TestTheManualAndThePlanAgreeOnFeatures(t *testing.T) {
	var response resource.SchemaResponse
	(&sandboxResource{}).Schema(t.Context(), resource.SchemaRequest{}, &response)
	for _, declared := range sandboxArguments() {
		raw := sample(response.Schema.Type().TerraformType(t.Context()), []string{declared.name}, "1Gi")
		if declared.name == "idle_timeout" || declared.name == "on_expiry" {
			raw = sample(raw.Type(), []string{declared.name}, map[string]string{"idle_timeout": "1h", "on_expiry": "stop"}[declared.name])
		}
		model, _ := read[sandboxModel](t.Context(), tfsdk.Plan{Schema: response.Schema, Raw: raw}, new(diag.Diagnostics))
		wanted := declared.features
		if declared.name == "service" { // The sample has no command.
			wanted = append(wanted, driver.FeatureImageCommand)
		}
		if declared.toSpec != nil {
			assert.Equal(t, wanted, sandboxArguments().spec(t.Context(), model).Features(), declared.name)
		}
	}
}
