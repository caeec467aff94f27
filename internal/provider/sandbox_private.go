package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	// resumptionKey holds a resumption in private state.
	resumptionKey = "resumption"
	// isolationKey holds, in private state, the class that a sandbox has. isolation_class is the one requested.
	isolationKey = "isolation"
	// revisionKey holds the revision of the latest deployment that state has recorded.
	revisionKey = "revision"
	// observationKey holds an observation.
	observationKey = "observation"
)

// resumption is a sandbox's latest resume or renewal.
type resumption struct {
	At time.Time `json:"at"`
	// Unfinished makes it read as stopped, since it may run without its variables or services.
	Unfinished bool `json:"unfinished,omitempty"`
}

// actualIsolation returns the strongest class that a sandbox is known to have.
func (r *sandboxResource) actualIsolation(ctx context.Context, state sandboxModel, private privateState) driver.Isolation {
	actual := driver.Isolation(state.IsolationClass.ValueString())
	for _, known := range []driver.Isolation{recall[driver.Isolation](ctx, private, isolationKey),
		r.capabilities().Isolation} {
		if known.Satisfies(actual) {
			actual = known
		}
	}
	return actual
}

// observation is what a refresh saw that a plan needs and no attribute holds. driver.Sandbox describes the first two.
type observation struct {
	Outdated bool `json:"outdated,omitempty"`
	Drifted  bool `json:"drifted,omitempty"`
	// UserKnown means that the platform told an import who the sandbox's user is.
	UserKnown bool `json:"user_known,omitempty"`
}

func observe(sandbox driver.Sandbox, importing bool, diagnostics *diag.Diagnostics) observation {
	if sandbox.Outdated && sandbox.Drifted {
		diagnostics.AddWarning("Sandbox "+sandbox.ID+" is not on the ingress",
			"An older version of the provider runs it, so it keeps its URLs until it next stops. To move it now, apply with -replace.")
	}
	return observation{Outdated: sandbox.Outdated, Drifted: sandbox.Drifted && !sandbox.Outdated, UserKnown: importing && sandbox.User != ""}
}

// withPrivate adds to a model from state what private state holds.
func (r *sandboxResource) withPrivate(ctx context.Context, state sandboxModel, private privateState) *sandboxModel {
	state.isolation, state.observed = r.actualIsolation(ctx, state, private), recall[observation](ctx, private, observationKey)
	return &state
}
