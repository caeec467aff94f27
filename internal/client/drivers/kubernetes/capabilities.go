package kubernetes

import (
	"cmp"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/egress"
)

const (
	// leastMemory leaves room for the agent, a relay and a shell.
	leastMemory = 32 << 20
	mostPorts   = 32
)

// Capabilities is what the platform can do once it has all of its settings.
func Capabilities(driver.BootKind) driver.Capabilities {
	const noStop = `a pod's files go with it. Use "delete", and keep the files on a sandbox_volume or in a sandbox_checkpoint`
	return driver.Capabilities{
		Platform: Name,
		Features: []driver.Feature{
			driver.FeatureImage, driver.FeatureTemplate, driver.FeatureCheckpoint, driver.FeatureCheckpointName, driver.FeatureRename,
			driver.FeatureFork, driver.FeatureNoTTL, driver.FeatureRenew, driver.FeatureMicroVM,
			driver.FeatureCPU, driver.FeatureMemory, driver.FeatureDisk,
			driver.FeaturePrivateNetwork, driver.FeatureHostname, driver.FeatureNetworkName, driver.FeatureAllowedEgress,
			driver.FeaturePublicPort, driver.FeatureSubdomain, driver.FeatureVolume, driver.FeatureMount,
			driver.FeatureVariables, driver.FeatureReferences, driver.FeatureSecrets, driver.FeatureWorkdir, driver.FeatureUser,
			driver.FeatureFiles, driver.FeatureSetup, driver.FeatureService, driver.FeatureImageCommand, driver.FeatureReadyPort,
			driver.FeatureRestartPolicy, driver.FeatureRedeploy, driver.FeatureExec, driver.FeatureExecSecrets, driver.FeatureTunnel,
			driver.FeatureFindByName, driver.FeatureFindByLabels, driver.FeaturePrivateAddress, driver.FeatureServiceStatus,
		},
		InPlace: []driver.Feature{
			driver.FeatureFiles, driver.FeatureVariables, driver.FeatureReferences, driver.FeatureSecrets, driver.FeatureService,
			driver.FeatureImageCommand, driver.FeaturePublicPort,
		},
		Hints: map[driver.Feature]string{
			driver.FeatureLocalImage:  "its nodes pull their images. Push it to a registry that they reach",
			driver.FeatureStop:        noStop,
			driver.FeatureRestart:     noStop,
			driver.FeatureIdleTimeout: "its controller has no idle timer. Use ttl, with renew_triggers",
			driver.FeatureHostPort:    "it publishes ports through an Ingress. Leave host_port out, or use a sandbox_tunnel",
		},
		Limits: limits, DefaultImage: DefaultImage, DefaultTTL: time.Hour, Isolation: driver.Container,
		Enforcement: driver.EnforcedByDeadline, TTLChange: driver.TTLAnyChange, CaptureTime: 3 * time.Second,
	}
}

// Capabilities leaves out what needs a setting that the provider lacks.
func (p *Platform) Capabilities(boot driver.BootKind) driver.Capabilities {
	capabilities := Capabilities(boot)
	capabilities.DefaultImage = p.config.DefaultImage
	without := func(missing bool, hint string, features ...driver.Feature) {
		if missing {
			capabilities = capabilities.Without(hint, features...)
		}
	}
	without(p.config.Registry == "", "it keeps disks as images. Set registry in the provider's kubernetes block",
		driver.FeatureTemplate, driver.FeatureCheckpoint, driver.FeatureCheckpointName, driver.FeatureRename, driver.FeatureFork)
	without(p.config.MicroVMClass == "", "set microvm_runtime_class in the provider's kubernetes block", driver.FeatureMicroVM)
	without(p.config.IngressURL == "", "set the url of an ingress block in the provider's kubernetes block, or use a sandbox_tunnel",
		driver.FeaturePublicPort, driver.FeatureSubdomain)
	without(p.config.NetworkPolicy == policyOptional, `with network_policy = "optional", nothing may enforce it`, driver.FeatureAllowedEgress)
	return capabilities
}

func limits(spec driver.Spec) (problems driver.Problems) {
	problems.If(spec.Memory != 0 && spec.Memory < leastMemory, "memory", `a sandbox needs at least "32Mi" to start`)
	problems.If(len(spec.Network.Ports) > mostPorts, "public_port", "a sandbox has at most %d public ports", mostPorts)
	allowed, _ := egress.Parse(spec.Network.AllowedEgress)
	problems.If(len(allowed.Names()) > 0, "allowed_egress",
		"a NetworkPolicy cannot match the name %s: list addresses and CIDRs, such as a proxy's", cmp.Or(allowed.Names()...))
	if !isUnprivileged(spec.User) {
		return problems
	}
	const oneUser = "a pod that has a user runs only as that user: leave this out, or leave the sandbox's user out"
	for index, service := range spec.Services {
		problems.If(cmp.Or(service.User, spec.User) != spec.User, driver.BlockPath("service", index, "user"), oneUser)
	}
	for index, file := range spec.Files {
		problems.If(cmp.Or(file.Owner, spec.User) != spec.User, driver.BlockPath("file", index, "owner"), oneUser)
		problems.If(file.Path != "" && directoryOf(file) == "/", driver.BlockPath("file", index, "path"),
			`a pod that has a user cannot write to "/": choose a directory such as "/app"`)
	}
	return problems
}
