package docker

import (
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"terraform-provider-sandbox/internal/client"
)

const (
	mostKits    = 16
	mostKitArgs = 64
	mostLabels  = 32
)

// Capabilities is what Docker can do. A restore takes only a name, so a copy can be given less.
func Capabilities(boot client.BootKind) client.Capabilities {
	refuses := client.Refusals(map[client.Feature]string{
		client.FeatureImage:          "it boots kits, not images. Use kit blocks, or install what you need in a sandbox_template",
		client.FeatureRename:         "its snapshots cannot be changed. Keep the name, or change triggers with it to capture again",
		client.FeatureNoTTL:          `every sandbox has a deadline. Use up to "24h", with on_expiry = "restart" to keep it running`,
		client.FeatureIdleTimeout:    "it has no idle timer. Use ttl",
		client.FeaturePrivateNetwork: "its sandboxes share no network. Use public_port",
		client.FeatureAllowedEgress:  "kits and the account's policies decide what a sandbox reaches. Set a policy in Docker, and leave this out",
		client.FeatureTunnel:         "it has no way to forward a port. Use public_port",
	}, client.FeatureKit, client.FeatureServiceSecrets)
	if boot != client.BootDefault && boot != client.BootImage {
		for _, feature := range []client.Feature{client.FeatureCPU, client.FeatureMemory, client.FeatureKit, client.FeatureServiceSecrets} {
			refuses[feature] = "with " + string(boot) + " it restores a snapshot, which takes no settings. Leave it out, or set it on the sandbox that a checkpoint is captured from"
		}
	}
	return client.Capabilities{
		Platform: Name, Refuses: refuses, Limits: limits,
		DefaultTTL:      time.Hour,
		Isolation:       client.MicroVM,
		Enforcement:     client.EnforcedByDeadline,
		TTLChange:       client.TTLLongerOnly,
		RefreshesByList: true,
		ListsSummaries:  true,
	}
}

// Capabilities is what Docker, or its local daemon, can do.
func (p *Platform) Capabilities(boot client.BootKind) client.Capabilities {
	capabilities := Capabilities(boot)
	if p.socket != "" {
		capabilities.Refuses[client.FeatureFindByLabels] = "its local daemon holds no labels. List them all, and filter by name"
	}
	return capabilities
}

// sizeOf gives the size that has the cpu and the memory that a spec sets, zero if it sets neither.
func sizeOf(spec client.Spec) (chosen size, offered bool) {
	index := slices.IndexFunc(sizes, func(candidate size) bool {
		return (spec.CPU == 0 || spec.CPU == float64(candidate.CPUs)) && (spec.Memory == 0 || spec.Memory == candidate.MemoryMiB<<20)
	})
	if index < 0 || spec.CPU == 0 && spec.Memory == 0 {
		return size{}, index >= 0
	}
	return sizes[index], true
}

func limits(spec client.Spec) (problems client.Problems) {
	const useSize = `a size is one of 1 and "2Gi", 2 and "4Gi", 4 and "8Gi", 8 and "16Gi", 16 and "32Gi": set cpu and memory to a pair, or set one of them`
	_, offered := sizeOf(spec)
	problems.If(!offered && spec.CPU != 0, "cpu", useSize)
	problems.If(!offered && spec.CPU == 0, "memory", useSize)
	ttl := spec.Lifetime.TTL
	problems.If(ttl > longestTTL, "ttl", `a ttl is at most "24h". Shorten it; with on_expiry = "restart" the sandbox keeps running`)
	problems.If(ttl != 0 && ttl < shortestRestartTTL && spec.Lifetime.OnExpiry == client.ExpiryRestart, "ttl", `on_expiry = "restart" needs a ttl of at least "1h"`)
	problems.If(len(spec.Labels) > mostLabels, "labels", "a sandbox has at most %d labels", mostLabels)
	for _, port := range spec.Network.Ports {
		problems.If(port.Subdomain != "", "public_port", "the platform chooses each URL: leave subdomain out")
		problems.If(port.HostPort != 0, "public_port", client.NoHostPorts)
	}

	problems.If(len(spec.Kits) > mostKits, "kit", "a sandbox has at most %d kits", mostKits)
	seen := map[string]bool{}
	for _, kit := range spec.Kits {
		problems.If(len(kit.Args) > mostKitArgs, "kit", "a kit has at most %d args", mostKitArgs)
		if parsed, err := name.ParseReference(strings.TrimPrefix(kit.Ref, "oci://")); err == nil {
			problems.If(seen[parsed.Name()], "kit", "%s is listed twice: keep one block", kit.Ref)
			seen[parsed.Name()] = true
		}
	}
	return problems
}
