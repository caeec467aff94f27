package provider

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
)

type sandboxResource struct {
	resourceBase
	importable
}

var (
	_ resource.ResourceWithValidateConfig = (*sandboxResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*sandboxResource)(nil)
	_ resource.ResourceWithImportState    = (*sandboxResource)(nil)
	_ resource.ResourceWithIdentity       = (*sandboxResource)(nil)
)

func (r *sandboxResource) Metadata(_ context.Context, request resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName
}

func (r *sandboxResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	const summary = "Cannot create the sandbox"
	diagnostics := &response.Diagnostics
	plan, _ := read[sandboxModel](ctx, request.Plan, diagnostics)
	config, ok := read[sandboxModel](ctx, request.Config, diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "create", plan.Timeouts.Create, defaultCreateTimeout)
	defer cancel()
	var err error
	if plan.location, err = r.locate(ctx); failed(diagnostics, summary, errors.Join(err, checkSources(fileEntries(ctx, plan.Files)))) {
		return
	}
	if plan.Files = hashFiles(ctx, plan.Files, types.String.IsUnknown, diagnostics); diagnostics.HasError() {
		return
	}
	sandbox, err := r.client.Create(ctx, sandboxArguments().spec(ctx, plan.withSecretsOf(config)))
	failed(diagnostics, summary, err)
	if sandbox.ID == "" {
		return
	}
	// Saved with an error, the sandbox is tainted, not an orphan.
	if sandbox.ExpiresAt.IsZero() && !sandbox.CreatedAt.IsZero() {
		sandbox.ExpiresAt = plan.lifetime().Deadline(sandbox.CreatedAt)
	}
	warnOf(sandbox, diagnostics)
	plan.fill(ctx, sandbox)
	remember(ctx, response.Private, isolationKey, sandbox.Isolation, diagnostics)
	diagnostics.Append(response.State.Set(ctx, plan)...)
	setIdentity(ctx, response.Identity, plan.ID, diagnostics)
}

func (r *sandboxResource) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	diagnostics := &response.Diagnostics
	state, ok := read[sandboxModel](ctx, request.State, diagnostics)
	setIdentity(ctx, response.Identity, state.ID, diagnostics)
	importing := state.Platform.IsNull()
	if !ok || !r.settled && !importing {
		return
	}
	ctx, cancel := limitRead(ctx)
	defer cancel()
	var err error
	if importing {
		state.location, err = r.locate(ctx)
	} else {
		err = r.confirmSandbox(ctx, state)
	}
	var sandbox driver.Sandbox
	if err == nil && importing {
		sandbox, err = r.client.Get(ctx, state.ID.ValueString())
	} else if err == nil {
		expected := state.expectation(ctx)
		expected.Revision = recall[string](ctx, request.Private, revisionKey)
		sandbox, err = r.client.Refresh(ctx, state.ID.ValueString(), expected)
	}
	if errors.Is(err, driver.ErrNotFound) {
		response.State.RemoveResource(ctx)
		return
	}
	if failed(diagnostics, "Cannot read sandbox "+state.ID.ValueString(), err) {
		return
	}
	r.refreshed.add(state.ID)
	if missing := missingSources(ctx, state.Files); !slices.Equal(missing, recall[[]string](ctx, request.Private, missingSourcesKey)) {
		remember(ctx, response.Private, missingSourcesKey, missing, diagnostics)
	}
	if sandbox.Status == driver.StatusRunning && recall[resumption](ctx, request.Private, resumptionKey).Unfinished {
		sandbox.Status = driver.StatusStopped
	}
	if seen := observe(sandbox, importing, diagnostics); seen != recall[observation](ctx, request.Private, observationKey) {
		remember(ctx, response.Private, observationKey, seen, diagnostics)
	}
	status, expiresAt := types.StringValue(string(sandbox.Status)), timeValue(sandbox.ExpiresAt)
	switch {
	case importing:
		state.adopt(ctx, sandbox, r.client.Capabilities(driver.BootDefault))
		setIdentity(ctx, response.Identity, state.ID, diagnostics)
		state.Labels = r.ownLabels(sandbox.Labels)
		revision, _ := r.client.Revision(ctx, sandbox)
		remember(ctx, response.Private, revisionKey, revision, diagnostics)
	case state.AllLabels.IsNull():
		// The first release's state lacks these.
		state.AllLabels, state.PrivateHost = mapValue(stringMap(state.Labels)), state.PrivateAddress
	case status.Equal(state.Status) && expiresAt.Equal(state.ExpiresAt):
		return
	}
	state.Status, state.ExpiresAt = status, expiresAt
	diagnostics.Append(response.State.Set(ctx, state)...)
}

// confirmSandbox gives driver.ErrNotFound for a sandbox that lives elsewhere and is past its deadline.
func (r *sandboxResource) confirmSandbox(ctx context.Context, state sandboxModel) error {
	err := r.confirm(ctx, state.location, state.ID)
	if errors.Is(err, errElsewhere) && state.expectation(ctx).Expired() {
		return driver.ErrNotFound
	}
	return err
}

func (r *sandboxResource) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	state, ok := read[sandboxModel](ctx, request.State, &response.Diagnostics)
	if !ok {
		return
	}
	ctx, cancel := limit(ctx, "delete", state.Timeouts.Delete, defaultDeleteTimeout)
	defer cancel()
	err := r.confirmSandbox(ctx, state)
	if err == nil {
		err = r.client.Delete(ctx, state.ID.ValueString())
	}
	if !errors.Is(err, driver.ErrNotFound) {
		failed(&response.Diagnostics, "Cannot delete sandbox "+state.ID.ValueString(), err)
	}
}
