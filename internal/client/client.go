// Package client is all that is written once over the drivers: checks, creates and updates,
// commands, templates, forks and look-ups.
package client

import (
	"context"
	"fmt"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/cache"
	"terraform-provider-sandbox/internal/support/keylock"
)

// Client does on any platform what the provider's resources need.
type Client struct {
	platform   driver.Platform
	references ReferenceValues
	// capabilities is what the platform can do for the default boot.
	capabilities driver.Capabilities
	locks        keylock.Set
	listing      cache.Cache[struct{}, map[string]driver.Sandbox]
	secrets      secretCache
}

// New wraps a driver.
func New(platform driver.Platform, references ReferenceValues) *Client {
	c := &Client{platform: platform, references: references, capabilities: platform.Capabilities(driver.BootDefault)}
	c.listing.Life = listingLife
	return c
}

// Name returns the platform's name.
func (c *Client) Name() string { return c.capabilities.Platform }

// Capabilities returns what the platform can do for a kind of boot.
func (c *Client) Capabilities(boot driver.BootKind) driver.Capabilities {
	if boot == driver.BootDefault {
		return c.capabilities
	}
	return c.platform.Capabilities(boot)
}

// Supports reports whether the platform has a feature.
func (c *Client) Supports(feature driver.Feature) bool { return c.capabilities.Supports(feature) }

// Scope names where the platform keeps this client's sandboxes.
func (c *Client) Scope(ctx context.Context) (string, error) { return c.platform.Scope(ctx) }

// InScope reports whether the scope that state recorded for a resource is this client's.
func (c *Client) InScope(ctx context.Context, recorded, id string) (bool, error) {
	current, err := c.platform.Scope(ctx)
	if err != nil || current == recorded {
		return err == nil, err
	}
	matcher, ok := c.platform.(driver.ScopeMatcher)
	return ok && matcher.MatchesScope(recorded, id), nil
}

// implementation returns the optional interface behind a feature, or the error for a platform that lacks it.
func implementation[Interface any](c *Client, feature driver.Feature) (Interface, error) {
	found, ok := c.platform.(Interface)
	if err := c.capabilities.Require(feature); err != nil || ok {
		return found, err
	}
	return found, fmt.Errorf("the %s driver lists %s and does not implement it", c.Name(), feature)
}

// lock keeps a named piece of work to one caller: across runs where the platform can, else within this one.
func (c *Client) lock(ctx context.Context, name string) (unlock func(), err error) {
	if shared, ok := c.platform.(driver.Locker); ok {
		return shared.Lock(ctx, name)
	}
	return c.locks.Lock(ctx, name)
}
