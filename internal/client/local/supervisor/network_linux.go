package supervisor

import (
	"context"
	"slices"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/forward"
	"terraform-provider-sandbox/internal/client/local/agent"
	"terraform-provider-sandbox/internal/client/local/network"
	"terraform-provider-sandbox/internal/client/local/store"
)

// connections is all that joins a running sandbox to the outside.
type connections struct {
	attachment *network.Attachment
	ports      []*forward.Listener
}

// connect gives a container its network and publishes its ports. It records the host's ports
// that it takes, so that a sandbox's URLs are the same after a stop.
func (s *supervisor) connect(record *store.Sandbox, pid int) (made connections, err error) {
	record.Ports = slices.Clone(record.Ports)
	inside := s.agent(record.ID)
	for index, port := range record.Ports {
		listener, err := forward.Listen(port.HostPort)
		if err != nil {
			return made, client.Blame(client.InBlock("public_port", index, "host_port"), err)
		}
		made.ports, record.Ports[index].HostPort = append(made.ports, listener), listener.Port()
		listener.Serve(context.Background(), func(ctx context.Context) (forward.Stream, error) {
			return inside.Dial(ctx, agent.Dial{Port: port.Number})
		})
	}
	made.attachment, err = s.network.Attach(pid, network.Config{Environment: record.Environment, Private: record.PrivateAddress, AllowedEgress: record.AllowedEgress})
	return made, err
}

func (c connections) close() {
	for _, port := range c.ports {
		port.Close()
	}
	if c.attachment != nil {
		c.attachment.Close()
	}
}
