package provider

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/quantity"
	"terraform-provider-sandbox/internal/support/files"
)

type execArgumentList = arguments[execModel, client.Command]

type downloadModel struct {
	Path        types.String `tfsdk:"path"`
	Destination types.String `tfsdk:"destination"`
}

// execArguments are those of the resource.
var execArguments = sync.OnceValue(func() execArgumentList {
	return append(commandArguments(), runningAgain(execArgumentList{
		{
			name: "triggers", about: "Any values that the command depends on.", byDefault: "none",
			attribute: optionalMap(nil),
			same: func(ctx context.Context, plan, state execModel) bool {
				return sameTexts(ctx, plan.Triggers, state.Triggers)
			},
		},
		{
			name: "capture_output", about: "Keeps `stdout` and `stderr` in state, with every secret of the sandbox masked.", byDefault: "`false`",
			attribute: schema.BoolAttribute{Optional: true},
			same: func(_ context.Context, plan, state execModel) bool {
				return !plan.CaptureOutput.IsUnknown() && plan.CaptureOutput.ValueBool() == state.CaptureOutput.ValueBool()
			},
		},
	})...)
})

// runningAgain gives arguments the feature and the effect that nearly all of a command's have.
func runningAgain(all execArgumentList) execArgumentList {
	for index := range all {
		all[index].features, all[index].onChange = append(all[index].features, driver.FeatureExec), cmp.Or(all[index].onChange, runsAgain)
	}
	return all
}

// commandArguments are those that the action has too.
func commandArguments() execArgumentList {
	toArgv := func(_ context.Context, m execModel, c *client.Command) { c.Argv = argvOf(m.Command, m.Argv) }
	return runningAgain(execArgumentList{
		{name: "sandbox_id", about: "The sandbox to run in.",
			attribute: schema.StringAttribute{Required: true, Validators: checks(checkNotBlank)}},
		{
			name:      "command",
			about:     "A script for `/bin/sh`, or for the interpreter that its `#!` line names. Set one of `command`, `argv` and `session`.",
			attribute: optionalText(checks(checkNotBlank)), toSpec: toArgv,
		},
		{name: "argv", about: "A program and its arguments, run with no shell.", attribute: argvAttribute(), toSpec: toArgv},
		{
			name: "session", about: "The session of an earlier command, to follow to its end in place of running one.", byDefault: "a new one",
			attribute: schema.StringAttribute{Optional: true, Computed: true, Validators: checks(checkNotBlank)},
			toSpec:    func(_ context.Context, m execModel, c *client.Command) { c.Session = m.Session.ValueString() },
		},
		{
			name: "workdir", about: "The directory to run in, which must exist.", byDefault: "the sandbox's",
			attribute: optionalText(checks(files.CheckPath)),
			toSpec:    func(_ context.Context, m execModel, c *client.Command) { c.Workdir = cleanPath(m.Workdir) },
		},
		{
			name: "user", about: "A name, `uid` or `uid:gid` to run as, which also owns the files that are sent.", byDefault: "the sandbox's",
			attribute: userAttribute(),
			toSpec:    func(_ context.Context, m execModel, c *client.Command) { c.User = m.User.ValueString() },
		},
		{
			name: "variables", about: "Environment variables to add to the sandbox's, as literal text.", byDefault: "none",
			attribute: optionalMap(variablesOf(checkText)),
			toSpec:    func(_ context.Context, m execModel, c *client.Command) { c.Variables.Plain = stringMap(m.Variables) },
		},
		{
			name: "variables_wo", byDefault: "none",
			about:     "Secret variables, which no state or plan holds. They are masked in this command's output and in every later one's.",
			attribute: secretMap(variablesOf(checkText)),
			features:  needs(driver.FeatureExecSecrets),
			toSpec:    func(_ context.Context, m execModel, c *client.Command) { c.Variables.Secret = stringMap(m.Secrets) },
			onChange:  writeOnly,
		},
		{
			name: "stdin", about: "The command's input.", byDefault: "empty",
			attribute: optionalText(nil),
			toSpec:    func(_ context.Context, m execModel, c *client.Command) { c.Stdin = m.Stdin.ValueString() },
		},
		{
			name: "timeout", about: "Stops the command and all that it started, and fails, after this long.", byDefault: "none",
			attribute: optionalText(parses(quantity.ParseDuration)),
			toSpec: func(_ context.Context, m execModel, c *client.Command) {
				c.Timeout = parsed(m.Timeout, quantity.ParseDuration)
			},
		},
		{
			name: "allowed_exit_codes", about: "The exit codes that count as success.", byDefault: "`[0]`",
			attribute: schema.ListAttribute{ElementType: types.Int64Type, Optional: true, Validators: []validator.List{
				listvalidator.SizeAtLeast(1), listvalidator.NoNullValues(), listvalidator.ValueInt64sAre(int64validator.Between(0, 255)),
			}},
			toSpec: func(_ context.Context, m execModel, c *client.Command) {
				c.AllowedExitCodes = exitCodes(m.AllowedExitCodes)
			},
		},
		{
			name: "detach", about: "Starts the command, gives its `session` and returns.", byDefault: "`false`",
			attribute: schema.BoolAttribute{Optional: true},
			toSpec:    func(_ context.Context, m execModel, c *client.Command) { c.Detach = m.Detach.ValueBool() },
		},
		{
			name: "file", about: "A file or directory to send first. Files that the source no longer has are not removed.", byDefault: "none",
			block:  fileBlock(),
			toSpec: func(ctx context.Context, m execModel, c *client.Command) { c.Files = fileEntries(ctx, m.Files) },
			same:   func(ctx context.Context, plan, state execModel) bool { return sameFiles(ctx, plan.Files, state.Files) },
		},
		{
			name: "download", about: "A file or directory to fetch afterwards, even if the command failed.", byDefault: "none",
			block: blockOf(map[string]schema.Attribute{
				"path": schema.StringAttribute{
					MarkdownDescription: "The absolute path in the sandbox.", Required: true, Validators: checks(checkDownloadPath),
				},
				"destination": described(schema.StringAttribute{Required: true, Validators: checks(checkNotBlank)},
					"The file or directory to write on the machine that runs Terraform. Nothing is written outside it, "+
						"links that lead outside it are left out, and an overwritten file gets no new readers."),
			}),
			toSpec: func(ctx context.Context, m execModel, c *client.Command) {
				for _, download := range blocks[downloadModel](ctx, m.Downloads) {
					c.Downloads = append(c.Downloads, client.Download{Path: download.Path.ValueString(), Destination: download.Destination.ValueString()})
				}
			},
		},
	})
}

func exitCodes(list types.List) (codes []int) {
	if list.IsNull() {
		return []int{0}
	}
	for _, element := range list.Elements() {
		code, _ := element.(types.Int64)
		codes = append(codes, int(code.ValueInt64()))
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}
