package porter

import (
	"time"

	"terraform-provider-sandbox/internal/client"
)

const (
	lowestPort = 1024
	mostCPU    = 256
	mostMemory = 1e12
)

// Capabilities is what Porter can do.
func Capabilities(client.BootKind) client.Capabilities {
	const noStop = `its sandboxes cannot be stopped. Use "delete", and keep the files with a sandbox_checkpoint`
	return client.Capabilities{
		Platform: Name,
		Refuses: client.Refusals(map[client.Feature]string{
			client.FeatureCheckpointName: `its snapshots have no names. Pass the sandbox_checkpoint resource, or its id`,
			client.FeatureStop:           noStop,
			client.FeatureRestart:        noStop,
			client.FeatureIdleTimeout:    "it has no idle timer. Use ttl",
			client.FeatureMicroVM:        `its sandboxes are pods. Accept "container", or choose a platform with microVMs`,
			client.FeaturePrivateNetwork: "its sandboxes share no network. List the cluster's services that it needs in allowed_egress",
			client.FeatureExecSecrets:    "it logs each command. Give the secret to the sandbox, in its own variables_wo",
			client.FeatureTunnel:         "it has no public way to forward a port. Use public_port",
		}, client.FeatureEnvGroups),
		Limits:          limits,
		DefaultImage:    "ubuntu:24.04",
		DefaultTTL:      time.Hour,
		Isolation:       client.Container,
		Enforcement:     client.EnforcedByDeadline,
		RefreshesByList: true,
	}
}

// Capabilities is what Porter can do.
func (p *Platform) Capabilities(boot client.BootKind) client.Capabilities { return Capabilities(boot) }

func limits(spec client.Spec) (problems client.Problems) {
	problems.If(spec.CPU > mostCPU, "cpu", "a sandbox has at most %d cores", mostCPU)
	problems.If(spec.Memory > mostMemory, "memory", "a sandbox has at most 1TB")
	problems.If(len(spec.Network.Ports) > 1, "public_port", "a sandbox has one public port: put a proxy in front of the others")
	for index, port := range spec.Network.Ports {
		problems.If(port.Number != 0 && port.Number < lowestPort, client.InBlock("public_port", index, "number"), "a public port is %d or higher: have the server listen on one such as 8080", lowestPort)
		problems.If(port.HostPort != 0, "public_port", client.NoHostPorts)
	}
	return problems
}
