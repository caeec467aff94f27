package provider

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/egress"
)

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

func (m sandboxModel) networkName() string {
	if m.NetworkName.ValueString() == driver.DefaultNetwork {
		return ""
	}
	return m.NetworkName.ValueString()
}

func checkHostname(text string) error {
	if text == "localhost" {
		return errors.New(`"localhost" is every sandbox's name for itself: choose another`)
	}
	return dnsLabel("a host name")(text)
}

var portRange = []validator.Int64{int64validator.Between(1, 65535)}

func networkArguments() sandboxArgumentList {
	return sandboxArgumentList{
		{
			name: "private_network", about: "Joins a private network of the scope.", byDefault: "`false`, which is outbound traffic only",
			attribute: schema.BoolAttribute{Optional: true, Computed: true},
			features:  needs(driver.FeaturePrivateNetwork),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				s.Network.Private = m.PrivateNetwork.ValueBool()
			},
			onChange: replaces,
		},
		{
			name: "network_name", byDefault: "`" + driver.DefaultNetwork + "`",
			about: "Which private network it joins. Networks cannot reach each other, so each can have its own `db`.",
			attribute: optionalText(checks(matching(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,127}$`, "a network name",
				"up to 128 letters, digits, dots, slashes, hyphens and underscores"))),
			features: needs(driver.FeatureNetworkName),
			toSpec:   func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Network.Name = m.networkName() },
			onChange: replaces,
		},
		{
			name: "hostname", byDefault: "the platform's",
			about:     "Its own host name and, with `private_network`, the name by which peers reach it, through replacements.",
			attribute: optionalText(checks(checkHostname)),
			features:  needs(driver.FeatureHostname),
			toSpec:    func(_ context.Context, m sandboxModel, s *driver.Spec) { s.Network.Hostname = m.Hostname.ValueString() },
			onChange:  replaces,
		},
		setting(sandboxArgument{
			name: "allowed_egress", byDefault: "the public internet",
			about:     "The only hosts, `*.domains`, addresses and CIDRs that it may reach. `*` is the public internet, and `[]` is nothing.",
			attribute: optionalList(eachElement(egress.Check)),
			features:  needs(driver.FeatureAllowedEgress),
			toSpec: func(_ context.Context, m sandboxModel, s *driver.Spec) {
				s.Network.AllowedEgress = stringList(m.AllowedEgress)
			},
			same: func(ctx context.Context, plan, state sandboxModel) bool {
				return fullyKnown(ctx, plan.AllowedEgress) && slices.Equal(plan.egress(), state.egress())
			},
		}),
		setting(sandboxArgument{
			name: "public_port", about: "A port to publish, listed in `urls` and in the variable `SANDBOX_URL_<number>`. " +
				"Its server should listen on `0.0.0.0`.",
			byDefault: "none",
			block: blockOf(map[string]schema.Attribute{
				"number": schema.Int64Attribute{MarkdownDescription: "The port in the sandbox.", Required: true, Validators: portRange},
				"subdomain": described(optionalText(checks(dnsLabel("a subdomain"))),
					"The start of the URL's host name. Default: the platform's choice. "+supportedOn(driver.FeatureSubdomain)),
				"host_port": described(schema.Int64Attribute{Optional: true, Validators: portRange},
					"The port on the host's loopback. With no `subdomain` it keeps the port off the ingress, which carries only HTTP. "+
						"Default: a free one, or with an ingress none. "+supportedOn(driver.FeatureHostPort)),
			}),
			features: needs(driver.FeaturePublicPort),
			toSpec:   func(ctx context.Context, m sandboxModel, s *driver.Spec) { s.Network.Ports = m.ports(ctx) },
			same: func(ctx context.Context, plan, state sandboxModel) bool {
				sorted := func(m sandboxModel) []driver.Port {
					return slices.SortedFunc(slices.Values(m.ports(ctx)), func(a, b driver.Port) int { return a.Number - b.Number })
				}
				return fullyKnown(ctx, plan.Ports) && slices.Equal(sorted(plan), sorted(state))
			},
		}),
	}
}
