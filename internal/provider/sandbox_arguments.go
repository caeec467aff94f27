package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/float64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/quantity"
)

func identityArguments() sandboxArgumentList {
	return sandboxArgumentList{
		{
			name: "name", about: "A name for people and look-ups. It need not be unique.", byDefault: "none",
			attribute: optionalText(checks(checkNotBlank)),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Name = m.Name.ValueString() },
			onChange:  inPlace,
			part:      client.PartRecord,
			toChange:  func(m sandboxModel, c *driver.Change) { c.Name = m.Name.ValueString() },
		},
		{
			name: "labels", byDefault: "none",
			about:     "Labels for people and look-ups. Where a platform has no place for them, or cannot change them, state keeps them.",
			attribute: optionalMap(nil),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Labels = stringMap(m.labels()) },
			onChange:  inPlace,
			same: func(ctx context.Context, plan, state sandboxModel) bool {
				return sameTexts(ctx, plan.labels(), state.labels())
			},
			part:     client.PartRecord,
			toChange: func(m sandboxModel, c *driver.Change) { c.Labels = stringMap(m.labels()) },
		},
	}
}

func sizeArguments() sandboxArgumentList {
	return sandboxArgumentList{
		{
			name: "isolation_class", about: "The weakest boundary accepted: `container` or `microvm`.", byDefault: "what the platform gives",
			attribute: schema.StringAttribute{
				Optional: true, Computed: true, Validators: []validator.String{stringvalidator.OneOf(string(driver.Container), string(driver.MicroVM))},
			},
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				s.Isolation = driver.Isolation(m.IsolationClass.ValueString())
			},
			onChange:   replaces,
			changeNote: "Asking for more than the sandbox has replaces it.",
			same: func(_ context.Context, plan, state sandboxModel) bool {
				return !plan.IsolationClass.IsUnknown() && state.isolation.Satisfies(driver.Isolation(plan.IsolationClass.ValueString()))
			},
		},
		{
			name: "cpu", about: "The most processor cores that it may use, such as `0.5`.", byDefault: "the platform's",
			attribute: schema.Float64Attribute{Optional: true, Validators: []validator.Float64{float64validator.Between(0.001, 4096)}},
			features:  needs(driver.FeatureCPU),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.CPU = m.CPU.ValueFloat64() },
			onChange:  replaces,
		},
		{
			name: "memory", about: "The most memory that it may use, such as `512Mi`, `4Gi` or `4GB`.", byDefault: "the platform's",
			attribute: optionalText(parses(quantity.ParseSize)),
			features:  needs(driver.FeatureMemory),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				s.Memory = parsed(m.Memory, quantity.ParseSize)
			},
			onChange: replaces,
		},
		{
			name: "disk", about: "The most that it may write outside its volumes, such as `5Gi`.", byDefault: "no limit",
			attribute: optionalText(parses(quantity.ParseSize)),
			features:  needs(driver.FeatureDisk),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Disk = parsed(m.Disk, quantity.ParseSize) },
			onChange:  replaces,
		},
	}
}

func lifetimeArguments() sandboxArgumentList {
	actions := stringvalidator.OneOf(string(driver.ExpiryDelete), string(driver.ExpiryStop), string(driver.ExpiryRestart))
	return sandboxArgumentList{
		{
			name: "ttl", about: "How long it lives, from its creation or its last renewal: `90s`, `30m`, `1h30m` or `none`.",
			byDefault:  "`1h`, except on a platform that has only an idle timer",
			attribute:  schema.StringAttribute{Optional: true, Computed: true, Validators: parses(quantity.ParseTTL)},
			toSpec:     func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Lifetime.TTL = m.lifetime().TTL },
			onChange:   inPlace,
			changeNote: "Changes in place where the platform can, and otherwise replaces the resource.",
			part:       client.PartRecord,
			inPlaceIf: func(_ context.Context, plan, state sandboxModel, capabilities driver.Capabilities) bool {
				if plan.TTL.IsUnknown() {
					return capabilities.TTLChange == driver.TTLAnyChange
				}
				return capabilities.ChangesTTL(state.lifetime().TTL, plan.lifetime().TTL)
			},
			toChange: func(m sandboxModel, c *driver.Change) { c.TTL = m.lifetime().TTL },
		},
		{
			name: "renew_triggers", about: "Any values, such as the commit, whose change starts `ttl` again.", byDefault: "none",
			attribute: optionalMap(nil),
			features:  needs(driver.FeatureRenew),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Renewable = !m.RenewTriggers.IsNull() },
			onChange:  inPlace,
			same:      func(ctx context.Context, plan, state sandboxModel) bool { return !plan.renews(ctx, state) },
			part:      client.PartRecord,
		},
		setting(sandboxArgument{
			name: "on_expiry", byDefault: "`delete`, which every platform has",
			about: "What happens at the end of `ttl`: `delete`, `stop` or `restart`. The next apply resumes a stopped sandbox and its services, " +
				"with its files and a fresh `ttl`.",
			attribute: schema.StringAttribute{Optional: true, Computed: true, Validators: []validator.String{actions}},
			features:  needs(driver.FeatureStop),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Lifetime.OnExpiry = m.lifetime().OnExpiry },
		}),
		setting(sandboxArgument{
			name: "idle_timeout", byDefault: "none",
			about: "Ends it after this long with no command, tunnel or, on `local`, inbound traffic. It is deleted if `on_expiry` is `delete`, " +
				"and otherwise stopped. Services and detached commands are no activity.",
			attribute: optionalText(parses(quantity.ParseDuration)),
			features:  needs(driver.FeatureIdleTimeout),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				s.Lifetime.IdleTimeout = m.lifetime().IdleTimeout
			},
		}),
	}
}
