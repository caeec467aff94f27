package local

import (
	"sync"
	"time"

	"terraform-provider-sandbox/internal/client"
)

const (
	// leastMemory leaves room for runc and the agent to start.
	leastMemory = 32 << 20
	// leastCPU is the smallest quota that the kernel takes.
	leastCPU = 0.01

	noCgroups = "this host does not let this user make cgroups, so the limit could not be enforced. Run as root, or leave it out"
)

// Capabilities is what the platform can do on a host that lets it make cgroups.
func Capabilities(client.BootKind) client.Capabilities {
	return client.Capabilities{
		Platform: Name,
		Refuses: map[client.Feature]string{
			client.FeatureMicroVM:        `its sandboxes are containers. Accept "container", or choose a platform with microVMs`,
			client.FeaturePrivateNetwork: "its sandboxes have no network",
			client.FeatureAllowedEgress:  "its sandboxes have no network",
			client.FeaturePublicPort:     "its sandboxes have no network",
			client.FeatureTunnel:         "its sandboxes have no network",
		},
		Limits:          limits,
		DefaultTTL:      time.Hour,
		Isolation:       client.Container,
		Enforcement:     client.EnforcedByDeadline,
		TTLChange:       client.TTLAnyChange,
		NativeFork:      true,
		ReportsServices: true,
	}
}

var hostCapabilities = sync.OnceValue(func() client.Capabilities {
	capabilities := Capabilities(client.BootDefault)
	for _, feature := range []client.Feature{client.FeatureCPU, client.FeatureMemory} {
		if !canLimit(string(feature)) {
			capabilities.Refuses[feature] = noCgroups
		}
	}
	return capabilities
})

// Capabilities is what the platform can do on this host.
func (p *Platform) Capabilities(client.BootKind) client.Capabilities {
	capabilities := hostCapabilities()
	capabilities.DefaultImage = p.config.DefaultImage
	return capabilities
}

func limits(spec client.Spec) (problems []*client.AttributeError) {
	if spec.Memory != 0 && spec.Memory < leastMemory {
		problems = append(problems, client.Limit("memory", `a sandbox needs at least "32Mi" to start`))
	}
	if spec.CPU != 0 && spec.CPU < leastCPU {
		problems = append(problems, client.Limit("cpu", "the least is %v", leastCPU))
	}
	return problems
}
