package client

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
)

// List returns the sandboxes in the scope at the least cost, perhaps without labels, ports and deadlines.
func (c *Client) List(ctx context.Context) ([]driver.Sandbox, error) {
	if summarizer, ok := c.platform.(driver.Summarizer); ok {
		return summarizer.Summaries(ctx)
	}
	return c.platform.List(ctx, driver.Filter{})
}

// Find returns all that the platform can tell of the sandboxes that a filter matches, oldest first.
func (c *Client) Find(ctx context.Context, filter driver.Filter) ([]driver.Sandbox, error) {
	if err := c.capabilities.Require(driver.FeatureFindByName); err != nil && filter.Name != "" {
		return nil, err
	}
	if err := c.capabilities.Require(driver.FeatureFindByLabels); err != nil && len(filter.Labels) > 0 {
		return nil, err
	}
	found, err := c.platform.List(ctx, filter)
	found = slices.DeleteFunc(found, func(sandbox driver.Sandbox) bool { return !filter.Matches(sandbox) })
	slices.SortFunc(found, func(a, b driver.Sandbox) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), strings.Compare(a.ID, b.ID))
	})
	return found, err
}

// FindByName gives the one sandbox that has a name, or ErrNotFound.
func (c *Client) FindByName(ctx context.Context, name string) (driver.Sandbox, error) {
	found, err := c.Find(ctx, driver.Filter{Name: name})
	return onlyOne(found, err, name, func(sandbox driver.Sandbox) string { return sandbox.ID })
}

// FindCheckpointByName gives the one checkpoint that has a name, or ErrNotFound.
func (c *Client) FindCheckpointByName(ctx context.Context, name string) (driver.Checkpoint, error) {
	if err := c.capabilities.Require(driver.FeatureCheckpointName); err != nil {
		return driver.Checkpoint{}, &driver.AttributeError{Attribute: "name", Err: err}
	}
	found, err := c.ListCheckpoints(ctx)
	found = slices.DeleteFunc(found, func(checkpoint driver.Checkpoint) bool { return checkpoint.Name != name })
	return onlyOne(found, err, name, func(checkpoint driver.Checkpoint) string { return checkpoint.ID })
}

func onlyOne[Found any](found []Found, err error, name string, id func(Found) string) (none Found, _ error) {
	switch {
	case err != nil || len(found) == 0:
		return none, cmp.Or(err, driver.ErrNotFound)
	case len(found) > 1:
		return none, driver.AttributeErrorf("name",
			"%d have the name %q, such as %s and %s: look one up by its id", len(found), name, id(found[0]), id(found[1]))
	}
	return found[0], nil
}
