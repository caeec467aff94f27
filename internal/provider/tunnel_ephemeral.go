package provider

import (
	"context"
	"errors"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/forward"
)

// tunnels holds those that are open, by address, since Open and Close get separate resources.
type tunnels struct {
	mu   sync.Mutex
	open map[string]*forward.Listener
}

type tunnelResource struct {
	connection
	*tunnels
}

var (
	_ ephemeral.EphemeralResourceWithConfigure = (*tunnelResource)(nil)
	_ ephemeral.EphemeralResourceWithClose     = (*tunnelResource)(nil)
)

type tunnelModel struct {
	SandboxID types.String `tfsdk:"sandbox_id"`
	Port      types.Int64  `tfsdk:"port"`
	LocalPort types.Int64  `tfsdk:"local_port"`
	Address   types.String `tfsdk:"address"`
}

const tunnelAddressKey = "address"

func (r *tunnelResource) Metadata(_ context.Context, request ephemeral.MetadataRequest, response *ephemeral.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_tunnel"
}

func (r *tunnelResource) Schema(_ context.Context, _ ephemeral.SchemaRequest, response *ephemeral.SchemaResponse) {
	response.Schema = schema.Schema{
		MarkdownDescription: "Leads a port on loopback to a port in a sandbox for the length of a run, plans included, " +
			"so that another provider " +
			"or a provisioner can reach a server inside. " + supportedOn(driver.FeatureTunnel),
		Attributes: map[string]schema.Attribute{
			"sandbox_id": schema.StringAttribute{MarkdownDescription: "The sandbox.", Required: true, Validators: checks(checkNotBlank)},
			"port":       schema.Int64Attribute{MarkdownDescription: "The port on the sandbox's loopback.", Required: true, Validators: portRange},
			"local_port": schema.Int64Attribute{
				MarkdownDescription: "The port to listen on. Default: a free one.", Optional: true, Computed: true, Validators: portRange,
			},
			"address": schema.StringAttribute{MarkdownDescription: "Where it listens, as `127.0.0.1:PORT`.", Computed: true},
		},
	}
}

func (r *tunnelResource) Configure(_ context.Context, request ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse) {
	r.connection, _ = request.ProviderData.(connection)
}

// ValidateConfig refuses at plan time, when the sandbox's ID may be unknown and Open is put off.
func (r *tunnelResource) ValidateConfig(_ context.Context, _ ephemeral.ValidateConfigRequest, response *ephemeral.ValidateConfigResponse) {
	r.require(driver.FeatureTunnel, "sandbox_id", &response.Diagnostics)
}

func (r *tunnelResource) Open(ctx context.Context, request ephemeral.OpenRequest, response *ephemeral.OpenResponse) {
	diagnostics := &response.Diagnostics
	config, ok := read[tunnelModel](ctx, request.Config, diagnostics)
	if !ok || !r.require(driver.FeatureTunnel, "sandbox_id", diagnostics) {
		return
	}
	ctx, cancel := limitRead(ctx)
	defer cancel()
	var listener *forward.Listener
	_, err := r.locate(ctx)
	if err == nil {
		listener, err = r.client.Tunnel(ctx, config.SandboxID.ValueString(), int(config.Port.ValueInt64()), int(config.LocalPort.ValueInt64()))
	}
	// An error here would block the very apply that resumes the sandbox.
	if errors.Is(err, driver.ErrNotRunning) {
		diagnostics.AddAttributeWarning(path.Root("sandbox_id"),
			"The tunnel leads nowhere yet", sentence(err)+" Connections fail until an apply brings it back.")
	} else if failed(diagnostics, "Cannot open the tunnel", err) {
		return
	}
	config.Address, config.LocalPort = types.StringValue(listener.Address()), types.Int64Value(int64(listener.Port()))
	key := listener.Address()
	diagnostics.Append(response.Result.Set(ctx, config)...)
	remember(ctx, response.Private, tunnelAddressKey, key, diagnostics)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[key] = listener
}

func (r *tunnelResource) Close(ctx context.Context, request ephemeral.CloseRequest, _ *ephemeral.CloseResponse) {
	key := recall[string](ctx, request.Private, tunnelAddressKey)
	r.mu.Lock()
	defer r.mu.Unlock()
	if listener := r.open[key]; listener != nil {
		listener.Close()
		delete(r.open, key)
	}
}
