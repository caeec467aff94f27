package supervisor

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/ingress"
	"terraform-provider-sandbox/internal/engine/network"
	"terraform-provider-sandbox/internal/engine/runtime"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/support/forward"
	"terraform-provider-sandbox/internal/support/wait"
	"terraform-provider-sandbox/internal/support/wire"
)

// connections is all that joins a running sandbox to the outside.
type connections struct {
	attachment *network.Attachment
	id         string
	agent      agent.Client
	router     *ingress.Router
	listeners  map[int]*hostPort
	egress     []string
	// confirmed means that the sandbox's create has ended.
	confirmed atomic.Bool
	began     time.Time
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

func placeOf(record store.Sandbox) network.Place {
	return network.Place{Environment: record.Environment, Network: record.Network, Address: record.PrivateAddress}
}

// connect gives a sandbox its network and publishes its ports.
func (s *supervisor) connect(record *store.Sandbox, instance runtime.Instance, confirmed bool) (made *connections, err error) {
	made = &connections{
		id: record.ID, agent: instance.Agent(), router: &s.ingress, egress: record.AllowedEgress, began: time.Now(),
		listeners: map[int]*hostPort{},
	}
	made.confirmed.Store(confirmed)
	if err := made.publish(record); err != nil {
		return made, err
	}
	made.attachment, err = s.network.Attach(network.Config{
		Place: placeOf(*record), Hostname: record.Hostname, AllowedEgress: record.AllowedEgress, OnInbound: made.noteTraffic,
	}, instance.Link)
	return made, err
}

// update gives a running sandbox a record's ports and egress.
func (c *connections) update(record *store.Sandbox) error {
	if err := c.publish(record); err != nil || reflect.DeepEqual(c.egress, record.AllowedEgress) {
		return err
	}
	c.egress = record.AllowedEgress
	return c.attachment.SetEgress(record.AllowedEgress)
}

// hostPort is a port on the host's loopback, and the one in the sandbox that it leads to.
type hostPort struct {
	*forward.Listener
	target atomic.Int64
}

// publish opens a record's ports and closes the rest. It notes in the record the host's ports that it takes,
// so that a sandbox's URLs are the same after a stop.
func (c *connections) publish(record *store.Sandbox) error {
	record.Ports = slices.Clone(record.Ports)
	var routes []ingress.Route
	for index, port := range record.Ports {
		if port.Route != "" {
			routes = append(routes, ingress.Route{Ingress: record.Ingress, Name: port.Route, Dial: func(ctx context.Context) (driver.Stream, error) {
				return c.dial(ctx, port.Number)
			}})
		}
		if port.Route != "" && port.HostPort == 0 {
			continue
		}
		opened, err := c.listen(port.HostPort)
		if err != nil {
			return driver.WithAttribute(driver.BlockPath("public_port", index, "host_port"), err)
		}
		opened.target.Store(int64(port.Number))
		record.Ports[index].HostPort = opened.Port()
	}
	if err := c.router.Set(c.id, routes); err != nil {
		return driver.WithAttribute("public_port", err)
	}
	for number, opened := range c.listeners {
		if !slices.ContainsFunc(record.Ports, func(port store.Port) bool { return port.HostPort == number }) {
			opened.Close()
			delete(c.listeners, number)
		}
	}
	return nil
}

// listen takes a free port for zero.
func (c *connections) listen(number int) (*hostPort, error) {
	if opened := c.listeners[number]; opened != nil {
		return opened, nil
	}
	listener, err := forward.Listen(number)
	if err != nil {
		return nil, err
	}
	opened := &hostPort{Listener: listener}
	c.listeners[opened.Port()] = opened
	opened.Serve(context.Background(), func(ctx context.Context) (driver.Stream, error) { return c.dial(ctx, int(opened.target.Load())) })
	return opened, nil
}

// creationPatience is how long a visitor waits for a sandbox that is still being created.
const creationPatience = time.Minute

func (c *connections) dial(ctx context.Context, port int) (driver.Stream, error) {
	c.noteTraffic()
	for began := time.Now(); ; {
		confirmed := c.confirmed.Load()
		stream, err := c.agent.Dial(ctx, agent.Dial{Port: port})
		if !wire.Refused(err) || confirmed || time.Since(began) > creationPatience || wait.Sleep(ctx, 20*time.Millisecond) != nil {
			return watchedStream{stream, c.noteTraffic}, err
		}
	}
}

func (c *connections) close() {
	_ = c.publish(&store.Sandbox{}) // Closing cannot fail.
	if c.attachment != nil {
		c.attachment.Close()
	}
}
