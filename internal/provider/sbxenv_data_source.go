package provider

import (
	"context"
	"os"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/sbxenv"
)

type sbxenvDataSource struct{}

type sbxenvModel struct {
	Paths        types.List `tfsdk:"paths"`
	Args         types.Map  `tfsdk:"args"`
	ArgsFiles    types.List `tfsdk:"args_files"`
	KitArgs      types.Map  `tfsdk:"kit_args"`
	KitArgsFiles types.List `tfsdk:"kit_args_files"`
	Ignore       types.List `tfsdk:"ignore"`

	Name        types.String `tfsdk:"name"`
	Kits        []kitModel   `tfsdk:"kits"`
	Variables   types.Map    `tfsdk:"variables"`
	CPU         types.Int64  `tfsdk:"cpu"`
	Memory      types.String `tfsdk:"memory"`
	Ports       []sbxenvPort `tfsdk:"ports"`
	Workspace   types.String `tfsdk:"workspace"`
	SecretNames types.List   `tfsdk:"secret_names"`
}

type sbxenvPort struct {
	Number   types.Int64 `tfsdk:"number"`
	HostPort types.Int64 `tfsdk:"host_port"`
}

func (sbxenvDataSource) Metadata(_ context.Context, request datasource.MetadataRequest, response *datasource.MetadataResponse) {
	response.TypeName = request.ProviderTypeName + "_sbxenv"
}

func (sbxenvDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, response *datasource.SchemaResponse) {
	texts := func(description string) schema.Attribute {
		return schema.ListAttribute{
			MarkdownDescription: description, ElementType: types.StringType, Optional: true, Validators: eachElement(checkNotBlank),
		}
	}
	values := func(description string) schema.Attribute {
		return schema.MapAttribute{MarkdownDescription: description, ElementType: types.StringType, Optional: true}
	}
	response.Schema = schema.Schema{
		MarkdownDescription: "Reads Docker's `sbxenv.yaml` into a sandbox's arguments. It runs nothing and needs no credentials. " +
			"A key that a sandbox cannot carry, " +
			"such as `lifecycle` or a kit in a directory, is an error unless it is in `ignore`. Each file may be up to 1 MiB. " + supportedOn(),
		Attributes: map[string]schema.Attribute{
			"paths": texts("Files, or directories that hold `sbxenv.yaml`, merged in order: maps by key, and lists end to end. " +
				"Default: `~/.sbxenv.yaml` if it exists, and then the working directory's, so a plan can differ between machines."),
			"args": values("Values for the arguments that the files declare. State holds them. Default: those of `args_files`, " +
				"else the files' own."),
			"args_files": texts("Files of literal `NAME=VALUE` lines for `args`; a later one wins. Default: none."),
			"kit_args": values("Arguments for kits: `NAME` goes to every kit, and `HANDLE.NAME` to one. " +
				"A handle is the last part of a kit's repository. Default: those of `kit_args_files`."),
			"kit_args_files": texts("Files of literal `NAME=VALUE` lines for `kit_args`; a later one wins. Default: none."),
			"ignore":         texts("Keys to leave out, such as `lifecycle`, `sandboxOptions.gpu`, or `kits.HANDLE` for one kit. Default: none."),

			"name": foundText("`name`, else the agent and the workspace's directory."),
			"kits": schema.ListNestedAttribute{
				MarkdownDescription: "For `kit` blocks, with the agent's own.", Computed: true,
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"ref": foundText("Its OCI reference."), "args": foundTexts("Its arguments."),
				}},
			},
			"variables": foundTexts("`env`."),
			"cpu":       schema.Int64Attribute{MarkdownDescription: "`sandboxOptions.cpus`, or null.", Computed: true},
			"memory":    foundText("`sandboxOptions.memory`, or null."),
			"ports": schema.ListNestedAttribute{
				MarkdownDescription: "For `public_port` blocks. The file means the host's loopback, and a cloud platform's URL is public, " +
					"so nothing publishes them unless you do.", Computed: true,
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"number":    schema.Int64Attribute{MarkdownDescription: "The port in the sandbox.", Computed: true},
					"host_port": schema.Int64Attribute{MarkdownDescription: "The port on the host, or null for any.", Computed: true},
				}},
			},
			"workspace": foundText("The directory for a `file` block's `source`, or null."),
			"secret_names": schema.ListAttribute{
				MarkdownDescription: "The services in `secrets`. Their values are never read: give them in `service_secrets_wo`.",
				ElementType:         types.StringType, Computed: true,
			},
		},
	}
}

func (sbxenvDataSource) Read(ctx context.Context, request datasource.ReadRequest, response *datasource.ReadResponse) {
	model, ok := read[sbxenvModel](ctx, request.Config, &response.Diagnostics)
	if !ok {
		return
	}
	if !model.Paths.IsNull() && len(model.Paths.Elements()) == 0 {
		response.Diagnostics.AddAttributeError(path.Root("paths"), "Invalid paths",
			"This is empty: give a path, or leave it out to read the home layer and the working directory.")
		return
	}
	home, _ := os.UserHomeDir()
	environment, err := sbxenv.Load(sbxenv.Options{
		Paths: stringList(model.Paths), Home: home, Ignore: stringList(model.Ignore),
		Args:    sbxenv.Values{Files: stringList(model.ArgsFiles), Given: stringMap(model.Args)},
		KitArgs: sbxenv.Values{Files: stringList(model.KitArgsFiles), Given: stringMap(model.KitArgs)},
	})
	if failed(&response.Diagnostics, "Cannot use the environment file", driver.WithAttribute("paths", err)) {
		return
	}
	model.Name, model.Workspace = types.StringValue(environment.Name), textOrNull(environment.Workspace)
	model.Variables, model.SecretNames = mapValue(environment.Variables), listValue(environment.SecretNames)
	model.CPU, model.Memory = numberOrNull(environment.CPUs), sizeOrNull(environment.Memory)
	model.Kits, model.Ports = []kitModel{}, []sbxenvPort{}
	for _, kit := range environment.Kits {
		model.Kits = append(model.Kits, kitModel{types.StringValue(kit.Ref), mapValue(kit.Args)})
	}
	for _, port := range environment.Ports {
		model.Ports = append(model.Ports, sbxenvPort{numberOrNull(port.Sandbox), numberOrNull(port.Host)})
	}
	response.Diagnostics.Append(response.State.Set(ctx, model)...)
}
