package provider

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/quantity"
)

// foundSandbox is what a platform reports of a sandbox.
type foundSandbox struct {
	location
	ID             types.String `tfsdk:"id"`
	Name           types.String `tfsdk:"name"`
	Labels         types.Map    `tfsdk:"labels"`
	Status         types.String `tfsdk:"status"`
	Region         types.String `tfsdk:"region"`
	CreatedAt      types.String `tfsdk:"created_at"`
	ExpiresAt      types.String `tfsdk:"expires_at"`
	TTLEnforcement types.String `tfsdk:"ttl_enforcement"`
	PrivateNetwork types.Bool   `tfsdk:"private_network"`
	PrivateAddress types.String `tfsdk:"private_address"`
	PrivateHost    types.String `tfsdk:"private_host"`
	URLs           types.Map    `tfsdk:"urls"`
	ConnectCommand types.String `tfsdk:"connect_command"`
}

func newFoundSandbox(sandbox driver.Sandbox, where location) foundSandbox {
	return foundSandbox{
		location: where, ID: types.StringValue(sandbox.ID), Name: textOrNull(sandbox.Name), Labels: mapValue(sandbox.Labels),
		Status: types.StringValue(string(sandbox.Status)), Region: textOrNull(sandbox.Region),
		CreatedAt: timeValue(sandbox.CreatedAt), ExpiresAt: timeValue(sandbox.ExpiresAt), TTLEnforcement: textOrNull(string(sandbox.Enforcement)),
		PrivateNetwork: types.BoolValue(sandbox.Private), PrivateAddress: textOrNull(sandbox.PrivateAddress),
		PrivateHost: privateHostOf(sandbox),
		URLs:        urlsValue(sandbox.URLs), ConnectCommand: textOrNull(sandbox.ConnectCommand),
	}
}

type sandboxModel struct {
	foundSandbox
	SpecHash    types.String `tfsdk:"spec_hash"`
	AllLabels   types.Map    `tfsdk:"all_labels"`
	ImageDigest types.String `tfsdk:"image_digest"`

	Image          types.String  `tfsdk:"image"`
	Template       types.Object  `tfsdk:"template"`
	Checkpoint     types.Object  `tfsdk:"checkpoint"`
	ForkOf         types.Object  `tfsdk:"fork_of"`
	IsolationClass types.String  `tfsdk:"isolation_class"`
	CPU            types.Float64 `tfsdk:"cpu"`
	Memory         types.String  `tfsdk:"memory"`
	Disk           types.String  `tfsdk:"disk"`

	TTL           types.String `tfsdk:"ttl"`
	OnExpiry      types.String `tfsdk:"on_expiry"`
	IdleTimeout   types.String `tfsdk:"idle_timeout"`
	RenewTriggers types.Map    `tfsdk:"renew_triggers"`

	Variables      types.Map    `tfsdk:"variables"`
	References     types.Map    `tfsdk:"variable_references"`
	Secrets        types.Map    `tfsdk:"variables_wo"`
	ServiceSecrets types.Map    `tfsdk:"service_secrets_wo"`
	EnvGroups      types.List   `tfsdk:"env_groups"`
	Kits           types.List   `tfsdk:"kit"`
	SecretsVersion types.Int64  `tfsdk:"variables_wo_version"`
	SecretNames    types.List   `tfsdk:"secret_names"`
	Workdir        types.String `tfsdk:"workdir"`
	Setup          types.List   `tfsdk:"setup"`
	Files          types.List   `tfsdk:"file"`
	Services       types.List   `tfsdk:"service"`
	User           types.String `tfsdk:"user"`
	Mounts         types.List   `tfsdk:"mount"`
	Redeploy       types.List   `tfsdk:"redeploy"`

	AllowedEgress types.List   `tfsdk:"allowed_egress"`
	Ports         types.List   `tfsdk:"public_port"`
	Hostname      types.String `tfsdk:"hostname"`
	NetworkName   types.String `tfsdk:"network_name"`

	Timeouts timeouts.Value `tfsdk:"timeouts"`

	// For a model that is read from state, isolation is the class that the sandbox has, and observed what its refresh saw.
	isolation driver.Isolation
	observed  observation
}

