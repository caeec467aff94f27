package railway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"al.essio.dev/pkg/shellescape"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/railway/api"
	"terraform-provider-sandbox/internal/support/wait"
)

// templateInput must be the same for the build and for each create, which finds the build by it.
func templateInput(recipe driver.Recipe) api.SandboxTemplateInput {
	var input api.SandboxTemplateInput
	for _, step := range recipe.Steps {
		if recipe.Workdir != "" {
			step = fmt.Sprintf("mkdir -p %s && cd %[1]s || exit\n%s", shellescape.Quote(recipe.Workdir), step)
		}
		input.Instructions = append(input.Instructions, step)
	}
	variables := map[string]string{}
	maps.Copy(variables, recipe.Variables)
	if len(withReferences(variables, recipe.References)) > 0 {
		input.Variables = &variables
	}
	return input
}

// BuildTemplate starts a build or finds it cached. A run asks once for all the sandboxes that share a recipe.
func (p *Platform) BuildTemplate(ctx context.Context, recipe driver.Recipe) error {
	environment, err := p.Scope(ctx)
	if err != nil || len(recipe.Steps) == 0 {
		return err
	}
	input := templateInput(recipe)
	input.Region = optional(p.config.Region)
	_, err = p.builds.Get(ctx, recipe.ID(), func() (struct{}, error) { return struct{}{}, p.build(ctx, environment, input) })
	return err
}

func (p *Platform) build(ctx context.Context, environment string, input api.SandboxTemplateInput) error {
	var id string
	for start, status := time.Now(), api.SandboxTemplateBuildStatusPending; ; {
		// Pending means that nothing is building, and would read so for ever.
		if status == api.SandboxTemplateBuildStatusPending {
			answer, err := api.BuildTemplate(ctx, p, environment, input)
			if err != nil {
				return err
			}
			id, status = answer.SandboxTemplateBuild.Id, answer.SandboxTemplateBuild.Status
		} else {
			answer, err := api.ReadTemplateBuild(ctx, p, environment, id)
			if err != nil {
				return err
			}
			status = answer.SandboxTemplateBuild.Status
		}
		if status == api.SandboxTemplateBuildStatusReady {
			return nil
		}
		if status == api.SandboxTemplateBuildStatusFailed {
			return errors.New("the build failed, and Railway gives no log. Each step must exit 0 within 10 minutes: to see their output, " +
				"try the steps as a sandbox's setup")
		}
		if err := wait.Sleep(ctx, time.Until(p.NextPoll(start))); err != nil {
			return fmt.Errorf("waiting for build %s: %w", id, err)
		}
	}
}
