package client

import (
	"context"
	"errors"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/forward"
)

// Tunnel leads a port on loopback to one in a sandbox, until it is closed. If the sandbox is not
// running, it returns ErrNotRunning together with a tunnel that works once it is.
func (c *Client) Tunnel(ctx context.Context, id string, port, localPort int) (*forward.Listener, error) {
	dialer, err := implementation[driver.Dialer](c, driver.FeatureTunnel)
	if err != nil {
		return nil, &driver.AttributeError{Attribute: "sandbox_id", Err: err}
	}
	reachable := dialer.CheckDial(ctx, id)
	if reachable != nil && !errors.Is(reachable, driver.ErrNotRunning) {
		return nil, reachable
	}
	listener, err := forward.Listen(localPort)
	if err != nil {
		return nil, driver.WithAttribute("local_port", err)
	}
	listener.Serve(ctx, func(ctx context.Context) (driver.Stream, error) { return dialer.Dial(ctx, id, port) })
	return listener, reachable
}
