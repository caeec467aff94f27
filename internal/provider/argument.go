package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
)

// effect is what a change of an argument does. Its text goes in the manual.
type effect string

const (
	replaces      effect = "A change replaces the resource."
	runsAgain     effect = "A change runs the command again."
	capturesAgain effect = "A change captures again, in place."
	buildsAgain   effect = "A change builds again, in place."
	inPlace       effect = "Changes in place."
	stateOnly     effect = "Changes in place, in state only."
	// writeOnly is for what no plan can see.
	writeOnly effect = "A change alone does nothing."
)

// needsNew reports whether the effect is a new resource or capture. An argument that declares none is safest so.
func (e effect) needsNew() bool { return e != inPlace && e != stateOnly && e != writeOnly }

// argument is the one declaration of an attribute or block that a configuration sets. The schema, the manual,
// the plan, spec_hash and what the driver gets all derive from it. Model is the resource's model, which has a
// field for it, and Spec is what the client takes.
type argument[Model, Spec any] struct {
	name             string
	about, byDefault string
	// attribute or block is the schema, with no description.
	attribute schema.Attribute
	block     *schema.ListNestedBlock
	// features decide which platforms the manual lists.
	features []driver.Feature
	toSpec   func(context.Context, Model, *Spec)

	onChange effect
	// changeNote takes the place of onChange in the manual.
	changeNote string
	// same reports whether two values mean the same. By default they do if they are known and toSpec makes the same of them.
	same func(ctx context.Context, plan, state Model) bool
	// inPlaceIf limits inPlace to some changes. The rest replace.
	inPlaceIf func(ctx context.Context, plan, state Model, capabilities driver.Capabilities) bool
	// part is what a change in place is to a sandbox's client.
	part client.Part
	// toChange is how the driver gets a change of client.PartRecord.
	toChange func(Model, *driver.Change)
	// hash is the argument's part in a sandbox's spec_hash, as hashField returns it.
	hash func(context.Context, Model) types.String
}

// arguments is all that a resource's configuration sets, less its timeouts.
type arguments[Model, Spec any] []argument[Model, Spec]

func needs(features ...driver.Feature) []driver.Feature { return features }

// schema returns a resource's schema, given its computed attributes.
func (all arguments[Model, Spec]) schema(description string, computed ...map[string]schema.Attribute) schema.Schema {
	built := schema.Schema{
		Version: stateVersion, MarkdownDescription: description, Attributes: attributes(computed...), Blocks: map[string]schema.Block{},
	}
	for _, a := range all {
		text := a.summary() + " " + supportedOn(a.features...) + " " + cmp.Or(a.changeNote, string(a.onChange))
		if a.block != nil {
			built.Blocks[a.name] = schema.ListNestedBlock{MarkdownDescription: text, NestedObject: a.block.NestedObject}
		} else {
			built.Attributes[a.name] = described(a.attribute, text)
		}
	}
	return built
}

func (a argument[Model, Spec]) summary() string {
	if a.byDefault == "" {
		return a.about
	}
	return a.about + " Default: " + a.byDefault + "."
}

// described returns an attribute with a description. The framework's attributes share the field, and no setter.
func described(attribute schema.Attribute, text string) schema.Attribute {
	copied := reflect.New(reflect.TypeOf(attribute)).Elem()
	copied.Set(reflect.ValueOf(attribute))
	copied.FieldByName("MarkdownDescription").SetString(text)
	attribute, _ = reflect.TypeAssert[schema.Attribute](copied)
	return attribute
}

// spec returns what a model asks of the client. Unknown values give zero ones.
func (all arguments[Model, Spec]) spec(ctx context.Context, model Model) (spec Spec) {
	for _, a := range all {
		if a.toSpec != nil {
			a.toSpec(ctx, model, &spec)
		}
	}
	return spec
}

