package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

// builderOf returns the sandbox in which a recipe is built.
func builderOf(recipe driver.Recipe) driver.Spec {
	spec := driver.Spec{
		Name: driver.RoleBuilder, Workdir: recipe.Workdir, Files: recipe.Files, Disposable: true,
		Variables: driver.Variables{Plain: recipe.Variables, References: recipe.References},
	}
	if recipe.Image != "" {
		spec.Boot = driver.Boot{Kind: driver.BootImage, Image: recipe.Image, ImageDigest: recipe.ImageDigest}
	}
	return spec
}

// BuildTemplate puts a recipe in the platform's cache, unless it is there.
func (c *Client) BuildTemplate(ctx context.Context, recipe driver.Recipe) error {
	return c.buildTemplate(ctx, recipe, false)
}

// RebuildTemplate builds a recipe again, where the platform allows it. The cached build goes once the new one exists.
func (c *Client) RebuildTemplate(ctx context.Context, recipe driver.Recipe) error {
	return c.buildTemplate(ctx, recipe, true)
}

func (c *Client) buildTemplate(ctx context.Context, recipe driver.Recipe, again bool) error {
	if problems := c.CheckRecipe(recipe); len(problems) > 0 {
		return problems[0]
	}
	_, err := c.prepareTemplate(ctx, recipe, again)
	return err
}

// ForgetTemplate drops a recipe from the cache, where the platform allows it. The steps that a successor shares stay.
func (c *Client) ForgetTemplate(ctx context.Context, recipe driver.Recipe, successor *driver.Recipe) error {
	if _, native := c.nativeBuilder(recipe); native {
		return nil
	}
	if c.capabilities.CaptureTime == 0 {
		return c.DeleteCheckpoint(ctx, driver.CheckpointRef{Name: c.cacheName(recipe)})
	}
	return c.forgetSteps(ctx, recipe, successor)
}

// nativeBuilder returns the platform's own builder, if it has one that can build a recipe.
func (c *Client) nativeBuilder(recipe driver.Recipe) (driver.TemplateBuilder, bool) {
	builder, ok := c.platform.(driver.TemplateBuilder)
	return builder, ok && len(recipe.Files) == 0
}

func (c *Client) cacheID(recipe driver.Recipe) string {
	recipe.Image = cmp.Or(recipe.Image, c.capabilities.DefaultImage)
	return recipe.ID()
}

func (c *Client) cacheName(recipe driver.Recipe) string {
	return driver.InternalPrefix + c.cacheID(recipe)
}

// prepareTemplate builds a recipe if the cache lacks it or again is set, and returns how to boot from it.
func (c *Client) prepareTemplate(ctx context.Context, recipe driver.Recipe, again bool) (driver.Boot, error) {
	if native, ok := c.nativeBuilder(recipe); ok {
		recipe.Steps = slices.Clone(recipe.Steps)
		for index, step := range recipe.Steps {
			recipe.Steps[index] = process.StepCommand(step)
		}
		return driver.Boot{Kind: driver.BootTemplate, Template: recipe}, driver.WithAttribute("steps", native.BuildTemplate(ctx, recipe))
	}
	checkpoints, err := c.checkpoints()
	if err != nil {
		return driver.Boot{}, err
	}
	ref := driver.CheckpointRef{Name: c.cacheName(recipe)}
	cached, err := checkpoints.Checkpoint(ctx, ref)
	if again || errors.Is(err, driver.ErrNotFound) {
		cached, err = c.buildLocked(ctx, checkpoints, recipe, again)
	}
	return driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: cached.Ref()}, err
}

func (c *Client) buildLocked(
	ctx context.Context, checkpoints driver.Checkpoints, recipe driver.Recipe, again bool,
) (driver.Checkpoint, error) {
	name := c.cacheName(recipe)
	unlock, err := c.lock(ctx, name)
	if err != nil {
		return driver.Checkpoint{}, fmt.Errorf("waiting for another build of the same template: %w", err)
	}
	defer unlock()
	var replaces *driver.Checkpoint
	switch cached, err := checkpoints.Checkpoint(ctx, driver.CheckpointRef{Name: name}); {
	case err == nil && again:
		replaces = &cached
	case !errors.Is(err, driver.ErrNotFound):
		return cached, err
	}

	b := &build{Client: c, store: checkpoints, recipe: recipe}
	built, err := b.run(ctx, name, replaces, again)
	return built, errors.Join(err, c.discard(ctx, b.builder))
}
