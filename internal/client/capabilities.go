package client

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/spec/reference"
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

// Capabilities is what a platform can do for one kind of boot.
type Capabilities struct {
	Platform string
	// Refuses gives, for each feature that the platform lacks, the reason and the way out.
	Refuses map[Feature]string
	// Limits refuses values of features that the platform has. Unknown values arrive zero.
	Limits       func(Spec) Problems
	RecipeLimits func(Recipe) Problems

	DefaultImage string        // What BootDefault boots, where that is an image.
	DefaultTTL   time.Duration // Zero where the platform decides.
	Isolation    Isolation     // What a spec that accepts any gets.
	Enforcement  Enforcement   // How a TTL is kept.
	TTLChange    TTLChange

	ResolvesReferences bool
	NativeFork         bool // Otherwise the client forks through a checkpoint.
	ReportsRegion      bool
	ReportsAddress     bool // Of a sandbox on the private network.
	ReportsConnect     bool
	ReportsServices    bool // Sessions wakes, renews and runs nothing.
	RefreshesByList    bool // One List costs less than a Get for each sandbox.
	ListsSummaries     bool // List leaves out labels, ports and deadlines.
	ServiceIsMain      bool // Create runs the one service, as the sandbox's main process.
}

// Require gives the error for a feature that the platform lacks, or nil.
func (c Capabilities) Require(feature Feature) error {
	if wayOut, refused := c.Refuses[feature]; refused {
		return &AttributeError{feature.Attribute(), fmt.Errorf("the %s platform does not support %s: %s", c.Platform, feature, wayOut)}
	}
	return nil
}

// Problems are the values that a platform refuses.
type Problems []*AttributeError

// If adds a refusal when it applies.
func (p *Problems) If(refused bool, attribute, format string, args ...any) {
	if refused {
		*p = append(*p, Limit(attribute, format, args...))
	}
}

// NoHostPorts is the refusal of host_port.
const NoHostPorts = "ports are published as URLs and not on a host: leave host_port out"

// Limit words the refusal of a value, for Limits.
func Limit(attribute, format string, args ...any) *AttributeError {
	return &AttributeError{attribute, fmt.Errorf(format, args...)}
}

func (c Capabilities) named(limits Problems) (problems []error) {
	for _, limit := range limits {
		problems = append(problems, Limit(limit.Attribute, "on the %s platform, %w", c.Platform, limit.Err))
	}
	return problems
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

// ChangesTTL tells whether a sandbox can go from one TTL to another in place.
func (c Capabilities) ChangesTTL(from, to time.Duration) bool {
	return from == to || c.TTLChange == TTLAnyChange || c.TTLChange == TTLLongerOnly && to > from
}

// Capabilities gives what the platform can do for a kind of boot.
func (c *Client) Capabilities(boot BootKind) Capabilities { return c.platform.Capabilities(boot) }

// Check gives each reason that the platform cannot make this sandbox, without using the network.
func (c *Client) Check(spec Spec) (problems []error) {
	refused := map[string]bool{}
	for _, feature := range spec.Features() {
		if err := c.Capabilities(spec.Boot.Kind).Require(feature); err != nil {
			problems, refused[feature.Attribute()] = append(problems, err), true
		}
	}
	for _, problem := range c.checkValues(spec) {
		if tied, _ := errors.AsType[*AttributeError](problem); !refused[tied.Attribute] {
			problems = append(problems, problem)
		}
	}
	return problems
}

// checkValues gives only errors that are an *AttributeError.
func (c *Client) checkValues(spec Spec) (problems []error) {
	capabilities := c.Capabilities(spec.Boot.Kind)
	if capabilities.Limits != nil {
		problems = capabilities.named(capabilities.Limits(spec))
	}
	if spec.Boot.Kind == BootTemplate {
		for _, problem := range c.CheckRecipe(spec.Boot.Template) {
			problems = append(problems, &AttributeError{string(BootTemplate), problem})
		}
	}
	if capabilities.ResolvesReferences {
		return problems
	}
	for _, variable := range slices.Sorted(maps.Keys(spec.Variables.References)) {
		for _, name := range reference.Names(spec.Variables.References[variable]) {
			if !c.references.has(name) {
				problems = append(problems, Limit(FeatureReferences.Attribute(),
					"%s refers to %s, which the %s platform cannot resolve: give its value in the provider's reference_values",
					variable, name, capabilities.Platform))
			}
		}
	}
	return problems
}

// CheckRecipe gives each reason that the platform cannot build this template.
func (c *Client) CheckRecipe(recipe Recipe) []error {
	capabilities := c.Capabilities(BootTemplate)
	if err := capabilities.Require(FeatureTemplate); err != nil {
		return []error{&AttributeError{"steps", err}}
	}
	problems := c.Check(recipe.builder())
	if capabilities.RecipeLimits != nil {
		problems = append(problems, capabilities.named(capabilities.RecipeLimits(recipe))...)
	}
	return problems
}

// CheckCommand gives each reason that the platform cannot run this command.
func (c *Client) CheckCommand(command Command) []error {
	capabilities := c.Capabilities(BootDefault)
	if err := capabilities.Require(FeatureExec); err != nil {
		return []error{&AttributeError{"sandbox_id", err}}
	}
	if err := capabilities.Require(FeatureExecSecrets); err != nil && len(command.Variables.Secret) > 0 {
		return []error{err}
	}
	return nil
}
