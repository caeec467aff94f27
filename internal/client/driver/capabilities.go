package driver

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Enforcement says what ends a sandbox that nobody destroys.
type Enforcement string

// The ways that a lifetime is enforced.
const (
	EnforcedByDeadline Enforcement = "deadline"
	EnforcedByIdling   Enforcement = "idle"
	NotEnforced        Enforcement = "none"
)

// TTLChange says which changes of TTL a platform makes in place.
type TTLChange int

// The changes of TTL that need no new sandbox.
const (
	TTLFixed TTLChange = iota
	TTLLongerOnly
	TTLAnyChange
)

// Capabilities is what a platform can do for one kind of boot. Its zero value supports nothing.
type Capabilities struct {
	Platform string
	Features []Feature
	// InPlace lists the features whose values a sandbox can change. Files and variables also need Spec.Redeploy.
	InPlace []Feature
	// Hints give the reason and the way out for features that the platform lacks.
	Hints map[Feature]string
	// Limits refuses values of features that the platform has. Unknown values arrive zero.
	Limits func(Spec) Problems
	// RecipeLimits is for a TemplateBuilder.
	RecipeLimits func(Recipe) Problems

	DefaultImage string        // What BootDefault boots, where that is an image.
	DefaultTTL   time.Duration // Zero where the platform decides.
	Isolation    Isolation     // What a spec that accepts any gets.
	Enforcement  Enforcement   // How a TTL is kept.
	TTLChange    TTLChange
	// CaptureTime is how long a small capture takes. Zero caches no steps of a template.
	CaptureTime time.Duration
}

// Supports reports whether the platform has a feature.
func (c Capabilities) Supports(feature Feature) bool { return slices.Contains(c.Features, feature) }

// ChangesInPlace reports whether a sandbox can change the value of a feature.
func (c Capabilities) ChangesInPlace(feature Feature) bool {
	return slices.Contains(c.InPlace, feature)
}

// Require returns an *AttributeError for a feature that the platform lacks, or nil.
func (c Capabilities) Require(feature Feature) error {
	if c.Supports(feature) {
		return nil
	}
	return c.Unsupported(feature, "")
}

// Unsupported returns the error for a missing feature, with the platform's own hint if it has one.
func (c Capabilities) Unsupported(feature Feature, defaultHint string) *AttributeError {
	hint := cmp.Or(c.Hints[feature], defaultHint, "leave it out, or choose another platform")
	return AttributeErrorf(feature.Attribute(), "the %s platform does not support %s: %s", c.Platform, feature, hint)
}

// Without returns a copy that lacks some features, for one reason.
func (c Capabilities) Without(hint string, features ...Feature) Capabilities {
	c.Features = slices.DeleteFunc(slices.Clone(c.Features), func(feature Feature) bool { return slices.Contains(features, feature) })
	hints := map[Feature]string{}
	maps.Copy(hints, c.Hints)
	for _, feature := range features {
		hints[feature] = hint
	}
	c.Hints = hints
	return c
}

// EnforcementOf says how the platform keeps a lifetime.
func (c Capabilities) EnforcementOf(lifetime Lifetime) Enforcement {
	switch {
	case lifetime.TTL != Forever:
		return c.Enforcement
	case lifetime.IdleTimeout != 0:
		return EnforcedByIdling
	}
	return NotEnforced
}

// ChangesTTL reports whether a sandbox can go from one TTL to another in place.
func (c Capabilities) ChangesTTL(from, to time.Duration) bool {
	return from == to || c.TTLChange == TTLAnyChange || c.TTLChange == TTLLongerOnly && to > from
}
