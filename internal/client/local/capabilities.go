package local

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/spec/egress"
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
		Refuses: client.Refusals(map[client.Feature]string{
			client.FeatureMicroVM: `its sandboxes are containers. Accept "container", or choose a platform with microVMs`,
		}),
		Limits:          limits,
		DefaultTTL:      time.Hour,
		Isolation:       client.Container,
		Enforcement:     client.EnforcedByDeadline,
		TTLChange:       client.TTLAnyChange,
		NativeFork:      true,
		ReportsAddress:  true,
		ReportsConnect:  true,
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

func limits(spec client.Spec) (problems client.Problems) {
	problems.If(spec.Memory != 0 && spec.Memory < leastMemory, "memory", `a sandbox needs at least "32Mi" to start`)
	problems.If(spec.CPU != 0 && spec.CPU < leastCPU, "cpu", "the least is %v", leastCPU)
	allowed, _ := egress.Parse(spec.Network.AllowedEgress)
	problems.If(slices.ContainsFunc(allowed.Networks(), func(network netip.Prefix) bool { return !network.Addr().Is4() }),
		"allowed_egress", "sandboxes have only IPv4: leave the IPv6 addresses out")
	return problems
}
