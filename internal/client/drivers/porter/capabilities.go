package porter

import (
	"time"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	lowestPort = 1024
	mostCPU    = 256
	mostMemory = 1e12
)

// Capabilities is what Porter can do.
func Capabilities(driver.BootKind) driver.Capabilities {
	const noStop = `its sandboxes cannot be stopped. Use "delete", and keep the files with a sandbox_checkpoint`
	return driver.Capabilities{
		Platform: Name,
		Features: []driver.Feature{
			driver.FeatureVariables, driver.FeatureReferences, driver.FeatureSecrets, driver.FeatureWorkdir, driver.FeatureFiles,
			driver.FeatureSetup, driver.FeatureService, driver.FeatureExec, driver.FeatureTemplate, driver.FeatureCheckpoint, driver.FeatureFork,
			driver.FeatureImage, driver.FeatureRename, driver.FeatureNoTTL, driver.FeatureCPU, driver.FeatureMemory,
			driver.FeatureAllowedEgress, driver.FeaturePublicPort, driver.FeatureSubdomain, driver.FeatureFindByName, driver.FeatureFindByLabels,
			driver.FeatureUser, driver.FeatureReadyPort, driver.FeatureRedeploy, driver.FeatureImageCommand, driver.FeatureVolume,
			driver.FeatureMount,
			FeatureEnvGroups,
		},
		// A secret would reach its logs on the way.
		InPlace: []driver.Feature{
			driver.FeatureFiles, driver.FeatureVariables, driver.FeatureService,
		},
		Hints: map[driver.Feature]string{
			driver.FeatureCheckpointName: `its snapshots have no names. Pass the sandbox_checkpoint resource, or its id`,
			driver.FeatureStop:           noStop,
			driver.FeatureRestart:        noStop,
			driver.FeatureIdleTimeout:    "it has no idle timer. Use ttl",
			driver.FeatureMicroVM:        `its sandboxes are pods. Accept "container", or choose a platform with microVMs`,
			driver.FeaturePrivateNetwork: "its sandboxes share no network. List the cluster's services that it needs in allowed_egress",
			driver.FeatureExecSecrets:    "it logs each command. Give the secret to the sandbox, in its own variables_wo",
			driver.FeatureTunnel:         "it has no public way to forward a port. Use public_port",
			driver.FeatureHostPort:       "it publishes ports as URLs. Leave host_port out",
		},
		Limits:       limits,
		DefaultImage: "ubuntu:24.04",
		DefaultTTL:   time.Hour,
		Isolation:    driver.Container,
		Enforcement:  driver.EnforcedByDeadline,
	}
}

// Capabilities is what Porter can do.
func (p *Platform) Capabilities(boot driver.BootKind) driver.Capabilities { return Capabilities(boot) }

func limits(spec driver.Spec) (problems driver.Problems) {
	problems.If(spec.CPU > mostCPU, "cpu", "a sandbox has at most %d cores", mostCPU)
	problems.If(spec.Memory > mostMemory, "memory", "a sandbox has at most 1TB")
	problems.If(len(spec.Network.Ports) > 1, "public_port", "a sandbox has one public port: put a proxy in front of the others")
	problems.If(!spec.Network.Restricted() && len(spec.Network.AllowedEgress) > 1, "allowed_egress",
		`a list closes all that it does not name, so "*" must stand alone: name each public host that the sandbox needs`)
	for index, mount := range spec.Mounts {
		problems.If(mount.ReadOnly, driver.BlockPath("mount", index, "read_only"), "a volume cannot be mounted read-only: leave read_only out")
	}
	for index, service := range spec.Services {
		if service.RunsImageCommand() {
			problems.If(index > 0 || len(spec.Files)+len(spec.Setup) > 0 || spec.Redeploy != nil || spec.User+service.User+spec.Workdir != "",
				driver.BlockPath("service", index, "name"), "the image's command is the sandbox's main process, which starts before all else and "+
					"as the image says: make it the first service, and leave out file, setup, redeploy, user and workdir. Or set command")
		}
	}
	for index, port := range spec.Network.Ports {
		problems.If(port.Number != 0 && port.Number < lowestPort, driver.BlockPath("public_port", index, "number"),
			"a public port is %d or higher: have the server listen on one such as 8080", lowestPort)
	}
	return problems
}

// FeatureEnvGroups is the feature that only Porter has.
const FeatureEnvGroups driver.Feature = "env_groups"

// EnvGroups is the driver.Extension that names the groups of variables that a sandbox gets.
type EnvGroups []string

// Feature implements driver.Extension.
func (EnvGroups) Feature() driver.Feature { return FeatureEnvGroups }

// Hint implements driver.Extension.
func (EnvGroups) Hint() string {
	return "it has no environment groups. Use variables or variable_references"
}
