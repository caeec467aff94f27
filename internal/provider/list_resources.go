package provider

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
)

var (
	_ list.ListResourceWithConfigure = (*sandboxResource)(nil)
	_ list.ListResourceWithConfigure = (*checkpointResource)(nil)
)

func (r *sandboxResource) ListResourceConfigSchema(
	_ context.Context, _ list.ListResourceSchemaRequest, response *list.ListResourceSchemaResponse,
) {
	response.Schema = schema.Schema{
		MarkdownDescription: "The sandboxes in the provider's scope, for `terraform query` to list or to write configuration for. " +
			supportedOn(),
		Attributes: map[string]schema.Attribute{
			"status": schema.StringAttribute{MarkdownDescription: statusFilterDescription, Optional: true, Validators: statusFilterValidators},
			"labels": schema.MapAttribute{MarkdownDescription: labelsFilterDescription(), ElementType: types.StringType, Optional: true},
		},
	}
}

func (r *sandboxResource) List(ctx context.Context, request list.ListRequest, stream *list.ListResultsStream) {
	var diagnostics diag.Diagnostics
	filter, _ := read[sandboxFilter](ctx, request.Config, &diagnostics)
	streamList(ctx, r.connection, request, stream, "Cannot list sandboxes",
		func(ctx context.Context) ([]driver.Sandbox, error) { return r.client.Find(ctx, filter.filter()) },
		func(sandbox driver.Sandbox) (string, string) { return sandbox.ID, sandbox.Name },
		func(model *sandboxModel, sandbox driver.Sandbox, where location) {
			model.location = where
			model.adopt(ctx, sandbox, r.client.Capabilities(driver.BootDefault))
		})
}

func (r *checkpointResource) ListResourceConfigSchema(
	_ context.Context, _ list.ListResourceSchemaRequest, response *list.ListResourceSchemaResponse,
) {
	response.Schema = schema.Schema{
		MarkdownDescription: "The checkpoints in the provider's scope, for `terraform query` to list or to write configuration for. " +
			supportedOn(driver.FeatureCheckpoint),
	}
}

func (r *checkpointResource) List(ctx context.Context, request list.ListRequest, stream *list.ListResultsStream) {
	streamList(ctx, r.connection, request, stream, "Cannot list checkpoints",
		func(ctx context.Context) ([]driver.Checkpoint, error) { return r.client.ListCheckpoints(ctx) },
		func(checkpoint driver.Checkpoint) (string, string) { return checkpoint.ID, checkpoint.Name },
		func(model *checkpointModel, checkpoint driver.Checkpoint, where location) {
			model.location = where
			model.fill(checkpoint)
		})
}

// streamList gives each object that find finds as an import would.
func streamList[Found, Model any](ctx context.Context, c connection, request list.ListRequest,
	stream *list.ListResultsStream, summary string,
	find func(context.Context) ([]Found, error), identify func(Found) (id, name string), adopt func(*Model, Found, location),
) {
	limited, cancel := limitRead(ctx)
	defer cancel()
	var all []Found
	where, err := c.locate(limited)
	if err == nil {
		all, err = find(limited)
	}
	if diagnostics := (diag.Diagnostics{}); failed(&diagnostics, summary, err) {
		stream.Results = list.ListResultsStreamDiagnostics(diagnostics)
		return
	}
	stream.Results = func(yield func(list.ListResult) bool) {
		for _, found := range all {
			id, name := identify(found)
			result := request.NewListResult(ctx)
			result.DisplayName = cmp.Or(name, id)
			setIdentity(ctx, result.Identity, types.StringValue(id), &result.Diagnostics)
			if request.IncludeResource {
				// Setting one attribute makes the rest null, each of its own type.
				result.Diagnostics.Append(result.Resource.SetAttribute(ctx, path.Root("id"), id)...)
				model, _ := read[Model](ctx, result.Resource, &result.Diagnostics)
				adopt(&model, found, where)
				result.Diagnostics.Append(result.Resource.Set(ctx, model)...)
			}
			if !yield(result) {
				return
			}
		}
	}
}
