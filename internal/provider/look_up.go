package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
)

// foundAttributes are what a sandbox and a checkpoint both have.
func foundAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"id":         foundText("Its ID."),
		"name":       foundText("The name that the platform holds, or null."),
		"created_at": foundText("When it was made, in RFC 3339."),
		"platform":   foundText("The platform that it lives on."),
		"scope":      foundText("Where on the platform it lives."),
	}
}

// lookedUp makes id and name the arguments of a data source.
func lookedUp(attributes map[string]schema.Attribute, byName driver.Feature) map[string]schema.Attribute {
	for name, description := range map[string]string{"id": "Its ID. Set this or `name`.", "name": "Its name. " + supportedOn(byName)} {
		attributes[name] = schema.StringAttribute{
			MarkdownDescription: description, Optional: true, Computed: true, Validators: checks(checkNotBlank),
		}
	}
	return attributes
}

func (c connection) validateLookUp(id, name types.String, byName driver.Feature, diagnostics *diag.Diagnostics) {
	if exactlyOne(diagnostics, path.Empty(), choice{"id", id}, choice{"name", name}); !name.IsNull() && id.IsNull() {
		c.require(byName, "name", diagnostics)
	}
}

func lookUp[Found any](
	ctx context.Context, kind string, id, name types.String, where location, byID, byName func(context.Context, string) (Found, error),
) (Found, error) {
	attribute, key, find := "id", id, byID
	if id.IsNull() {
		attribute, key, find = "name", name, byName
	}
	found, err := find(ctx, key.ValueString())
	if errors.Is(err, driver.ErrNotFound) {
		err = driver.AttributeErrorf(attribute, "no %s has the %s %s on %s (%s): it may have expired or been deleted, or live in another scope",
			kind, attribute, key, where.Platform.ValueString(), where.Scope.ValueString())
	}
	return found, err
}

// configuredOr keeps an argument as it was written, since a platform may hold it in another form.
func configuredOr(configured, found types.String) types.String {
	if configured.IsNull() {
		return found
	}
	return configured
}
