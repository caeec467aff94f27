package provider

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/formats/image"
	"terraform-provider-sandbox/internal/formats/reference"
)

// maxArgument is a little under what Linux takes for one argument or variable.
const maxArgument = 127 << 10

// stringCheck makes a validator of a function.
type stringCheck func(string) error

func (stringCheck) Description(context.Context) string               { return "value must be well formed" }
func (c stringCheck) MarkdownDescription(ctx context.Context) string { return c.Description(ctx) }

func (c stringCheck) ValidateString(_ context.Context, request validator.StringRequest, response *validator.StringResponse) {
	if request.ConfigValue.IsNull() || request.ConfigValue.IsUnknown() {
		return
	}
	if err := c(request.ConfigValue.ValueString()); err != nil {
		response.Diagnostics.AddAttributeError(request.Path, "Invalid "+request.Path.String(), sentence(err))
	}
}

func checks(check stringCheck) []validator.String { return []validator.String{check} }

func parses[T any](parse func(string) (T, error)) []validator.String {
	return checks(func(text string) error {
		_, err := parse(text)
		return err
	})
}

func eachValue(check stringCheck) validator.Map { return mapvalidator.ValueStringsAre(check) }

func eachElement(check stringCheck) []validator.List {
	return []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(check)}
}

func variablesOf(check stringCheck) []validator.Map {
	return []validator.Map{mapvalidator.KeysAre(stringCheck(reference.CheckVariableName)), eachValue(check)}
}

// checkText refuses what cannot reach a process whole. It never quotes the text, which may be a secret.
func checkText(text string) error {
	if strings.ContainsRune(text, 0) {
		return errors.New("this holds a NUL byte, which no argument or variable can: send it in a file block or as stdin")
	}
	if len(text) > maxArgument {
		return fmt.Errorf("this is %d bytes, and an argument or variable can hold %d: send it in a file block", len(text), maxArgument)
	}
	return nil
}

func checkNotBlank(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("this is empty: give it a value, or leave it out")
	}
	return checkText(text)
}

func checkKit(text string) error {
	if strings.HasPrefix(text, ".") || strings.HasSuffix(text, ".zip") || image.Check(strings.TrimPrefix(text, "oci://")) != nil {
		return fmt.Errorf(`%q is not an OCI reference: publish the kit to a registry, and write it as in "docker.io/sbx/claude:latest"`, text)
	}
	return nil
}

func matching(pattern, what, how string) stringCheck {
	return func(text string) error {
		// Compiled here, not at start-up, which every sandbox's agent pays for too.
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("%q is not %s: use %s", text, what, how)
		}
		return nil
	}
}

func dnsLabel(what string) stringCheck {
	return matching(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`, what, "up to 63 lower-case letters, digits and inner hyphens")
}

// choice is an argument among several that exclude each other.
type choice struct {
	name  string
	value interface {
		IsNull() bool
		IsUnknown() bool
	}
}

// atMostOne reports the second argument that is set, and tells whether any is or may be.
func atMostOne(diagnostics *diag.Diagnostics, parent path.Path, choices ...choice) (anySet bool) {
	first := ""
	for _, choice := range choices {
		anySet = anySet || !choice.value.IsNull()
		switch {
		case choice.value.IsNull() || choice.value.IsUnknown():
		case first == "":
			first = choice.name
		default:
			diagnostics.AddAttributeError(parent.AtName(choice.name), "Conflicting arguments",
				fmt.Sprintf("%s and %s exclude each other: remove one of them.", first, choice.name))
		}
	}
	return anySet
}

// exactlyOne also reports that none is set.
func exactlyOne(diagnostics *diag.Diagnostics, parent path.Path, choices ...choice) {
	if atMostOne(diagnostics, parent, choices...) {
		return
	}
	var names []string
	for _, choice := range choices {
		names = append(names, choice.name)
	}
	diagnostics.AddAttributeError(parent.AtName(names[0]), "Missing argument", "Set one of: "+strings.Join(names, ", ")+".")
}

type variableMap struct {
	name  string
	value types.Map
}

// distinctVariables reports a name that two maps give.
func distinctVariables(diagnostics *diag.Diagnostics, maps ...variableMap) {
	owners := map[string]string{}
	for _, variables := range maps {
		for name := range stringMap(variables.value) {
			if owner, taken := owners[name]; taken {
				diagnostics.AddAttributeError(path.Root(variables.name), "Variable set twice",
					fmt.Sprintf("%s is in both %s and %s: remove it from one of them.", name, owner, variables.name))
			}
			owners[name] = variables.name
		}
	}
}

func userAttribute() schema.StringAttribute {
	return optionalText(checks(matching(`^\w[\w.@$-]{0,63}(:\w[\w.@$-]{0,63})?$`, "a user",
		`a name, a uid, or both with a group, as in "1000:1000"`)))
}
