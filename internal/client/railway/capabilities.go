package railway

import (
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/spec/reference"
)

const (
	longestIdle      = 120 * time.Minute
	mostPorts        = 10
	longestSubdomain = 46
)

// Capabilities is what Railway can do.
func Capabilities(client.BootKind) client.Capabilities {
	const noStop = `its sandboxes cannot be stopped. Use "delete", and keep the files with a sandbox_checkpoint`
	return client.Capabilities{
		Platform: Name,
		Refuses: client.Refusals(map[client.Feature]string{
			client.FeatureImage:         "it has one base image. Leave image out, and install what you need in a sandbox_template",
			client.FeatureFindByName:    "its sandboxes have no names. Use id",
			client.FeatureFindByLabels:  "its sandboxes have no labels. List them all",
			client.FeatureStop:          noStop,
			client.FeatureRestart:       noStop,
			client.FeatureAllowedEgress: "it cannot restrict outbound traffic. Leave it out, or choose a platform that can",
		}),
		Limits:             limits,
		RecipeLimits:       recipeLimits,
		Isolation:          client.MicroVM,
		Enforcement:        client.EnforcedByIdling,
		ResolvesReferences: true,
		NativeFork:         true,
		ReportsRegion:      true,
		ReportsConnect:     true,
		ReportsServices:    true,
		RefreshesByList:    true,
	}
}

// Capabilities is what Railway can do.
func (p *Platform) Capabilities(boot client.BootKind) client.Capabilities { return Capabilities(boot) }

// idleTimeout gives the shorter of a lifetime's two limits, or zero for the subscription's default.
func idleTimeout(lifetime client.Lifetime) (timeout time.Duration, attribute string) {
	if lifetime.IdleTimeout != 0 && (lifetime.TTL == 0 || lifetime.IdleTimeout < lifetime.TTL) {
		return lifetime.IdleTimeout, "idle_timeout"
	}
	return lifetime.TTL, "ttl"
}

func limits(spec client.Spec) (problems client.Problems) {
	timeout, attribute := idleTimeout(spec.Lifetime)
	problems.If(timeout > longestIdle && timeout != client.Forever, attribute,
		`a lifetime is an idle timer of at most "120m". Shorten it, or on a paid plan set ttl = "none" and destroy the sandbox yourself`)
	// Railway has no way to escape "${{", and would put another variable's value there.
	for attribute, variables := range map[string]map[string]string{"variables": spec.Variables.Plain, "variables_wo": spec.Variables.Secret, "workdir": {"workdir": spec.Workdir}} {
		for name, value := range variables {
			problems.If(strings.Contains(value, reference.Opener), attribute,
				`%s holds "${{", which would be read as a reference to a secret. Move it to variable_references if that is meant, or send the text in a file block`, name)
		}
	}

	ports := spec.Network.Ports
	problems.If(len(ports) > 0 && !spec.Network.Private, "private_network", "public_port needs private_network = true")
	problems.If(len(ports) > mostPorts, "public_port", "a sandbox has at most %d public ports", mostPorts)
	for _, port := range ports {
		problems.If(len(port.Subdomain) > longestSubdomain, "public_port", "a subdomain has at most %d characters", longestSubdomain)
		problems.If(port.HostPort != 0, "public_port", client.NoHostPorts)
	}
	return problems
}

func recipeLimits(recipe client.Recipe) (problems client.Problems) {
	for index, step := range recipe.Steps {
		problems.If(strings.Contains(step, reference.Opener), "steps",
			`step %d holds "${{", which may be read as a reference to a secret. Use the template's variable_references`, index+1)
	}
	return problems
}
