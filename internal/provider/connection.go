package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/quantity"
)

const (
	defaultCreateTimeout = 20 * time.Minute
	defaultBuildTimeout  = 45 * time.Minute
	defaultDeleteTimeout = 10 * time.Minute
	readTimeout          = 5 * time.Minute
)

// connection is what Configure gives everything else.
type connection struct {
	// client is nil while the platform is unknown.
	client *client.Client
	// settled means that the platform's settings are known, so the client may call it.
	settled       bool
	defaultLabels types.Map
	// refreshed holds the sandboxes, and built the templates, that this plan or apply has refreshed or built.
	refreshed, built *idSet
}

type idSet struct{ ids sync.Map }

func (s *idSet) add(id types.String) { s.ids.Store(id.ValueString(), true) }

func (s *idSet) has(id types.String) bool {
	_, found := s.ids.Load(id.ValueString())
	return found
}

// capabilities returns none while the platform is unknown.
func (c connection) capabilities() driver.Capabilities {
	if c.client == nil {
		return driver.Capabilities{}
	}
	return c.client.Capabilities(driver.BootDefault)
}

// resourceBase is embedded in each resource.
type resourceBase struct{ connection }

func (r *resourceBase) Configure(_ context.Context, request resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.connection, _ = request.ProviderData.(connection)
}

// location is where a resource lives, as its state records it.
type location struct {
	Platform types.String `tfsdk:"platform"`
	Scope    types.String `tfsdk:"scope"`
}

func (l location) place() string {
	return l.Platform.ValueString() + " (" + l.Scope.ValueString() + ")"
}

// plannedLocation leaves the scope unknown, since finding it may take the network.
func (c connection) plannedLocation() location {
	planned := location{types.StringUnknown(), types.StringUnknown()}
	if c.client != nil {
		planned.Platform = types.StringValue(c.client.Name())
	}
	return planned
}

// locate gives where the provider points.
func (c connection) locate(ctx context.Context) (location, error) {
	if !c.settled {
		return location{}, errors.New("the provider's settings are not known yet: apply what they depend on first")
	}
	scope, err := c.client.Scope(ctx)
	return location{types.StringValue(c.client.Name()), types.StringValue(scope)}, err
}

var errElsewhere = errors.New("the provider points elsewhere")

// confirm returns errElsewhere unless the provider points where a resource lives. Looking for
// the resource anywhere else would find it gone, and leave it running.
func (c connection) confirm(ctx context.Context, recorded location, id types.String) error {
	pointed := c.client.Name()
	if pointed == recorded.Platform.ValueString() {
		if here, err := c.client.InScope(ctx, recorded.Scope.ValueString(), id.ValueString()); here || err != nil {
			return err
		}
		scope, _ := c.client.Scope(ctx)
		pointed += " (" + scope + ")"
	}
	return fmt.Errorf("%w: this resource lives on %s, and the provider is set to %s. Point the provider back and destroy it there, "+
		`or forget it with "terraform state rm" or "tofu state rm"`, errElsewhere, recorded.place(), pointed)
}

// locateOrConfirm returns where a resource lives: as state has it, or for one that is being imported, where the provider points.
func (c connection) locateOrConfirm(ctx context.Context, recorded location, id types.String) (location, error) {
	if recorded.Platform.IsNull() {
		return c.locate(ctx)
	}
	return recorded, c.confirm(ctx, recorded, id)
}

// leftElsewhere turns errElsewhere into a warning, for a resource that can be made again and so must block no run.
func leftElsewhere(err error, what string, recorded location, diagnostics *diag.Diagnostics) bool {
	if !errors.Is(err, errElsewhere) {
		return false
	}
	diagnostics.AddWarning("The provider points elsewhere",
		fmt.Sprintf("%s lives on %s. It stays there and leaves this state, and an apply makes a new one here.", what, recorded.place()))
	return true
}

// timeoutOf is a method of a timeouts block.
type timeoutOf func(context.Context, time.Duration) (time.Duration, diag.Diagnostics)

// limit ends ctx at an operation's timeout, with a cause that names the way out.
func limit(ctx context.Context, operation string, configured timeoutOf, fallback time.Duration) (context.Context, context.CancelFunc) {
	timeout, _ := configured(ctx, fallback) // The block's validator has refused what would fail here.
	return context.WithTimeoutCause(ctx, timeout,
		fmt.Errorf("the %s timeout of %s ran out (raise it in the timeouts block)", operation, quantity.FormatDuration(timeout)))
}

func limitRead(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, readTimeout,
		fmt.Errorf("the platform did not answer within %s", quantity.FormatDuration(readTimeout)))
}

// require refuses, on an attribute, a feature that the platform lacks. It passes while the platform is unknown.
func (c connection) require(feature driver.Feature, attribute string, diagnostics *diag.Diagnostics) bool {
	if c.client == nil {
		return true
	}
	err := c.client.Capabilities(driver.BootDefault).Require(feature)
	if err != nil {
		refuse(diagnostics, &driver.AttributeError{Attribute: attribute, Err: err})
	}
	return err == nil
}
