package idyl

import (
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	manifest "terraform-provider-sandbox/internal/formats/idyl"
)

// Capabilities is what IDYL's documented commands and manifest keys can do.
func Capabilities(driver.BootKind) driver.Capabilities {
	hints := map[driver.Feature]string{}
	for wayOut, features := range map[string][]driver.Feature{
		"it cannot capture a disk. Build an image, and set image": {
			driver.FeatureTemplate, driver.FeatureCheckpoint, driver.FeatureCheckpointName, driver.FeatureRename, driver.FeatureFork,
		},
		`it removes each sandbox at the end of its ttl. Set a ttl, and leave on_expiry and idle_timeout out`: {
			driver.FeatureNoTTL, driver.FeatureStop, driver.FeatureRestart, driver.FeatureIdleTimeout,
		},
		"it runs nothing but the main process. Put the work in the image, or in the one service block": {
			driver.FeatureWorkdir, driver.FeatureFiles, driver.FeatureSetup, driver.FeatureExec, driver.FeatureExecSecrets,
			driver.FeatureUser, driver.FeatureReadyPort, driver.FeatureRedeploy,
		},
		"only state holds a sandbox's labels. List them all, and filter by name": {driver.FeatureFindByLabels},
		"its Sandbox manifest has no documented key for this. Leave it out, or choose another platform": {
			driver.FeatureCPU, driver.FeatureMemory, driver.FeaturePrivateNetwork, driver.FeatureAllowedEgress, driver.FeaturePublicPort,
			driver.FeatureVariables, driver.FeatureReferences, driver.FeatureSecrets, driver.FeatureTunnel,
		},
	} {
		for _, feature := range features {
			hints[feature] = wayOut
		}
	}
	return driver.Capabilities{
		Platform: Name, Hints: hints, Limits: limits,
		Features: []driver.Feature{
			driver.FeatureImage, driver.FeatureMicroVM, driver.FeatureService, driver.FeatureImageCommand, driver.FeatureFindByName,
		},
		DefaultImage: "ubuntu:24.04",
		DefaultTTL:   time.Hour,
		Isolation:    driver.Container,
		Enforcement:  driver.EnforcedByDeadline,
	}
}

// Capabilities is what IDYL can do.
func (p *Platform) Capabilities(boot driver.BootKind) driver.Capabilities { return Capabilities(boot) }

func limits(spec driver.Spec) (problems driver.Problems) {
	err := manifest.CheckTTL(spec.Lifetime.TTL)
	problems.If(spec.Lifetime.TTL != 0 && err != nil, "ttl", "%v", err)
	problems.If(len(spec.Services) > 1, "service", "a sandbox has one service, which is its main process: keep one block")
	for _, service := range spec.Services {
		problems.If(service.Args != nil && len(service.Args) == 0, "service", "empty args cannot clear the image's CMD: set argv")
		problems.If(service.ReadyCommand != "", "service", "nothing can be run to see whether a service is ready: leave ready_command out")
	}
	return problems
}
