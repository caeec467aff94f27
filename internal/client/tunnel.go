package client

import (
	"context"
	"errors"

	"terraform-provider-sandbox/internal/client/forward"
)

// Tunnel leads a port on loopback to one in a sandbox, until it is closed. If the sandbox is not
// running, it returns ErrNotRunning together with a tunnel that works once it is.
func (c *Client) Tunnel(ctx context.Context, id string, port, localPort int) (*forward.Listener, error) {
	dialer, ok := c.platform.(Dialer)
	if !ok {
		return nil, &AttributeError{"sandbox_id", c.Capabilities(BootDefault).Require(FeatureTunnel)}
	}
	reachable := dialer.CheckDial(ctx, id)
	if reachable != nil && !errors.Is(reachable, ErrNotRunning) {
		return nil, reachable
	}
	listener, err := forward.Listen(localPort)
	if err != nil {
		return nil, Blame("local_port", err)
	}
	listener.Serve(ctx, func(ctx context.Context) (forward.Stream, error) { return dialer.Dial(ctx, id, port) })
	return listener, reachable
}
