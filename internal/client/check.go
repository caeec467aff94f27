package client

import (
	"context"
	"maps"
	"slices"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/reference"
)

// Check returns each reason that the platform cannot make this sandbox, without using the network.
func (c *Client) Check(spec driver.Spec) (problems driver.Problems) {
	capabilities := c.Capabilities(spec.Boot.Kind)
	hints := map[driver.Feature]string{}
	for _, extension := range spec.Extensions {
		hints[extension.Feature()] = extension.Hint()
	}
	// One refusal of an attribute is enough: the limits on its values no longer matter.
	refused := map[string]bool{}
	for _, feature := range spec.Features() {
		if !capabilities.Supports(feature) && !refused[feature.Attribute()] {
			problems, refused[feature.Attribute()] = append(problems, capabilities.Unsupported(feature, hints[feature])), true
		}
	}
	for _, problem := range c.checkValues(capabilities, spec) {
		if !refused[problem.Attribute] {
			problems = append(problems, problem)
		}
	}
	return problems
}

func (c *Client) checkValues(capabilities driver.Capabilities, spec driver.Spec) (problems driver.Problems) {
	if capabilities.Limits != nil {
		problems = c.onPlatform(capabilities.Limits(spec))
	}
	if checker, ok := c.platform.(driver.HostChecker); ok {
		problems = append(problems, c.onPlatform(checker.CheckHost(spec))...)
	}
	if spec.Boot.Kind == driver.BootTemplate {
		for _, problem := range c.CheckRecipe(spec.Boot.Template) {
			problems = append(problems, &driver.AttributeError{Attribute: string(driver.BootTemplate), Err: problem})
		}
	}
	if c.Supports(driver.FeatureNativeReferences) {
		return problems
	}
	for _, variable := range slices.Sorted(maps.Keys(spec.Variables.References)) {
		for _, name := range reference.Names(spec.Variables.References[variable]) {
			problems.If(!c.references.has(name), driver.FeatureReferences.Attribute(),
				"%s refers to %s, which the %s platform cannot resolve: give its value in the provider's reference_values", variable, name, c.Name())
		}
	}
	return problems
}

func (c *Client) onPlatform(limits driver.Problems) (problems driver.Problems) {
	for _, limit := range limits {
		problems = append(problems, driver.AttributeErrorf(limit.Attribute, "on the %s platform, %w", c.Name(), limit.Err))
	}
	return problems
}

// CheckConflicts returns what would keep a sandbox from taking a spec, or from having a successor with it, where
// the platform can tell without the network. sameBase means that the spec has the disk that the sandbox booted from.
func (c *Client) CheckConflicts(ctx context.Context, id string, spec driver.Spec, sameBase bool) driver.Problems {
	if checker, ok := c.platform.(driver.ConflictChecker); ok {
		return checker.CheckConflicts(ctx, id, spec, sameBase)
	}
	return nil
}

// PlanURL returns the URL that a port will have, or "" if that is known only once it is published.
func (c *Client) PlanURL(port driver.Port) string {
	if planner, ok := c.platform.(driver.URLPlanner); ok {
		return planner.PlanURL(port)
	}
	return ""
}

// ImageDigest identifies the build that a reference to a local image stands for now, or returns ErrNotFound.
func (c *Client) ImageDigest(ctx context.Context, reference string) (string, error) {
	inspector, err := implementation[driver.ImageInspector](c, driver.FeatureLocalImage)
	if err != nil {
		return "", err
	}
	return inspector.ImageDigest(ctx, reference)
}

// CheckRecipe returns each reason that the platform cannot build this template.
func (c *Client) CheckRecipe(recipe driver.Recipe) driver.Problems {
	capabilities := c.Capabilities(driver.BootTemplate)
	if err := capabilities.Require(driver.FeatureTemplate); err != nil {
		return driver.Problems{{Attribute: "steps", Err: err}}
	}
	problems := c.Check(builderOf(recipe))
	if _, native := c.nativeBuilder(recipe); native && capabilities.RecipeLimits != nil {
		problems = append(problems, c.onPlatform(capabilities.RecipeLimits(recipe))...)
	}
	return problems
}

// CheckCommand returns each reason that the platform cannot run this command.
func (c *Client) CheckCommand(command Command) driver.Problems {
	if err := c.capabilities.Require(driver.FeatureExec); err != nil {
		return driver.Problems{{Attribute: "sandbox_id", Err: err}}
	}
	if len(command.Variables.Secret) > 0 && !c.Supports(driver.FeatureExecSecrets) {
		return driver.Problems{c.capabilities.Unsupported(driver.FeatureExecSecrets, "")}
	}
	return nil
}

// ErrForkOpensEgress refuses a fork that would have a restricted sandbox's data and the open internet, unasked.
var ErrForkOpensEgress error = driver.AttributeErrorf(string(driver.BootFork),
	`the source has allowed_egress, which a fork does not inherit: give the fork its own allowed_egress, or ["*"] for the public internet`)
