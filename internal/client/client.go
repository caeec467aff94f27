package client

import (
	"context"

	"github.com/moby/locker"

	"terraform-provider-sandbox/internal/client/cache"
)

// Client does on any platform what the provider's resources need.
type Client struct {
	platform   Platform
	references ReferenceValues
	locks      *locker.Locker
	listing    cache.Cache[struct{}, map[string]Sandbox]
}

// New wraps a driver.
func New(platform Platform, references ReferenceValues) *Client {
	c := &Client{platform: platform, references: references, locks: locker.New()}
	c.listing.Life = listingLife
	return c
}

// Name gives the platform's name.
func (c *Client) Name() string { return c.Capabilities(BootDefault).Platform }

// Scope names where the platform keeps this client's sandboxes.
func (c *Client) Scope(ctx context.Context) (string, error) { return c.platform.Scope(ctx) }

// lock keeps a named piece of work to one caller: across runs where the platform can, else within this one.
func (c *Client) lock(ctx context.Context, name string) (unlock func(), err error) {
	if shared, ok := c.platform.(Locker); ok {
		return shared.Lock(ctx, name)
	}
	c.locks.Lock(name)
	return func() { _ = c.locks.Unlock(name) }, nil
}
