package railway

import (
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/reference"
)

const (
	longestIdle      = 120 * time.Minute
	mostPorts        = 10
	longestSubdomain = 46
)

// Capabilities is what Railway can do.
func Capabilities(driver.BootKind) driver.Capabilities {
	const noStop = `its sandboxes cannot be stopped. Use "delete", and keep the files with a sandbox_checkpoint`
	return driver.Capabilities{
		Platform: Name,
		Features: []driver.Feature{
			driver.FeatureVariables, driver.FeatureReferences, driver.FeatureSecrets, driver.FeatureWorkdir, driver.FeatureFiles,
			driver.FeatureSetup, driver.FeatureService, driver.FeatureExec, driver.FeatureTemplate, driver.FeatureCheckpoint, driver.FeatureFork,
			driver.FeatureCheckpointName, driver.FeatureRename, driver.FeatureNoTTL, driver.FeatureIdleTimeout, driver.FeatureMicroVM,
			driver.FeatureCPU, driver.FeatureMemory, driver.FeaturePrivateNetwork, driver.FeaturePublicPort, driver.FeatureSubdomain,
			driver.FeatureExecSecrets, driver.FeatureTunnel, driver.FeatureNativeReferences, driver.FeatureRegion, driver.FeatureConnectCommand,
			driver.FeatureServiceStatus, driver.FeatureUser, driver.FeatureReadyPort, driver.FeatureRedeploy,
		},
		InPlace: []driver.Feature{
			driver.FeatureFiles, driver.FeatureVariables, driver.FeatureService, driver.FeatureSecrets,
		},
		Hints: map[driver.Feature]string{
			driver.FeatureImage:         "it has one base image. Leave image out, and install what you need in a sandbox_template",
			driver.FeatureFindByName:    "its sandboxes have no names. Use id",
			driver.FeatureFindByLabels:  "its sandboxes have no labels. List them all",
			driver.FeatureStop:          noStop,
			driver.FeatureRestart:       noStop,
			driver.FeatureAllowedEgress: "it cannot restrict outbound traffic. Leave it out, or choose a platform that can",
			driver.FeatureHostPort:      "it publishes ports as URLs. Leave host_port out",
		},
		Limits:       limits,
		RecipeLimits: recipeLimits,
		Isolation:    driver.MicroVM,
		Enforcement:  driver.EnforcedByIdling,
	}
}

// Capabilities is what Railway can do.
func (p *Platform) Capabilities(boot driver.BootKind) driver.Capabilities { return Capabilities(boot) }

// idleTimeout gives the shorter of a lifetime's two limits, or zero for the subscription's default.
func idleTimeout(lifetime driver.Lifetime) (timeout time.Duration, attribute string) {
	if lifetime.IdleTimeout != 0 && (lifetime.TTL == 0 || lifetime.IdleTimeout < lifetime.TTL) {
		return lifetime.IdleTimeout, "idle_timeout"
	}
	return lifetime.TTL, "ttl"
}

func limits(spec driver.Spec) (problems driver.Problems) {
	timeout, attribute := idleTimeout(spec.Lifetime)
	problems.If(timeout > longestIdle && timeout != driver.Forever, attribute,
		`a lifetime is an idle timer of at most "120m". Shorten it, or on a paid plan set ttl = "none" and destroy the sandbox yourself`)
	// Railway has no way to escape "${{", and would put another variable's value there.
	for attribute, variables := range map[string]map[string]string{
		"variables": spec.Variables.Plain, "variables_wo": spec.Variables.Secret, "workdir": {"workdir": spec.Workdir},
	} {
		for name, value := range variables {
			problems.If(strings.Contains(value, reference.Opener), attribute,
				`%s holds "${{", which would be read as a reference to a secret. Move it to variable_references if that is meant, `+
					`or send the text in a file block`, name)
		}
	}

	ports := spec.Network.Ports
	problems.If(len(ports) > 0 && !spec.Network.Private, "private_network", "public_port needs private_network = true")
	problems.If(len(ports) > mostPorts, "public_port", "a sandbox has at most %d public ports", mostPorts)
	for _, port := range ports {
		problems.If(len(port.Subdomain) > longestSubdomain, "public_port", "a subdomain has at most %d characters", longestSubdomain)
	}
	return problems
}

func recipeLimits(recipe driver.Recipe) (problems driver.Problems) {
	for index, step := range recipe.Steps {
		problems.If(strings.Contains(step, reference.Opener), "steps",
			`step %d holds "${{", which may be read as a reference to a secret. Use the template's variable_references`, index+1)
	}
	return problems
}
