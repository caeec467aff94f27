package provider

import (
	"context"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/spec/quantity"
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
	URLs           types.Map    `tfsdk:"urls"`
	ConnectCommand types.String `tfsdk:"connect_command"`
}

func newFoundSandbox(sandbox client.Sandbox, where location) foundSandbox {
	return foundSandbox{
		location: where, ID: types.StringValue(sandbox.ID), Name: textOrNull(sandbox.Name), Labels: mapValue(sandbox.Labels),
		Status: types.StringValue(string(sandbox.Status)), Region: textOrNull(sandbox.Region),
		CreatedAt: timeValue(sandbox.CreatedAt), ExpiresAt: timeValue(sandbox.ExpiresAt), TTLEnforcement: textOrNull(string(sandbox.Enforcement)),
		PrivateNetwork: types.BoolValue(sandbox.Private), PrivateAddress: textOrNull(sandbox.PrivateAddress),
		URLs: urlsValue(sandbox.URLs), ConnectCommand: textOrNull(sandbox.ConnectCommand),
	}
}

type sandboxModel struct {
	foundSandbox
	SpecHash types.String `tfsdk:"spec_hash"`

	Image          types.String  `tfsdk:"image"`
	Template       types.Object  `tfsdk:"template"`
	Checkpoint     types.Object  `tfsdk:"checkpoint"`
	ForkOf         types.Object  `tfsdk:"fork_of"`
	IsolationClass types.String  `tfsdk:"isolation_class"`
	CPU            types.Float64 `tfsdk:"cpu"`
	Memory         types.String  `tfsdk:"memory"`

	TTL         types.String `tfsdk:"ttl"`
	OnExpiry    types.String `tfsdk:"on_expiry"`
	IdleTimeout types.String `tfsdk:"idle_timeout"`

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

	AllowedEgress types.List `tfsdk:"allowed_egress"`
	Ports         types.List `tfsdk:"public_port"`

	Timeouts timeouts.Value `tfsdk:"timeouts"`
}

type checkpointRefModel struct {
	ID   types.String `tfsdk:"id"`
	Name types.String `tfsdk:"name"`
}

type serviceModel struct {
	Name         types.String `tfsdk:"name"`
	Command      types.String `tfsdk:"command"`
	Argv         types.List   `tfsdk:"argv"`
	ReadyCommand types.String `tfsdk:"ready_command"`
}

type kitModel struct {
	Ref  types.String `tfsdk:"ref"`
	Args types.Map    `tfsdk:"args"`
}

type portModel struct {
	Number    types.Int64  `tfsdk:"number"`
	Subdomain types.String `tfsdk:"subdomain"`
	HostPort  types.Int64  `tfsdk:"host_port"`
}

func argvOf(command types.String, argv types.List) []string {
	if command.IsNull() {
		return stringList(argv)
	}
	return client.Shell(command.ValueString())
}

func (m sandboxModel) spec(ctx context.Context) client.Spec {
	spec := client.Spec{
		Name: m.Name.ValueString(), Labels: stringMap(m.Labels), Boot: m.boot(ctx), Lifetime: m.lifetime(),
		Isolation: client.Isolation(m.IsolationClass.ValueString()),
		Network:   client.Network{Private: m.PrivateNetwork.ValueBool(), AllowedEgress: stringList(m.AllowedEgress)},
		Variables: client.Variables{Plain: stringMap(m.Variables), References: stringMap(m.References), Secret: stringMap(m.Secrets)},
		CPU:       m.CPU.ValueFloat64(), Memory: parsed(m.Memory, quantity.ParseSize),
		Workdir: m.Workdir.ValueString(), Files: fileEntries(ctx, m.Files), Setup: stringList(m.Setup),
		Kits: m.kits(ctx), ServiceSecrets: stringMap(m.ServiceSecrets), EnvGroups: stringList(m.EnvGroups),
	}
	for _, service := range blocks[serviceModel](ctx, m.Services) {
		spec.Services = append(spec.Services, client.Service{
			Name: service.Name.ValueString(), Argv: argvOf(service.Command, service.Argv), ReadyCommand: service.ReadyCommand.ValueString(),
		})
	}
	for _, port := range blocks[portModel](ctx, m.Ports) {
		spec.Network.Ports = append(spec.Network.Ports, client.Port{
			Number: int(port.Number.ValueInt64()), Subdomain: port.Subdomain.ValueString(), HostPort: int(port.HostPort.ValueInt64()),
		})
	}
	return spec
}

func (m sandboxModel) kits(ctx context.Context) (kits []client.Kit) {
	for _, kit := range blocks[kitModel](ctx, m.Kits) {
		kits = append(kits, client.Kit{Ref: kit.Ref.ValueString(), Args: stringMap(kit.Args)})
	}
	return kits
}