// labels returns all_labels, which state from the first release lacks.
func (m sandboxModel) labels() types.Map {
	if m.AllLabels.IsNull() {
		return m.Labels
	}
	return m.AllLabels
}

// renews reports whether a plan starts the lifetime again, or may once its values are known.
func (m sandboxModel) renews(ctx context.Context, state sandboxModel) bool {
	return !sameTexts(ctx, m.RenewTriggers, state.RenewTriggers)
}

func privateHostOf(sandbox driver.Sandbox) types.String {
	if !sandbox.Private {
		return types.StringNull()
	}
	return textOrNull(cmp.Or(sandbox.Hostname, sandbox.PrivateAddress))
}

// withSecretsOf returns a plan with the write-only values, which only the configuration has. All else must come
// from the plan: the configuration also has the values that ignore_changes leaves out.
func (m sandboxModel) withSecretsOf(config sandboxModel) sandboxModel {
	m.Secrets, m.ServiceSecrets = config.Secrets, config.ServiceSecrets
	return m
}

// secretNames keeps a name whose value is null, since one that is unknown in a plan may turn out so.
func secretNames(config sandboxModel, references types.Map) types.List {
	if config.Secrets.IsUnknown() || config.ServiceSecrets.IsUnknown() || references.IsUnknown() {
		return types.ListUnknown(types.StringType)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(config.Secrets.Elements())), maps.Keys(references.Elements()))
	slices.Sort(names)
	for _, service := range slices.Sorted(maps.Keys(config.ServiceSecrets.Elements())) {
		names = append(names, "service:"+service)
	}
	return listValue(names)
}

func (m sandboxModel) lifetime() driver.Lifetime {
	return driver.Lifetime{
		TTL: parsed(m.TTL, quantity.ParseTTL), OnExpiry: driver.ExpiryAction(m.OnExpiry.ValueString()),
		IdleTimeout: parsed(m.IdleTimeout, quantity.ParseDuration),
	}
}

// imported tells that the sandbox was imported, and no apply has adopted its configuration yet.
func (m sandboxModel) imported() bool { return m.SpecHash.IsNull() }

func (m sandboxModel) expectation(ctx context.Context) client.Expectation {
	expected := client.Expectation{ExpiresAt: timeOf(m.ExpiresAt), OnExpiry: driver.ExpiryAction(m.OnExpiry.ValueString())}
	for _, service := range blocks[serviceModel](ctx, m.Services) {
		expected.Services = append(expected.Services, service.Name.ValueString())
	}
	return expected
}

// fill sets each computed value that a plan left unknown.
func (m *sandboxModel) fill(ctx context.Context, sandbox driver.Sandbox) {
	for field, value := range map[*types.String]types.String{
		&m.ID: textOrNull(sandbox.ID), &m.Status: textOrNull(string(sandbox.Status)), &m.Region: textOrNull(sandbox.Region),
		&m.CreatedAt: timeValue(sandbox.CreatedAt), &m.ExpiresAt: timeValue(sandbox.ExpiresAt),
		&m.PrivateAddress: textOrNull(sandbox.PrivateAddress), &m.ConnectCommand: textOrNull(sandbox.ConnectCommand),
		&m.PrivateHost: privateHostOf(sandbox), &m.ImageDigest: textOrNull(sandbox.ImageDigest),
	} {
		if field.IsUnknown() {
			*field = value
		}
	}
	if !fullyKnown(ctx, m.URLs) {
		m.URLs = urlsValue(sandbox.URLs)
	}
	if m.SpecHash.IsUnknown() {
		m.SpecHash = sandboxArguments().hash(ctx, *m)
	}
}

func urlsValue(urls map[int]string) types.Map {
	byNumber := map[string]string{}
	for number, url := range urls {
		byNumber[strconv.Itoa(number)] = url
	}
	return mapValue(byNumber)
}
