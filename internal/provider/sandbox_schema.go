package provider

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/quantity"
)

// stateVersion is the version of every resource's state.
const stateVersion = 1

type (
	sandboxArgument     = argument[sandboxModel, driver.Spec]
	sandboxArgumentList = arguments[sandboxModel, driver.Spec]
)

// sandboxArguments is built on first use, since every sandbox's agent runs this binary's start-up too.
// The order of the arguments that have a hash is part of spec_hash.
var sandboxArguments = sync.OnceValue(func() sandboxArgumentList {
	return slices.Concat(identityArguments(), bootArguments(), contentArguments(), serviceArguments(), vendorArguments(),
		sizeArguments(), lifetimeArguments(), networkArguments())
})

func (r *sandboxResource) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = sandboxArguments().schema(
		"An isolated, short-lived environment. Create boots it, writes its files, runs `setup`, and then starts each service and waits "+
			"until it is ready. One that has expired or been deleted is planned anew. An edit that changes no meaning replaces nothing.",
		sandboxOutputs(), locationAttributes())
	response.Schema.Blocks["timeouts"] = timeoutsBlock(ctx, defaultCreateTimeout, true)
}

func sandboxOutputs() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"id": computedText("The platform's ID for the sandbox."),
		"status": computedText("`running`; `degraded` (a service has died, or it differs from the last apply) or `stopped`, " +
			"which the next apply mends; or `expired`, `failed` or `creating`, which it replaces."),
		"spec_hash": computedText("A hash of what shapes the disk: the base, kits, files, `user`, `workdir`, `setup`, `variables`, " +
			"the text of references and `variables_wo_version`. It holds no secret, and is the same after an expiry."),
		"created_at":      computedText("When it was created, in RFC 3339."),
		"expires_at":      computedText("When `ttl` ends, in RFC 3339. Null if it has no deadline."),
		"ttl_enforcement": computedText("What ends it if nobody destroys it: `deadline`, `idle` (only a time without activity) or `none`."),
		"secret_names": schema.ListAttribute{
			MarkdownDescription: "The sorted names in `variables_wo` and `variable_references`, " +
				"and then `service:NAME` for each in `service_secrets_wo`.",
			ElementType: types.StringType, Computed: true,
		},
		"urls": schema.MapAttribute{
			MarkdownDescription: "The URL of each `public_port`, by its number. The plan knows it where the configuration decides it.",
			ElementType:         types.StringType, Computed: true,
		},
		"all_labels": allLabelsAttribute(),
		"private_host": computedText("What a peer dials: `hostname`, which the plan knows, or else `private_address`. " +
			supportedOn(driver.FeaturePrivateAddress)),
		"image_digest": computedText("The digest of the image under its disk, or the ID of one from an archive or the Docker daemon. " +
			supportedOn(driver.FeatureImageDigest)),
		"region": computedText("Where it runs. Null where the platform has no regions. " + supportedOn(driver.FeatureRegion)),
		"private_address": computedText("Its address on the private network. Null where the platform gives none. " +
			supportedOn(driver.FeaturePrivateAddress)),
		"connect_command": computedText("What a person types to get a shell in it. " + supportedOn(driver.FeatureConnectCommand)),
	}
}

func attributes(groups ...map[string]schema.Attribute) map[string]schema.Attribute {
	all := map[string]schema.Attribute{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	return all
}

func computedText(description string) schema.StringAttribute {
	return schema.StringAttribute{MarkdownDescription: description, Computed: true}
}

func optionalText(validators []validator.String) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, Validators: validators}
}

func optionalList(validators []validator.List) schema.ListAttribute {
	return schema.ListAttribute{ElementType: types.StringType, Optional: true, Validators: validators}
}

func optionalMap(validators []validator.Map) schema.MapAttribute {
	return schema.MapAttribute{ElementType: types.StringType, Optional: true, Validators: validators}
}

func secretMap(validators []validator.Map) schema.MapAttribute {
	return schema.MapAttribute{ElementType: types.StringType, Optional: true, WriteOnly: true, Sensitive: true, Validators: validators}
}

func blockOf(attributes map[string]schema.Attribute) *schema.ListNestedBlock {
	return &schema.ListNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: attributes}}
}

func timeoutsBlock(ctx context.Context, create time.Duration, update bool) schema.Block {
	about := func(operation string, fallback time.Duration) string {
		return "How long " + operation + " may take, such as `30m`. Default: `" + quantity.FormatDuration(fallback) + "`."
	}
	return timeouts.Block(ctx, timeouts.Opts{
		Create: true, CreateDescription: about("create", create),
		Update: update, UpdateDescription: about("an update", create),
		Delete: true, DeleteDescription: about("destroy", defaultDeleteTimeout),
	})
}

func locationAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"platform": computedText("The platform that it lives on."),
		"scope":    computedText("Where on the platform it lives: an environment, account, cluster or subnet."),
	}
}