// changed returns the arguments whose meaning a plan changes, or may change once its values are known.
func (all arguments[Model, Spec]) changed(ctx context.Context, plan, state Model) (changed arguments[Model, Spec]) {
	planned, recorded := valuesOf(plan), valuesOf(state)
	for _, a := range all {
		var same bool
		switch value := planned[a.name]; {
		case a.onChange == writeOnly:
			same = true
		case a.same != nil:
			same = a.same(ctx, plan, state)
		case value.Equal(recorded[a.name]):
			same = true
		case a.toSpec != nil && fullyKnown(ctx, value):
			same = reflect.DeepEqual(arguments[Model, Spec]{a}.spec(ctx, plan), arguments[Model, Spec]{a}.spec(ctx, state))
		}
		if !same {
			changed = append(changed, a)
		}
	}
	return changed
}

// needingNew returns the paths of those changed arguments that call for a new resource.
func (all arguments[Model, Spec]) needingNew(ctx context.Context, plan, state Model, capabilities driver.Capabilities) (paths path.Paths) {
	for _, a := range all {
		if a.onChange.needsNew() || a.inPlaceIf != nil && !a.inPlaceIf(ctx, plan, state, capabilities) {
			paths = append(paths, path.Root(a.name))
		}
	}
	return paths
}

// parts returns what the arguments are to a sandbox's client.
func (all arguments[Model, Spec]) parts() (parts client.Part) {
	for _, a := range all {
		parts |= a.part
	}
	return parts
}

// restore gives the arguments that belong to some parts the values that another model has.
func (all arguments[Model, Spec]) restore(model *Model, from Model, parts client.Part) {
	to, recorded := fieldsOf(model), fieldsOf(&from)
	for _, a := range all {
		if a.part.Has(parts) {
			to[a.name].Set(recorded[a.name])
		}
	}
}

// change returns what a driver is told of a model in an update.
func (all arguments[Model, Spec]) change(model Model) (change driver.Change) {
	for _, a := range all {
		if a.toChange != nil {
			a.toChange(model, &change)
		}
	}
	return change
}

// hash is of a JSON object of the arguments' fields, in their order. State holds it, so neither may change.
func (all arguments[Model, Spec]) hash(ctx context.Context, model Model) types.String {
	var fields []string
	for _, a := range all {
		if a.hash == nil {
			continue
		}
		field := a.hash(ctx, model)
		if field.IsUnknown() {
			return field
		}
		if !field.IsNull() {
			fields = append(fields, field.ValueString())
		}
	}
	sum := sha256.Sum256([]byte("{" + strings.Join(fields, ",") + "}"))
	return types.StringValue(hex.EncodeToString(sum[:16]))
}

// hashField returns a JSON field, which is unknown while the value that it comes from is. An empty one is null
// and left out, so that a new argument does not change the hashes that state already holds.
func hashField[T any](ctx context.Context, key string, value T, from attr.Value) types.String {
	if from.IsNull() {
		return types.StringNull()
	}
	if !fullyKnown(ctx, from) {
		return types.StringUnknown()
	}
	encoded, _ := json.Marshal(value) // Strings and numbers always encode.
	if slices.Contains([]string{`""`, "0", "null", "[]", "{}"}, string(encoded)) {
		return types.StringNull()
	}
	return types.StringValue(fmt.Sprintf("%q:%s", key, encoded))
}

// fieldsOf returns a model's fields by the names of their attributes.
func fieldsOf[Model any](model *Model) map[string]reflect.Value {
	found := map[string]reflect.Value{}
	var collect func(fields reflect.Value)
	collect = func(fields reflect.Value) {
		for index := range fields.NumField() {
			if field := fields.Type().Field(index); field.Anonymous {
				collect(fields.Field(index))
			} else if field.IsExported() {
				found[field.Tag.Get("tfsdk")] = fields.Field(index)
			}
		}
	}
	collect(reflect.ValueOf(model).Elem())
	return found
}

func valuesOf[Model any](model Model) map[string]attr.Value {
	values := map[string]attr.Value{}
	for name, field := range fieldsOf(&model) {
		values[name], _ = reflect.TypeAssert[attr.Value](field)
	}
	return values
}
