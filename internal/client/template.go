package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The labels of a sandbox in which a template is built.
const (
	RoleLabel   = "terraform-role"
	RoleBuilder = "template-builder"
	// CheckpointLabel holds the name of the checkpoint that it becomes.
	CheckpointLabel = "terraform-checkpoint"
)

// Recipe is all that decides a template's contents.
type Recipe struct {
	Image      string            `json:"image,omitempty"`
	Workdir    string            `json:"workdir,omitempty"`
	Steps      []string          `json:"steps,omitempty"`
	Variables  map[string]string `json:"variables,omitempty"`
	References map[string]string `json:"variable_references,omitempty"`
}

// ID is the same for equal recipes. State holds it, so its algorithm must not change.
func (r Recipe) ID() string { return "tpl-" + digest(r) }

// builder gives the sandbox in which the recipe is built.
func (r Recipe) builder() Spec {
	spec := Spec{
		Name:      RoleBuilder,
		Workdir:   r.Workdir,
		Variables: Variables{Plain: r.Variables, References: r.References},
		Setup:     r.Steps,
	}
	if r.Image != "" {
		spec.Boot = Boot{Kind: BootImage, Image: r.Image}
	}
	return spec
}

// BuildTemplate puts a recipe in the platform's cache, unless it is there.
func (c *Client) BuildTemplate(ctx context.Context, recipe Recipe) error {
	if problems := c.CheckRecipe(recipe); len(problems) > 0 {
		return problems[0]
	}
	_, err := c.prepareTemplate(ctx, recipe)
	return err
}

// ForgetTemplate drops a recipe from the cache, where the platform allows it.
func (c *Client) ForgetTemplate(ctx context.Context, recipe Recipe) error {
	if _, native := c.platform.(TemplateBuilder); native {
		return nil
	}
	return c.DeleteCheckpoint(ctx, CheckpointRef{Name: c.cacheName(recipe)})
}

func (c *Client) cacheName(recipe Recipe) string {
	if recipe.Image == "" {
		recipe.Image = c.Capabilities(BootDefault).DefaultImage
	}
	return internalPrefix + recipe.ID()
}

// prepareTemplate builds a recipe if the cache lacks it, and says how to boot from it.
func (c *Client) prepareTemplate(ctx context.Context, recipe Recipe) (Boot, error) {
	if native, ok := c.platform.(TemplateBuilder); ok {
		return Boot{Kind: BootTemplate, Template: recipe}, Blame("steps", native.BuildTemplate(ctx, recipe))
	}
	name := c.cacheName(recipe)
	cached, err := c.platform.Checkpoint(ctx, CheckpointRef{Name: name})
	if errors.Is(err, ErrNotFound) {
		cached, err = c.buildOnce(ctx, recipe, name)
	}
	return Boot{Kind: BootCheckpoint, Checkpoint: cached.Ref()}, err
}

func (c *Client) buildOnce(ctx context.Context, recipe Recipe, name string) (Checkpoint, error) {
	unlock, err := c.lock(ctx, name)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("waiting for another build of the same template: %w", err)
	}
	defer unlock()
	built, err := c.platform.Checkpoint(ctx, CheckpointRef{Name: name})
	if !errors.Is(err, ErrNotFound) {
		return built, err
	}
	spec := recipe.builder()
	spec.Labels = map[string]string{RoleLabel: RoleBuilder, CheckpointLabel: name}
	if deadline, set := ctx.Deadline(); set {
		spec.Lifetime.TTL = time.Until(deadline).Round(time.Minute) + 2*cleanupTimeout
	}
	builder, err := c.create(ctx, spec, "steps")
	if err == nil {
		built, err = c.platform.Capture(ctx, builder.ID, name, nil)
	}
	return built, errors.Join(err, c.discard(ctx, builder.ID))
}
