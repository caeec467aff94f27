package supervisor

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/network"
	"terraform-provider-sandbox/internal/engine/runtime"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/support/forward"
)

// connections is all that joins a running sandbox to the outside.
type connections struct {
	attachment *network.Attachment
	ports      []*forward.Listener
	began      time.Time
	// lastTraffic is how long after began something last came in, by a public port or from a peer.
	lastTraffic atomic.Int64
}

func (c *connections) noteTraffic() { c.lastTraffic.Store(int64(time.Since(c.began))) }

func (c *connections) sinceTraffic() time.Duration {
	return time.Since(c.began) - time.Duration(c.lastTraffic.Load())
}

// watchedStream counts data in either direction as traffic. A connection that is open and silent is none.
type watchedStream struct {
	driver.Stream
	note func()
}

func (w watchedStream) Read(into []byte) (int, error) {
	defer w.note()
	return w.Stream.Read(into)
}

func (w watchedStream) Write(data []byte) (int, error) {
	w.note()
	return w.Stream.Write(data)
}

// connect gives a sandbox its network and publishes its ports. It records the host's ports
// that it takes, so that a sandbox's URLs are the same after a stop.
func (s *supervisor) connect(record *store.Sandbox, instance runtime.Instance) (made *connections, err error) {
	made, record.Ports = &connections{began: time.Now()}, slices.Clone(record.Ports)
	for index, port := range record.Ports {
		listener, err := forward.Listen(port.HostPort)
		if err != nil {
			return made, driver.WithAttribute(driver.BlockPath("public_port", index, "host_port"), err)
		}
		made.ports, record.Ports[index].HostPort = append(made.ports, listener), listener.Port()
		listener.Serve(context.Background(), func(ctx context.Context) (driver.Stream, error) {
			made.noteTraffic()
			stream, err := instance.Agent().Dial(ctx, agent.Dial{Port: port.Number})
			return watchedStream{stream, made.noteTraffic}, err
		})
	}
	made.attachment, err = s.network.Attach(network.Config{
		Environment: record.Environment, Private: record.PrivateAddress, AllowedEgress: record.AllowedEgress, OnInbound: made.noteTraffic,
	}, instance.Link)
	return made, err
}

func (c *connections) close() {
	for _, port := range c.ports {
		port.Close()
	}
	if c.attachment != nil {
		c.attachment.Close()
	}
}
