package client

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// detailReads is how many sandboxes of a list are read at a time.
const detailReads = 8

// Filter picks sandboxes. Each zero field picks all.
type Filter struct {
	Name   string
	Status Status
	Labels map[string]string
}

// List gives the sandboxes in the scope, perhaps without labels, ports and deadlines.
func (c *Client) List(ctx context.Context) ([]Sandbox, error) { return c.platform.List(ctx) }

// Find gives all that the platform can tell of the sandboxes that a filter picks, oldest first.
func (c *Client) Find(ctx context.Context, filter Filter) ([]Sandbox, error) {
	capabilities := c.Capabilities(BootDefault)
	for feature, used := range map[Feature]bool{FeatureFindByName: filter.Name != "", FeatureFindByLabels: len(filter.Labels) > 0} {
		if err := capabilities.Require(feature); err != nil && used {
			return nil, err
		}
	}
	found, err := c.platform.List(ctx)
	found = slices.DeleteFunc(found, func(sandbox Sandbox) bool {
		return filter.Name != "" && !sandbox.Named(filter.Name) || filter.Status != "" && sandbox.Status != filter.Status
	})
	if err == nil && capabilities.ListsSummaries {
		err = c.detail(ctx, found)
	}
	found = slices.DeleteFunc(found, func(sandbox Sandbox) bool { return sandbox.ID == "" || !sandbox.labelled(filter.Labels) })
	slices.SortFunc(found, func(a, b Sandbox) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), strings.Compare(a.ID, b.ID)) })
	return found, err
}

func (s Sandbox) labelled(labels map[string]string) bool {
	for key, want := range labels {
		if value, has := s.Labels[key]; !has || value != want {
			return false
		}
	}
	return true
}

// detail completes summaries, and empties those of sandboxes that have gone since.
func (c *Client) detail(ctx context.Context, summaries []Sandbox) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(detailReads)
	for index, summary := range summaries {
		group.Go(func() (err error) {
			if summaries[index], err = c.platform.Get(ctx, summary.ID); err != nil {
				summaries[index] = Sandbox{}
			}
			return UnlessGone(err)
		})
	}
	return group.Wait()
}

// FindByName gives the one sandbox that has a name, or ErrNotFound.
func (c *Client) FindByName(ctx context.Context, name string) (Sandbox, error) {
	found, err := c.Find(ctx, Filter{Name: name})
	return onlyOne(found, err, name, func(sandbox Sandbox) string { return sandbox.ID })
}

// FindCheckpointByName gives the one checkpoint that has a name, or ErrNotFound.
func (c *Client) FindCheckpointByName(ctx context.Context, name string) (Checkpoint, error) {
	if err := c.Capabilities(BootDefault).Require(FeatureCheckpointName); err != nil {
		return Checkpoint{}, &AttributeError{"name", err}
	}
	found, err := c.ListCheckpoints(ctx)
	found = slices.DeleteFunc(found, func(checkpoint Checkpoint) bool { return checkpoint.Name != name })
	return onlyOne(found, err, name, func(checkpoint Checkpoint) string { return checkpoint.ID })
}

func onlyOne[Found any](found []Found, err error, name string, id func(Found) string) (none Found, _ error) {
	switch {
	case err != nil || len(found) == 0:
		return none, cmp.Or(err, ErrNotFound)
	case len(found) > 1:
		return none, Limit("name", "%d have the name %q, such as %s and %s: look one up by its id", len(found), name, id(found[0]), id(found[1]))
	}
	return found[0], nil
}
