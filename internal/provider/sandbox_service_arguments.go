package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

type serviceModel struct {
	Name         types.String `tfsdk:"name"`
	Command      types.String `tfsdk:"command"`
	Argv         types.List   `tfsdk:"argv"`
	Args         types.List   `tfsdk:"args"`
	User         types.String `tfsdk:"user"`
	ReadyCommand types.String `tfsdk:"ready_command"`
	ReadyPort    types.Int64  `tfsdk:"ready_port"`
	Restart      types.String `tfsdk:"restart"`
}

const restartNever = "never"

func (m sandboxModel) services(ctx context.Context) (services []driver.Service) {
	for index, block := range blocks[serviceModel](ctx, m.Services) {
		if m.Services.Elements()[index].IsUnknown() {
			continue // It would pass for a service with no command.
		}
		service := driver.Service{
			Name: block.Name.ValueString(), Argv: argvOf(block.Command, block.Argv), Args: stringList(block.Args), User: block.User.ValueString(),
			ReadyCommand: process.NormalizeScript(block.ReadyCommand.ValueString()), ReadyPort: int(block.ReadyPort.ValueInt64()),
		}
		if block.Restart.ValueString() != restartNever {
			service.Restart = driver.RestartPolicy(block.Restart.ValueString())
		}
		services = append(services, service)
	}
	return services
}

func serviceBlock() *schema.ListNestedBlock {
	policies := stringvalidator.OneOf(restartNever, string(driver.RestartOnFailure), string(driver.RestartAlways))
	return blockOf(map[string]schema.Attribute{
		"name": schema.StringAttribute{
			MarkdownDescription: "Its name, unique in the sandbox.", Required: true,
			Validators: checks(matching(`^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$`, "a service name", "up to 32 letters, digits, hyphens and underscores")),
		},
		"command": described(optionalText(checks(checkNotBlank)),
			"A script that stays in the foreground. With neither this nor `argv`, the service is the image's `ENTRYPOINT` and `CMD`, with its "+
				"`USER`, `WORKDIR`, `STOPSIGNAL` and `HEALTHCHECK`, on "+
				platformsThat(func(platform driver.Capabilities) bool { return platform.Supports(driver.FeatureImageCommand) })+"."),
		"argv": described(argvAttribute(), "A program and its arguments, run with no shell."),
		"args": described(optionalList(eachElement(checkText)),
			"What takes the place of the image's `CMD`. "+supportedOn(driver.FeatureImageCommand)),
		"user": described(userAttribute(), "Who runs it and its ready check. Default: the sandbox's `user`. "+supportedOn(driver.FeatureUser)),
		"ready_command": described(optionalText(checks(checkNotBlank)),
			"A script that is tried until it exits 0, or has not been found for ten seconds. With no ready check, a service is ready once "+
				"it has run for a quarter of a second, and the next does not wait for that."),
		"ready_port": described(schema.Int64Attribute{Optional: true, Validators: portRange},
			"It is ready once this port accepts a connection. That needs no program in the image. "+supportedOn(driver.FeatureReadyPort)),
		"restart": described(optionalText([]validator.String{policies}),
			"When it starts again by itself, with no Terraform running: `never`, `on_failure` or `always`. The delay doubles from 0.1 to 30 "+
				"seconds, and starts over after a run of ten. Default: `never`. "+supportedOn(driver.FeatureRestartPolicy)),
	})
}

type redeployModel struct {
	Steps types.List `tfsdk:"steps"`
}

func serviceArguments() sandboxArgumentList {
	return sandboxArgumentList{
		whereItCan(client.PartServices, sandboxArgument{
			name: "service", byDefault: "none",
			about: "A process that keeps running, started in order after `setup`, and stopped in reverse. " +
				"One that ends before it is ready fails the apply.",
			block:    serviceBlock(),
			features: needs(driver.FeatureService),
			toSpec:   func(ctx context.Context, m sandboxModel, s *driver.Spec) { s.Services = m.services(ctx) },
			inPlaceIf: func(ctx context.Context, plan, state sandboxModel, capabilities driver.Capabilities) bool {
				return capabilities.ChangesInPlace(driver.FeatureImageCommand) ||
					!slices.ContainsFunc(append(plan.services(ctx), state.services(ctx)...), driver.Service.RunsImageCommand)
			},
		}),
		{
			name: "redeploy", byDefault: "none, so those changes replace it",
			about: "Lets files and variables change in place. A redeploy sends the files that changed, removes those that left the source, " +
				"sets the variables, runs `steps` and restarts the services. If that fails, the old files, variables and services come back.",
			block: blockOf(map[string]schema.Attribute{
				"steps": described(optionalList(eachElement(checkNotBlank)),
					"Scripts to run at each redeploy, as `setup` is at create, while the old services still run. What they write is not undone."),
			}),
			features: needs(driver.FeatureRedeploy),
			toSpec: func(ctx context.Context, m sandboxModel, s *driver.Spec) {
				for _, block := range blocks[redeployModel](ctx, m.Redeploy) {
					s.Redeploy = &driver.Redeploy{Steps: scripts(block.Steps)}
				}
			},
			onChange:   stateOnly,
			changeNote: "A change of this block alone runs nothing.",
		},
	}
}
