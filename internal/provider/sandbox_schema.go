package provider

import (
	"context"
	"maps"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/float64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/files"
	"terraform-provider-sandbox/internal/spec/egress"
	"terraform-provider-sandbox/internal/spec/quantity"
	"terraform-provider-sandbox/internal/spec/reference"
)

// stateVersion is the version of every resource's state.
const stateVersion = 1

func (r *sandboxResource) Schema(ctx context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema = schema.Schema{
		Version: stateVersion,
		MarkdownDescription: "An isolated, short-lived environment. Create boots it, writes its files, runs `setup`, and then starts each service and waits " +
			"until it is ready. One that has expired or been deleted is planned anew.",
		Attributes: attributes(identifyingAttributes(), bootAttributes(), lifetimeAttributes(), contentAttributes(), networkAttributes(), locationAttributes()),
		Blocks: map[string]schema.Block{
			"file":        fileBlock(describe("A file or directory to write before `setup`.", "none", client.FeatureFiles, replaces)),
			"service":     serviceBlock(),
			"public_port": portBlock(),
			"kit":         kitBlock(),
			"timeouts":    timeoutsBlock(ctx, defaultCreateTimeout, true),
		},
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

func identifyingAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"id": computedText("The platform's ID for the sandbox."),
		"name": schema.StringAttribute{
			MarkdownDescription: describe("A name for people and look-ups. It need not be unique.", "none", everywhere, inPlace),
			Optional:            true, Validators: checks(checkNotBlank),
		},
		"labels": schema.MapAttribute{
			MarkdownDescription: describe("Labels for people and look-ups. Where a platform has no place for them, or cannot change them, state keeps them.", "none", everywhere, inPlace),
			ElementType:         types.StringType, Optional: true,
		},
		"status": computedText("`running`; `degraded` (a service has died) or `stopped`, which the next apply mends; " +
			"or `expired`, `failed` or `creating`, which it replaces."),
		"region": computedText("Where it runs, on a platform that has regions."),
		"spec_hash": computedText("A hash of what shapes the disk: the base, kits, files, `workdir`, `setup`, `variables`, the text of references and " +
			"`variables_wo_version`. It holds no secret, and is the same after an expiry."),
	}
}

func bootAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"image": schema.StringAttribute{
			MarkdownDescription: describe("An OCI image to boot. Its entrypoint is not run. Set at most one of `image`, `template`, `checkpoint` and `fork_of`.",
				"the platform's own base", client.FeatureImage, replaces),
			Optional: true, Validators: checks(checkImage),
		},
		"template": schema.SingleNestedAttribute{
			MarkdownDescription: describe("A `sandbox_template` to boot: the resource itself, not its `id`. It is built again if the platform's cache has lost it.",
				"none", client.FeatureTemplate, "A different recipe replaces the resource."),
			Optional: true,
			Attributes: attributes(recipeAttributes(func(meaning, _ string, _ client.Feature, _ string, _ ...client.Feature) string { return meaning }), map[string]schema.Attribute{
				"id": schema.StringAttribute{MarkdownDescription: "The hash of the recipe.", Optional: true},
			}),
		},
		"checkpoint": schema.SingleNestedAttribute{
			MarkdownDescription: describe("A checkpoint to boot: the resource, the data source, or `{ name = \"...\" }`. Files carry over; variables, network and lifetime do not.",
				"none", client.FeatureCheckpoint, "A new capture replaces the resource, and a rename does not."),
			Optional: true,
			Attributes: map[string]schema.Attribute{
				"id":   schema.StringAttribute{MarkdownDescription: "The capture.", Optional: true, Validators: checks(checkNotBlank)},
				"name": schema.StringAttribute{MarkdownDescription: "The checkpoint's name, used where `id` is not given.", Optional: true, Validators: checks(checkNotBlank)},
			},
		},
		"fork_of": sourceAttribute(describe("A running sandbox to copy: the resource itself, or `{ id = \"...\" }`. Files carry over; variables, network and lifetime do not.",
			"none", client.FeatureFork, "A change of its `spec_hash` replaces the resource, and its expiry does not.")),
		"isolation_class": schema.StringAttribute{
			MarkdownDescription: describe("The weakest boundary accepted: `container` or `microvm`.", "what the platform gives", everywhere, replaces),
			Optional:            true, Computed: true,
			Validators: []validator.String{stringvalidator.OneOf(string(client.Container), string(client.MicroVM))},
		},
		"cpu": schema.Float64Attribute{
			MarkdownDescription: describe("The most processor cores that it may use, such as `0.5`.", "the platform's", client.FeatureCPU, replaces),
			Optional:            true, Validators: []validator.Float64{float64validator.Between(0.001, 4096)},
		},
		"memory": schema.StringAttribute{
			MarkdownDescription: describe("The most memory that it may use, such as `512Mi`, `4Gi` or `4GB`.", "the platform's", client.FeatureMemory, replaces),
			Optional:            true, Validators: parses(quantity.ParseSize),
		},
	}
}

func lifetimeAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"ttl": schema.StringAttribute{
			MarkdownDescription: describe("How long it lives, from creation: `90s`, `30m`, `1h30m` or `none`.",
				"`1h`, except on a platform that has only an idle timer", everywhere, "Changes in place where the platform can, and otherwise replaces the resource."),
			Optional: true, Computed: true, Validators: parses(quantity.ParseTTL),
		},
		"on_expiry": schema.StringAttribute{
			MarkdownDescription: describe("What happens at the end of `ttl`: `delete`, `stop` or `restart`. The next apply resumes a stopped sandbox and its services, "+
				"with its files and a fresh `ttl`.", "`delete`, which every platform has", client.FeatureStop, replaces),
			Optional: true, Computed: true,
			Validators: []validator.String{stringvalidator.OneOf(string(client.ExpiryDelete), string(client.ExpiryStop), string(client.ExpiryRestart))},
		},
		"idle_timeout": schema.StringAttribute{
			MarkdownDescription: describe("Deletes it this long after the last command. Services, detached commands and traffic do not count.", "none", client.FeatureIdleTimeout, replaces),
			Optional:            true, Validators: parses(quantity.ParseDuration),
		},
		"created_at":      computedText("When it was created, in RFC 3339."),
		"expires_at":      computedText("When `ttl` ends, in RFC 3339. Null if it has no deadline."),
		"ttl_enforcement": computedText("What ends it if nobody destroys it: `deadline`, `idle` (only a time without commands) or `none`."),
	}
}

func contentAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"variables": schema.MapAttribute{
			MarkdownDescription: describe("Environment variables for every command, as literal text. State holds them.", "none", client.FeatureVariables, replaces),
			ElementType:         types.StringType, Optional: true, Validators: variablesOf(checkText),
		},
		"variable_references": schema.MapAttribute{
			MarkdownDescription: describe("Variables whose values come from `Service.VAR`, `shared.VAR`, or text that holds `$${{Service.VAR}}`. "+
				"The platform resolves them, or else the provider's `reference_values`.", "none", client.FeatureReferences, replaces),
			ElementType: types.StringType, Optional: true, Validators: variablesOf(reference.Check),
		},
		"variables_wo": schema.MapAttribute{
			MarkdownDescription: describe("Secret variables, which no state, plan or capture holds.", "none", client.FeatureSecrets,
				"A change of names replaces the resource; for a change of values, raise `variables_wo_version`."),
			ElementType: types.StringType, Optional: true, WriteOnly: true, Sensitive: true, Validators: variablesOf(checkText),
		},
		"service_secrets_wo": schema.MapAttribute{
			MarkdownDescription: describe("Tokens that the platform holds for the services that the kits declare, such as `github`. No state or plan holds them.", "none",
				client.FeatureServiceSecrets, "A change of names replaces the resource; for a change of values, raise `variables_wo_version`."),
			ElementType: types.StringType, Optional: true, WriteOnly: true, Sensitive: true,
			Validators: []validator.Map{mapvalidator.KeysAre(dnsLabel("a service")), eachValue(checkNotBlank)},
		},
		"env_groups": schema.ListAttribute{
			MarkdownDescription: describe("Groups of variables on the platform, read at creation. A later group wins, and `variables` wins over all.", "none", client.FeatureEnvGroups, replaces),
			ElementType:         types.StringType, Optional: true, Validators: eachElement(checkNotBlank),
		},
		"variables_wo_version": schema.Int64Attribute{
			MarkdownDescription: describe("Stands for the values of the write-only arguments.", "none", client.FeatureSecrets, replaces),
			Optional:            true,
		},
		"secret_names": schema.ListAttribute{
			MarkdownDescription: "The sorted names in `variables_wo` and `variable_references`, and then `service:NAME` for each in `service_secrets_wo`.",
			ElementType:         types.StringType, Computed: true,
		},
		"workdir": schema.StringAttribute{
			MarkdownDescription: describe("The directory in which commands run, made if it is missing.", "the template's, else the base's", client.FeatureWorkdir, replaces),
			Optional:            true, Validators: checks(files.CheckPath),
		},
		"setup": schema.ListAttribute{
			MarkdownDescription: describe("Shell commands to run in order, after the files are written. The first failure taints the sandbox.", "none", client.FeatureSetup, replaces),
			ElementType:         types.StringType, Optional: true, Validators: eachElement(checkNotBlank),
		},
	}
}

func networkAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"private_network": schema.BoolAttribute{
			MarkdownDescription: describe("Joins the scope's private network.", "`false`, which is outbound traffic only", client.FeaturePrivateNetwork, replaces),
			Optional:            true, Computed: true,
		},
		"allowed_egress": schema.ListAttribute{
			MarkdownDescription: describe("The only hosts, `*.domains`, addresses and CIDRs that it may reach; `[]` is nothing.", "the public internet", client.FeatureAllowedEgress, replaces),
			ElementType:         types.StringType, Optional: true, Validators: eachElement(egress.Check),
		},
		"urls":            schema.MapAttribute{MarkdownDescription: "The URL of each `public_port`, by its number.", ElementType: types.StringType, Computed: true},
		"private_address": computedText("Its address on the private network, on a platform that gives one."),
		"connect_command": computedText("What a person types to get a shell in it, on a platform that has a way."),
	}
}

func argvAttribute(description string) schema.ListAttribute {
	return schema.ListAttribute{
		MarkdownDescription: description, ElementType: types.StringType, Optional: true,
		Validators: append(eachElement(checkText), listvalidator.SizeAtLeast(1)),
	}
}

func serviceBlock() schema.ListNestedBlock {
	return schema.ListNestedBlock{
		MarkdownDescription: describe("A process that keeps running, started in order after `setup`. One that ends before it is ready fails create.", "none", client.FeatureService, replaces),
		NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"name": schema.StringAttribute{
				MarkdownDescription: "Its name, unique in the sandbox.", Required: true,
				Validators: checks(matching(`^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$`, "a service name", "up to 32 letters, digits, hyphens and underscores")),
			},
			"command": schema.StringAttribute{MarkdownDescription: "A shell command that stays in the foreground. Set this or `argv`.", Optional: true, Validators: checks(checkNotBlank)},
			"argv":    argvAttribute("A program and its arguments, run with no shell."),
			"ready_command": schema.StringAttribute{
				MarkdownDescription: "A shell command that is tried until it exits 0, or has not been found for ten seconds. Default: the service is ready once it has run for a quarter of a second.",
				Optional:            true, Validators: checks(checkNotBlank),
			},
		}},
	}
}

func kitBlock() schema.ListNestedBlock {
	return schema.ListNestedBlock{
		MarkdownDescription: describe("A kit to assemble the sandbox from. One must be a workload.", "the platform's shell kit", client.FeatureKit, replaces),
		NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"ref": schema.StringAttribute{MarkdownDescription: "Its OCI reference, with or without `oci://`.", Required: true, Validators: checks(checkKit)},
			"args": schema.MapAttribute{
				MarkdownDescription: "The arguments that it declares. Anyone who can read the sandbox sees them. Default: the kit's own.",
				ElementType:         types.StringType, Optional: true, Validators: []validator.Map{eachValue(checkText)},
			},
		}},
	}
}

var portRange = []validator.Int64{int64validator.Between(1, 65535)}

func portBlock() schema.ListNestedBlock {
	return schema.ListNestedBlock{
		MarkdownDescription: describe("A port to publish, listed in `urls`. Its server should listen on `0.0.0.0`.", "none", client.FeaturePublicPort, replaces),
		NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"number": schema.Int64Attribute{MarkdownDescription: "The port in the sandbox.", Required: true, Validators: portRange},
			"subdomain": schema.StringAttribute{
				MarkdownDescription: "The start of the URL's host name, on a platform that lets it be chosen. Default: the platform's choice.", Optional: true,
				Validators: checks(dnsLabel("a subdomain")),
			},
			"host_port": schema.Int64Attribute{
				MarkdownDescription: "The port on the host's loopback, on a platform that publishes there. Default: a free one.", Optional: true, Validators: portRange,
			},
		}},
	}
}
