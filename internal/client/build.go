package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/wait"
)

// captureWorth is how many times longer than a capture some steps must take, to be worth one.
const captureWorth = 5

// build is a template being built in a sandbox.
type build struct {
	*Client
	store  driver.Checkpoints
	recipe driver.Recipe
	// cached holds the platform's checkpoints by name, if it caches steps.
	cached  map[string]driver.Checkpoint
	builder string
}

// leading returns a recipe with only its first steps.
func leading(recipe driver.Recipe, steps int) driver.Recipe {
	recipe.Steps = recipe.Steps[:steps]
	return recipe
}

func (c *Client) stepName(recipe driver.Recipe, steps int) string {
	return driver.StepPrefix + c.cacheID(leading(recipe, steps))
}

func (c *Client) checkpointsByName(ctx context.Context) (map[string]driver.Checkpoint, error) {
	checkpoints, err := c.checkpoints()
	if err != nil {
		return nil, err
	}
	all, err := checkpoints.ListCheckpoints(ctx)
	byName := map[string]driver.Checkpoint{}
	for _, checkpoint := range all {
		byName[checkpoint.Name] = checkpoint
	}
	return byName, err
}

// run leaves the builder for its caller to delete. With fresh set, it uses no cached step.
func (b *build) run(ctx context.Context, name string, replaces *driver.Checkpoint, fresh bool) (_ driver.Checkpoint, err error) {
	caching := b.capabilities.CaptureTime != 0
	if caching {
		if b.cached, err = b.checkpointsByName(ctx); err != nil {
			return driver.Checkpoint{}, err
		}
	}
	var done int
	var from driver.Checkpoint
	if !fresh {
		done, from = b.longestCached()
	}
	since := time.Now()
	if err = b.boot(ctx, name, from); errors.Is(err, driver.ErrNotFound) && from.ID != "" {
		done, err = 0, b.boot(ctx, name, driver.Checkpoint{}) // Another run has just deleted it.
	}
	for ; err == nil && done < len(b.recipe.Steps); done++ {
		if caching && done > 0 && time.Since(since) > captureWorth*b.capabilities.CaptureTime {
			err, since = b.cacheSteps(ctx, name, done), time.Now()
		}
		if err == nil {
			err = b.runStep(ctx, done)
		}
	}
	if err != nil {
		return driver.Checkpoint{}, err
	}
	return b.store.Capture(ctx, b.builder, name, replaces)
}

// longestCached returns how many leading steps the cache holds, and their result.
func (b *build) longestCached() (int, driver.Checkpoint) {
	for steps := len(b.recipe.Steps); steps > 0 && len(b.cached) > 0; steps-- {
		if found := cmp.Or(b.cached[b.cacheName(leading(b.recipe, steps))], b.cached[b.stepName(b.recipe, steps)]); found.ID != "" {
			return steps, found
		}
	}
	return 0, driver.Checkpoint{}
}

// boot replaces the builder with one that has a checkpoint's disk, or else the recipe's image and files.
func (b *build) boot(ctx context.Context, name string, from driver.Checkpoint) error {
	spec := builderOf(b.recipe)
	spec.Labels = map[string]string{driver.RoleLabel: driver.RoleBuilder, driver.CheckpointLabel: name}
	if deadline, set := ctx.Deadline(); set {
		spec.Lifetime.TTL = time.Until(deadline).Round(time.Minute) + 2*wait.GracePeriod
	}
	if from.ID != "" {
		spec.Boot, spec.Files = driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: from.Ref()}, nil
	}
	if err := b.discard(ctx, b.builder); err != nil {
		return err
	}
	builder, err := b.Create(ctx, spec)
	if b.builder = builder.ID; err != nil && from.ID != "" {
		_, lookErr := b.store.Checkpoint(ctx, from.Ref())
		return cmp.Or(lookErr, err)
	}
	return err
}

func (b *build) runStep(ctx context.Context, index int) error {
	runner, err := b.runner(ctx, b.builder, nil)
	if err != nil {
		return err
	}
	return runner.RunStep(ctx, "steps", b.recipe.Steps, index)
}

// othersRunScript exits with 0 if the sandbox has a process besides this shell and those that were started from outside.
const othersRunScript = `for stat in /proc/[0-9]*/stat; do
  read -r pid _ _ parent _ <$stat && [ "$parent" != 0 ] && [ $pid != $$ ] && exit 0
done; exit 1`

// cacheSteps captures the result of the steps so far, unless they have left a process that later ones may need.
// The build goes on from the capture, so that no later one copies the same files again.
func (b *build) cacheSteps(ctx context.Context, name string, steps int) error {
	others, err := b.Exec(ctx, b.builder, Command{Argv: process.Shell(othersRunScript), AllowedExitCodes: []int{0, 1}})
	if err != nil || others.Code == 0 {
		return err
	}
	var replaces *driver.Checkpoint
	if old, found := b.cached[b.stepName(b.recipe, steps)]; found {
		replaces = &old
	}
	captured, err := b.store.Capture(ctx, b.builder, b.stepName(b.recipe, steps), replaces)
	if err != nil {
		return err
	}
	return b.boot(ctx, name, captured)
}

// forgetSteps deletes a recipe's build and its cached steps, less those that a successor starts with.
func (c *Client) forgetSteps(ctx context.Context, recipe driver.Recipe, successor *driver.Recipe) error {
	cached, err := c.checkpointsByName(ctx)
	if err != nil {
		return err
	}
	shared := func(steps int) bool {
		return successor != nil && steps <= len(successor.Steps) && c.stepName(recipe, steps) == c.stepName(*successor, steps)
	}
	forget := func(name string) {
		if checkpoint, found := cached[name]; found {
			err = errors.Join(err, c.DeleteCheckpoint(ctx, checkpoint.Ref()))
		}
	}
	all := len(recipe.Steps)
	for steps := 1; steps <= all; steps++ {
		if !shared(steps) {
			forget(c.stepName(recipe, steps))
		}
	}
	if built, found := cached[c.cacheName(recipe)]; found && all > 0 && shared(all) {
		return errors.Join(err, c.RenameCheckpoint(ctx, built.Ref(), Naming{Name: c.stepName(recipe, all), Overwrite: true}))
	}
	forget(c.cacheName(recipe))
	return err
}
