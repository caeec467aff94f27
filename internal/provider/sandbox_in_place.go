package provider

import (
	"context"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
)

// whereItCan completes an argument that changes in place on the platforms that list its feature so, and replaces on the rest.
func whereItCan(part client.Part, a sandboxArgument) sandboxArgument {
	feature, also := a.features[0], a.inPlaceIf
	a.onChange, a.part = inPlace, part
	a.changeNote = "Changes in place on " +
		platformsThat(func(platform driver.Capabilities) bool { return platform.ChangesInPlace(feature) }) +
		", and otherwise replaces the resource."
	a.inPlaceIf = func(ctx context.Context, plan, state sandboxModel, capabilities driver.Capabilities) bool {
		return !state.observed.Outdated && capabilities.ChangesInPlace(feature) && (also == nil || also(ctx, plan, state, capabilities))
	}
	return a
}

// setting is whereItCan for what does not shape the disk.
func setting(a sandboxArgument) sandboxArgument { return whereItCan(client.PartSettings, a) }

// redeployed is whereItCan for what changes in place only with a redeploy block.
func redeployed(part client.Part, a sandboxArgument) sandboxArgument {
	a = whereItCan(part, a)
	possible := a.inPlaceIf
	a.changeNote = "With `redeploy`, c" + a.changeNote[1:]
	a.inPlaceIf = func(ctx context.Context, plan, state sandboxModel, capabilities driver.Capabilities) bool {
		return len(plan.Redeploy.Elements()) > 0 && possible(ctx, plan, state, capabilities)
	}
	return a
}

// secretsChangeInPlace reports whether a sandbox can be given all of its secrets again.
func secretsChangeInPlace(_ context.Context, plan, state sandboxModel, capabilities driver.Capabilities) bool {
	onlyVariables := func(m sandboxModel) bool { return len(variableSecretNames(m)) == len(m.SecretNames.Elements()) }
	return len(plan.Redeploy.Elements()) > 0 && !state.observed.Outdated && capabilities.ChangesInPlace(driver.FeatureSecrets) &&
		onlyVariables(plan) && onlyVariables(state) &&
		(len(plan.References.Elements()) == 0 || capabilities.ChangesInPlace(driver.FeatureReferences))
}

// variableSecretNames leaves out the secrets that the platform holds for a service.
func variableSecretNames(m sandboxModel) []string {
	return slices.DeleteFunc(stringList(m.SecretNames), func(name string) bool { return strings.Contains(name, ":") })
}
