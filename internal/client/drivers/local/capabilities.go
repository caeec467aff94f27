package local

import (
	"net/netip"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/cgroup"
	"terraform-provider-sandbox/internal/formats/egress"
)

const (
	// leastMemory leaves room for the agent and a shell.
	leastMemory = 32 << 20
	// leastCPU is the smallest quota that the kernel takes.
	leastCPU = 0.01

	noCgroups = "this host does not let this user make cgroups, so the limit could not be enforced. " +
		"Run as root or in a systemd session that delegates the controller, or leave it out"
)

// Capabilities is what the platform can do.
func Capabilities(driver.BootKind) driver.Capabilities {
	return driver.Capabilities{
		Platform: Name,
		Features: []driver.Feature{
			driver.FeatureImage, driver.FeatureTemplate, driver.FeatureCheckpoint, driver.FeatureCheckpointName, driver.FeatureRename,
			driver.FeatureFork, driver.FeatureNoTTL, driver.FeatureStop, driver.FeatureRestart, driver.FeatureIdleTimeout,
			driver.FeatureCPU, driver.FeatureMemory, driver.FeaturePrivateNetwork, driver.FeatureAllowedEgress,
			driver.FeaturePublicPort, driver.FeatureSubdomain, driver.FeatureHostPort,
			driver.FeatureVariables, driver.FeatureReferences, driver.FeatureSecrets, driver.FeatureWorkdir, driver.FeatureFiles,
			driver.FeatureSetup, driver.FeatureService, driver.FeatureExec, driver.FeatureExecSecrets, driver.FeatureTunnel,
			driver.FeatureFindByName, driver.FeatureFindByLabels,
			driver.FeaturePrivateAddress, driver.FeatureConnectCommand, driver.FeatureServiceStatus,
			driver.FeatureLocalImage, driver.FeatureImageDigest, driver.FeatureImageCommand, driver.FeatureReadyPort, driver.FeatureRestartPolicy,
			driver.FeatureHostname, driver.FeatureNetworkName, driver.FeatureUser, driver.FeatureVolume, driver.FeatureMount,
			driver.FeatureRedeploy, driver.FeatureRenew,
		},
		InPlace: []driver.Feature{
			driver.FeatureFiles, driver.FeatureVariables, driver.FeatureReferences, driver.FeatureSecrets, driver.FeatureService,
			driver.FeatureImageCommand, driver.FeaturePublicPort, driver.FeatureAllowedEgress, driver.FeatureIdleTimeout, driver.FeatureStop,
			driver.FeatureVolume,
		},
		Hints: map[driver.Feature]string{
			driver.FeatureMicroVM: `its sandboxes are containers. Accept "container", or choose a platform with microVMs`,
		},
		Limits: limits, DefaultTTL: time.Hour, Isolation: driver.Container, Enforcement: driver.EnforcedByDeadline,
		TTLChange: driver.TTLAnyChange, CaptureTime: 50 * time.Millisecond,
	}
}

// Capabilities is what the platform can do, with the configured default image.
func (p *Platform) Capabilities(boot driver.BootKind) driver.Capabilities {
	capabilities := Capabilities(boot)
	capabilities.DefaultImage = p.config.DefaultImage
	return capabilities
}

// CheckHost refuses limits that this user cannot have enforced.
func (p *Platform) CheckHost(spec driver.Spec) (problems driver.Problems) {
	problems.If(spec.CPU != 0 && !cgroup.CanLimit("cpu"), "cpu", noCgroups)
	problems.If(spec.Memory != 0 && !cgroup.CanLimit("memory"), "memory", noCgroups)
	return problems
}

func limits(spec driver.Spec) (problems driver.Problems) {
	problems.If(spec.Memory != 0 && spec.Memory < leastMemory, "memory", `a sandbox needs at least "32Mi" to start`)
	problems.If(spec.CPU != 0 && spec.CPU < leastCPU, "cpu", "the least is %v", leastCPU)
	allowed, _ := egress.Parse(spec.Network.AllowedEgress)
	problems.If(slices.ContainsFunc(allowed.Networks(), func(network netip.Prefix) bool { return !network.Addr().Is4() }),
		"allowed_egress", "sandboxes have only IPv4: leave the IPv6 addresses out")
	return problems
}
