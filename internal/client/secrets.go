package client

import (
	"context"
	"maps"
	"slices"

	"terraform-provider-sandbox/internal/spec/reference"
)

// SecretNamesVariable lists, in a sandbox that has any, the names of its secret variables.
const SecretNamesVariable = "SANDBOX_SECRET_NAMES"

// ReferenceValues stand in for references on platforms that cannot resolve them.
type ReferenceValues struct {
	Values map[string]string
	// Pending means that the names are not known yet, so none counts as missing.
	Pending bool
}

func (r ReferenceValues) has(name string) bool {
	_, found := r.Values[name]
	return found || r.Pending
}

// resolve turns references into secrets, unless the platform resolves them itself.
// It also lists the text to mask.
func (c *Client) resolve(variables Variables) (resolved Variables, secrets []string) {
	if c.Capabilities(BootDefault).ResolvesReferences {
		return variables, slices.Collect(maps.Values(variables.Secret))
	}
	resolved = Variables{Plain: variables.Plain, Secret: map[string]string{}}
	maps.Copy(resolved.Secret, variables.Secret)
	for variable, text := range variables.References {
		resolved.Secret[variable] = reference.Resolve(text, c.references.Values)
		for _, name := range reference.Names(text) {
			secrets = append(secrets, c.references.Values[name])
		}
	}
	return resolved, slices.AppendSeq(secrets, maps.Values(resolved.Secret))
}

// secretsOf lists the text to mask for a sandbox whose spec is not at hand.
func (c *Client) secretsOf(ctx context.Context, id string) (secrets []string, err error) {
	if reader, ok := c.platform.(SecretReader); ok {
		secrets, err = reader.Secrets(ctx, id)
	}
	return slices.AppendSeq(secrets, maps.Values(c.references.Values)), err
}
