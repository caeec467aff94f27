package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/float64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/egress"
	"terraform-provider-sandbox/internal/formats/quantity"
)

func identityArguments() sandboxArgumentList {
	return sandboxArgumentList{
		{
			name: "name", about: "A name for people and look-ups. It need not be unique.", byDefault: "none",
			attribute: optionalText(checks(checkNotBlank)),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Name = m.Name.ValueString() },
			onChange:  inPlace,
			toChange:  func(m sandboxModel, c *driver.Change) { c.Name = m.Name.ValueString() },
		},
		{
			name: "labels", byDefault: "none",
			about:     "Labels for people and look-ups. Where a platform has no place for them, or cannot change them, state keeps them.",
			attribute: optionalMap(nil),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Labels = stringMap(m.Labels) },
			onChange:  inPlace,
			toChange:  func(m sandboxModel, c *driver.Change) { c.Labels = stringMap(m.Labels) },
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
	}
}

func lifetimeArguments() sandboxArgumentList {
	actions := stringvalidator.OneOf(string(driver.ExpiryDelete), string(driver.ExpiryStop), string(driver.ExpiryRestart))
	return sandboxArgumentList{
		{
			name: "ttl", about: "How long it lives, from creation: `90s`, `30m`, `1h30m` or `none`.",
			byDefault:  "`1h`, except on a platform that has only an idle timer",
			attribute:  schema.StringAttribute{Optional: true, Computed: true, Validators: parses(quantity.ParseTTL)},
			toSpec:     func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Lifetime.TTL = m.lifetime().TTL },
			onChange:   inPlace,
			changeNote: "Changes in place where the platform can, and otherwise replaces the resource.",
			inPlaceIf: func(plan, state sandboxModel, capabilities driver.Capabilities) bool {
				if plan.TTL.IsUnknown() {
					return capabilities.TTLChange == driver.TTLAnyChange
				}
				return capabilities.ChangesTTL(state.lifetime().TTL, plan.lifetime().TTL)
			},
			toChange: func(m sandboxModel, c *driver.Change) { c.TTL = m.lifetime().TTL },
		},
		{
			name: "on_expiry", byDefault: "`delete`, which every platform has",
			about: "What happens at the end of `ttl`: `delete`, `stop` or `restart`. The next apply resumes a stopped sandbox and its services, " +
				"with its files and a fresh `ttl`.",
			attribute: schema.StringAttribute{Optional: true, Computed: true, Validators: []validator.String{actions}},
			features:  needs(driver.FeatureStop),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Lifetime.OnExpiry = m.lifetime().OnExpiry },
			onChange:  replaces,
		},
		{
			name: "idle_timeout", byDefault: "none",
			about: "Ends it after this long with no command, tunnel or, on `local`, inbound traffic. It is deleted if `on_expiry` is `delete`, " +
				"and otherwise stopped. Services and detached commands are no activity.",
			attribute: optionalText(parses(quantity.ParseDuration)),
			features:  needs(driver.FeatureIdleTimeout),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				s.Lifetime.IdleTimeout = m.lifetime().IdleTimeout
			},
			onChange: replaces,
		},
	}
}

type portModel struct {
	Number    types.Int64  `tfsdk:"number"`
	Subdomain types.String `tfsdk:"subdomain"`
	HostPort  types.Int64  `tfsdk:"host_port"`
}

func (m sandboxModel) ports(ctx context.Context) (ports []driver.Port) {
	for _, port := range blocks[portModel](ctx, m.Ports) {
		ports = append(ports, driver.Port{
			Number: int(port.Number.ValueInt64()), Subdomain: port.Subdomain.ValueString(), HostPort: int(port.HostPort.ValueInt64()),
		})
	}
	return ports
}

// egress returns allowed_egress in one spelling.
func (m sandboxModel) egress() []string {
	if m.AllowedEgress.IsNull() {
		return []string{driver.PublicInternet}
	}
	return egress.Canonical(stringList(m.AllowedEgress))
}

var portRange = []validator.Int64{int64validator.Between(1, 65535)}

func networkArguments() sandboxArgumentList {
	return sandboxArgumentList{
		{
			name: "private_network", about: "Joins the scope's private network.", byDefault: "`false`, which is outbound traffic only",
			attribute: schema.BoolAttribute{Optional: true, Computed: true},
			features:  needs(driver.FeaturePrivateNetwork),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				s.Network.Private = m.PrivateNetwork.ValueBool()
			},
			onChange: replaces,
		},
		{
			name: "allowed_egress", byDefault: "the public internet",
			about:     "The only hosts, `*.domains`, addresses and CIDRs that it may reach. `*` is the public internet, and `[]` is nothing.",
			attribute: optionalList(eachElement(egress.Check)),
			features:  needs(driver.FeatureAllowedEgress),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				s.Network.AllowedEgress = stringList(m.AllowedEgress)
			},
			onChange: replaces,
			same: func(ctx context.Context, plan, state sandboxModel) bool {
				return fullyKnown(ctx, plan.AllowedEgress) && slices.Equal(plan.egress(), state.egress())
			},
		},
		{
			name: "public_port", about: "A port to publish, listed in `urls`. Its server should listen on `0.0.0.0`.", byDefault: "none",
			block: blockOf(map[string]schema.Attribute{
				"number": schema.Int64Attribute{MarkdownDescription: "The port in the sandbox.", Required: true, Validators: portRange},
				"subdomain": described(optionalText(checks(dnsLabel("a subdomain"))),
					"The start of the URL's host name. Default: the platform's choice. "+supportedOn(driver.FeatureSubdomain)),
				"host_port": described(schema.Int64Attribute{Optional: true, Validators: portRange},
					"The port on the host's loopback. Default: a free one. "+supportedOn(driver.FeatureHostPort)),
			}),
			features: needs(driver.FeaturePublicPort),
			toSpec:   func(ctx context.Context, m sandboxModel, s *driver.Spec) { s.Network.Ports = m.ports(ctx) },
			onChange: replaces,
			same: func(ctx context.Context, plan, state sandboxModel) bool {
				sorted := func(m sandboxModel) []driver.Port {
					return slices.SortedFunc(slices.Values(m.ports(ctx)), func(a, b driver.Port) int { return a.Number - b.Number })
				}
				return fullyKnown(ctx, plan.Ports) && slices.Equal(sorted(plan), sorted(state))
			},
		},
	}
}