func (m sandboxModel) lifetime() client.Lifetime {
	return client.Lifetime{
		TTL: parsed(m.TTL, quantity.ParseTTL), OnExpiry: client.ExpiryAction(m.OnExpiry.ValueString()),
		IdleTimeout: parsed(m.IdleTimeout, quantity.ParseDuration),
	}
}

func (m sandboxModel) boot(ctx context.Context) client.Boot {
	switch {
	case !m.Template.IsNull():
		return client.Boot{Kind: client.BootTemplate, Template: object[recipeModel](ctx, m.Template).recipe()}
	case !m.Checkpoint.IsNull():
		ref := object[checkpointRefModel](ctx, m.Checkpoint)
		return client.Boot{Kind: client.BootCheckpoint, Checkpoint: client.CheckpointRef{ID: ref.ID.ValueString(), Name: ref.Name.ValueString()}}
	case !m.ForkOf.IsNull():
		return client.Boot{Kind: client.BootFork, ForkOf: object[sourceModel](ctx, m.ForkOf).ID.ValueString()}
	case !m.Image.IsNull():
		return client.Boot{Kind: client.BootImage, Image: m.Image.ValueString()}
	}
	return client.Boot{}
}

// base stands for the contents of the disk that the sandbox boots. It is null for the default.
func (m sandboxModel) base(ctx context.Context) types.String {
	switch {
	case m.Template.IsUnknown() || m.Checkpoint.IsUnknown():
		return types.StringUnknown()
	case !m.Template.IsNull():
		return object[recipeModel](ctx, m.Template).hash(ctx)
	case !m.Checkpoint.IsNull():
		ref := object[checkpointRefModel](ctx, m.Checkpoint)
		if ref.ID.IsNull() {
			return ref.Name
		}
		return ref.ID
	case !m.ForkOf.IsNull():
		return sourceKey(ctx, m.ForkOf)
	}
	return m.Image
}

func (m sandboxModel) hash(ctx context.Context) types.String {
	base := m.base(ctx)
	if !fullyKnown(ctx, base, m.Files, m.Workdir, m.Setup, m.Variables, m.References, m.SecretsVersion, m.Kits, m.EnvGroups) {
		return types.StringUnknown()
	}
	disk := client.DiskSpec{
		BootKind: m.boot(ctx).Kind, Base: base.ValueString(), Workdir: m.Workdir.ValueString(), Setup: stringList(m.Setup),
		Variables: stringMap(m.Variables), References: stringMap(m.References), SecretsVersion: m.SecretsVersion.ValueInt64(),
		Kits: m.kits(ctx), EnvGroups: stringList(m.EnvGroups),
	}
	for _, file := range blocks[fileModel](ctx, m.Files) {
		entry := file.entry()
		disk.Files = append(disk.Files, client.FileSpec{
			Path: entry.Path, Mode: entry.Mode, Content: entry.Content, SourceHash: file.SourceHash.ValueString(), Exclude: entry.Exclude,
		})
	}
	return types.StringValue(disk.Hash())
}

// imported tells that the sandbox was imported, and no apply has adopted its configuration yet.
func (m sandboxModel) imported() bool { return m.SpecHash.IsNull() }

func (m sandboxModel) expectation(ctx context.Context) client.Expectation {
	expected := client.Expectation{ExpiresAt: timeOf(m.ExpiresAt), OnExpiry: client.ExpiryAction(m.OnExpiry.ValueString())}
	for _, service := range blocks[serviceModel](ctx, m.Services) {
		expected.Services = append(expected.Services, service.Name.ValueString())
	}
	return expected
}

// fill sets each computed value that a plan left unknown.
func (m *sandboxModel) fill(sandbox client.Sandbox) {
	for field, value := range map[*types.String]types.String{
		&m.ID: textOrNull(sandbox.ID), &m.Status: textOrNull(string(sandbox.Status)), &m.Region: textOrNull(sandbox.Region),
		&m.CreatedAt: timeValue(sandbox.CreatedAt), &m.ExpiresAt: timeValue(sandbox.ExpiresAt),
		&m.PrivateAddress: textOrNull(sandbox.PrivateAddress), &m.ConnectCommand: textOrNull(sandbox.ConnectCommand),
	} {
		if field.IsUnknown() {
			*field = value
		}
	}
	if m.URLs.IsUnknown() {
		m.URLs = urlsValue(sandbox.URLs)
	}
}

func urlsValue(urls map[int]string) types.Map {
	byNumber := map[string]string{}
	for number, url := range urls {
		byNumber[strconv.Itoa(number)] = url
	}
	return mapValue(byNumber)
}
