package idyl

import (
	"time"

	"terraform-provider-sandbox/internal/client"
	manifest "terraform-provider-sandbox/internal/spec/idyl"
)

// Capabilities is what IDYL's documented commands and manifest keys can do.
func Capabilities(client.BootKind) client.Capabilities {
	refuses := map[client.Feature]string{}
	for wayOut, features := range map[string][]client.Feature{
		"it cannot capture a disk. Build an image, and set image": {
			client.FeatureTemplate, client.FeatureCheckpoint, client.FeatureCheckpointName, client.FeatureRename, client.FeatureFork,
		},
		`it removes each sandbox at the end of its ttl. Set a ttl, and leave on_expiry and idle_timeout out`: {
			client.FeatureNoTTL, client.FeatureStop, client.FeatureRestart, client.FeatureIdleTimeout,
		},
		"it runs nothing but the main process. Put the work in the image, or in the one service block": {
			client.FeatureWorkdir, client.FeatureFiles, client.FeatureSetup, client.FeatureExec, client.FeatureExecSecrets,
		},
		"only state holds a sandbox's labels. List them all, and filter by name": {client.FeatureFindByLabels},
		"its Sandbox manifest has no documented key for this. Leave it out, or choose another platform": {
			client.FeatureCPU, client.FeatureMemory, client.FeaturePrivateNetwork, client.FeatureAllowedEgress, client.FeaturePublicPort,
			client.FeatureVariables, client.FeatureReferences, client.FeatureSecrets, client.FeatureTunnel,
		},
	} {
		for _, feature := range features {
			refuses[feature] = wayOut
		}
	}
	return client.Capabilities{
		Platform: Name, Refuses: client.Refusals(refuses), Limits: limits,
		DefaultImage:    "ubuntu:24.04",
		DefaultTTL:      time.Hour,
		Isolation:       client.Container,
		Enforcement:     client.EnforcedByDeadline,
		RefreshesByList: true,
		ServiceIsMain:   true,
	}
}

// Capabilities is what IDYL can do.
func (p *Platform) Capabilities(boot client.BootKind) client.Capabilities { return Capabilities(boot) }

func limits(spec client.Spec) (problems client.Problems) {
	err := manifest.CheckTTL(spec.Lifetime.TTL)
	problems.If(spec.Lifetime.TTL != 0 && err != nil, "ttl", "%v", err)
	problems.If(len(spec.Services) > 1, "service", "a sandbox has one service, which is its main process: keep one block")
	for _, service := range spec.Services {
		problems.If(service.ReadyCommand != "", "service", "nothing can be run to see whether a service is ready: leave ready_command out")
	}
	return problems
}
