package docker

import (
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	mostKits    = 16
	mostKitArgs = 64
	mostLabels  = 32
)

// Capabilities is what Docker can do. A restore takes only a name, so a copy can be given less.
func Capabilities(boot driver.BootKind) driver.Capabilities {
	capabilities := driver.Capabilities{
		Platform: Name,
		Features: []driver.Feature{
			driver.FeatureVariables, driver.FeatureReferences, driver.FeatureSecrets, driver.FeatureWorkdir, driver.FeatureFiles,
			driver.FeatureSetup, driver.FeatureService, driver.FeatureExec, driver.FeatureTemplate, driver.FeatureCheckpoint, driver.FeatureFork,
			driver.FeatureCheckpointName, driver.FeatureStop, driver.FeatureRestart, driver.FeatureMicroVM, driver.FeatureCPU,
			driver.FeatureMemory, driver.FeaturePublicPort, driver.FeatureExecSecrets, driver.FeatureFindByName, driver.FeatureFindByLabels,
			driver.FeatureUser, driver.FeatureReadyPort, driver.FeatureRedeploy, driver.FeatureRenew,
			FeatureKit, FeatureServiceSecrets,
		},
		InPlace: []driver.Feature{
			driver.FeatureFiles, driver.FeatureVariables, driver.FeatureService, driver.FeatureReferences, driver.FeatureSecrets,
			driver.FeaturePublicPort,
		},
		Hints: map[driver.Feature]string{
			driver.FeatureImage:          "it boots kits, not images. Use kit blocks, or install what you need in a sandbox_template",
			driver.FeatureRename:         "its snapshots cannot be changed. Keep the name, or change triggers with it to capture again",
			driver.FeatureNoTTL:          `every sandbox has a deadline. Use up to "24h", with on_expiry = "restart" to keep it running`,
			driver.FeatureIdleTimeout:    "it has no idle timer. Use ttl",
			driver.FeaturePrivateNetwork: "its sandboxes share no network. Use public_port",
			driver.FeatureAllowedEgress: "kits and the account's policies decide what a sandbox reaches. Set a policy in Docker, " +
				"and leave this out",
			driver.FeatureTunnel:    "it has no way to forward a port. Use public_port",
			driver.FeatureSubdomain: "the platform chooses each URL. Leave subdomain out",
			driver.FeatureHostPort:  "it publishes ports as URLs. Leave host_port out",
		},
		Limits: limits, DefaultTTL: time.Hour, Isolation: driver.MicroVM, Enforcement: driver.EnforcedByDeadline, TTLChange: driver.TTLLongerOnly,
	}
	if boot == driver.BootDefault || boot == driver.BootImage {
		return capabilities
	}
	hint := "with " + string(boot) + " it restores a snapshot, which takes no settings. " +
		"Leave it out, or set it on the sandbox that a checkpoint is captured from"
	return capabilities.Without(hint, driver.FeatureCPU, driver.FeatureMemory, FeatureKit, FeatureServiceSecrets)
}

// Capabilities is what Docker, or its local daemon, can do.
func (p *Platform) Capabilities(boot driver.BootKind) driver.Capabilities {
	capabilities := Capabilities(boot)
	if p.socket != "" {
		return capabilities.Without("its local daemon holds no labels. List them all, and filter by name", driver.FeatureFindByLabels)
	}
	return capabilities
}

// sizeOf gives the size that has the cpu and the memory that a spec sets, zero if it sets neither.
func sizeOf(spec driver.Spec) (chosen size, offered bool) {
	index := slices.IndexFunc(sizes, func(candidate size) bool {
		return (spec.CPU == 0 || spec.CPU == float64(candidate.CPUs)) && (spec.Memory == 0 || spec.Memory == candidate.MemoryMiB<<20)
	})
	if index < 0 || spec.CPU == 0 && spec.Memory == 0 {
		return size{}, index >= 0
	}
	return sizes[index], true
}

func limits(spec driver.Spec) (problems driver.Problems) {
	const useSize = `a size is one of 1 and "2Gi", 2 and "4Gi", 4 and "8Gi", 8 and "16Gi", 16 and "32Gi": ` +
		`set cpu and memory to a pair, or set one of them`
	_, offered := sizeOf(spec)
	problems.If(!offered && spec.CPU != 0, "cpu", useSize)
	problems.If(!offered && spec.CPU == 0, "memory", useSize)
	ttl := spec.Lifetime.TTL
	problems.If(ttl > longestTTL, "ttl", `a ttl is at most "24h". Shorten it; with on_expiry = "restart" the sandbox keeps running`)
	problems.If(ttl != 0 && ttl < shortestRestartTTL &&
		spec.Lifetime.OnExpiry == driver.ExpiryRestart, "ttl", `on_expiry = "restart" needs a ttl of at least "1h"`)
	problems.If(len(spec.Labels) > mostLabels, "labels", "a sandbox has at most %d labels", mostLabels)
	kits := driver.ExtensionOf[Kits](spec)

	problems.If(len(kits) > mostKits, "kit", "a sandbox has at most %d kits", mostKits)
	seen := map[string]bool{}
	for _, kit := range kits {
		problems.If(len(kit.Args) > mostKitArgs, "kit", "a kit has at most %d args", mostKitArgs)
		if parsed, err := name.ParseReference(strings.TrimPrefix(kit.Ref, "oci://")); err == nil {
			problems.If(seen[parsed.Name()], "kit", "%s is listed twice: keep one block", kit.Ref)
			seen[parsed.Name()] = true
		}
	}
	return problems
}
