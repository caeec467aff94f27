package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/files"
	"terraform-provider-sandbox/internal/spec/quantity"
)

// execArguments is what the sandbox_exec action and resource share.
type execArguments struct {
	SandboxID        types.String `tfsdk:"sandbox_id"`
	Command          types.String `tfsdk:"command"`
	Argv             types.List   `tfsdk:"argv"`
	Session          types.String `tfsdk:"session"`
	Workdir          types.String `tfsdk:"workdir"`
	Variables        types.Map    `tfsdk:"variables"`
	Secrets          types.Map    `tfsdk:"variables_wo"`
	Stdin            types.String `tfsdk:"stdin"`
	Timeout          types.String `tfsdk:"timeout"`
	AllowedExitCodes types.List   `tfsdk:"allowed_exit_codes"`
	Detach           types.Bool   `tfsdk:"detach"`
	Files            types.List   `tfsdk:"file"`
	Downloads        types.List   `tfsdk:"download"`
}

type downloadModel struct {
	Path        types.String `tfsdk:"path"`
	Destination types.String `tfsdk:"destination"`
}

func execSchema(onChange string) schema.Schema {
	about := func(meaning, byDefault string) string {
		return describe(meaning, byDefault, client.FeatureExec, onChange)
	}
	return schema.Schema{
		Attributes: map[string]schema.Attribute{
			"sandbox_id": schema.StringAttribute{MarkdownDescription: about("The sandbox to run in.", ""), Required: true, Validators: checks(checkNotBlank)},
			"command": schema.StringAttribute{
				MarkdownDescription: about("A command for `/bin/sh`. Set one of `command`, `argv` and `session`.", ""),
				Optional:            true, Validators: checks(checkNotBlank),
			},
			"argv": argvAttribute(about("A program and its arguments, run with no shell.", "")),
			"session": schema.StringAttribute{
				MarkdownDescription: about("The session of an earlier command, to follow to its end in place of running one.", "a new one"),
				Optional:            true, Computed: true, Validators: checks(checkNotBlank),
			},
			"workdir": schema.StringAttribute{MarkdownDescription: about("The directory to run in, which must exist.", "the sandbox's"), Optional: true, Validators: checks(files.CheckPath)},
			"variables": schema.MapAttribute{
				MarkdownDescription: about("Environment variables to add to the sandbox's, as literal text.", "none"),
				ElementType:         types.StringType, Optional: true, Validators: variablesOf(checkText),
			},
			"variables_wo": schema.MapAttribute{
				MarkdownDescription: describe("Secret variables, which no state or plan holds, and which are masked in the output.", "none", client.FeatureExecSecrets, "A change alone runs nothing."),
				ElementType:         types.StringType, Optional: true, WriteOnly: true, Sensitive: true, Validators: variablesOf(checkText),
			},
			"stdin":   schema.StringAttribute{MarkdownDescription: about("The command's input.", "empty"), Optional: true},
			"timeout": schema.StringAttribute{MarkdownDescription: about("Stops the command's whole process group, and fails, after this long.", "none"), Optional: true, Validators: parses(quantity.ParseDuration)},
			"allowed_exit_codes": schema.ListAttribute{
				MarkdownDescription: about("The exit codes that count as success.", "`[0]`"),
				ElementType:         types.Int64Type, Optional: true,
				Validators: []validator.List{listvalidator.SizeAtLeast(1), listvalidator.NoNullValues(), listvalidator.ValueInt64sAre(int64validator.Between(0, 255))},
			},
			"detach": schema.BoolAttribute{MarkdownDescription: about("Starts the command, gives its `session` and returns.", "`false`"), Optional: true},
		},
		Blocks: map[string]schema.Block{
			"file": fileBlock(about("A file or directory to send first. Files that the source no longer has are not removed.", "none")),
			"download": schema.ListNestedBlock{
				MarkdownDescription: about("A file or directory to fetch afterwards, even if the command failed.", "none"),
				NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
					"path": schema.StringAttribute{MarkdownDescription: "The absolute path in the sandbox.", Required: true, Validators: checks(checkDownloadPath)},
					"destination": schema.StringAttribute{
						MarkdownDescription: "The file or directory to write on the machine that runs Terraform. Nothing is written outside it, and links that lead outside it are left out.",
						Required:            true, Validators: checks(checkNotBlank),
					},
				}},
			},
		},
	}
}

func checkDownloadPath(text string) error {
	if strings.Trim(text, "/.") == "" && strings.HasPrefix(text, "/") {
		return errors.New("the whole file system cannot be downloaded: name a file or directory, or keep it with a sandbox_checkpoint")
	}
	return files.CheckPath(text)
}

func (a execArguments) validate(ctx context.Context, diagnostics *diag.Diagnostics, alsoNeedsWaiting ...choice) {
	root := path.Empty()
	exactlyOne(diagnostics, root, choice{"command", a.Command}, choice{"argv", a.Argv}, choice{"session", a.Session})
	for _, onlyAtStart := range []choice{{"workdir", a.Workdir}, {"variables", a.Variables}, {"variables_wo", a.Secrets}, {"stdin", a.Stdin}, {"detach", ifTrue(a.Detach)}} {
		atMostOne(diagnostics, root, choice{"session", a.Session}, onlyAtStart)
	}
	downloads := choice{"download", ifTrue(types.BoolValue(len(a.Downloads.Elements()) > 0))}
	for _, needsWaiting := range append(alsoNeedsWaiting, downloads, choice{"timeout", a.Timeout}, choice{"allowed_exit_codes", a.AllowedExitCodes}) {
		atMostOne(diagnostics, root, choice{"detach", ifTrue(a.Detach)}, needsWaiting)
	}
	distinctVariables(diagnostics, variableMap{"variables", a.Variables}, variableMap{"variables_wo", a.Secrets})
	validateFiles(ctx, a.Files, diagnostics)
}

// ifTrue takes false for unset.
func ifTrue(value types.Bool) types.Bool {
	if value.ValueBool() {
		return value
	}
	return types.BoolNull()
}

func (a execArguments) command(ctx context.Context) client.Command {
	command := client.Command{
		Argv: argvOf(a.Command, a.Argv), Session: a.Session.ValueString(), Workdir: a.Workdir.ValueString(),
		Variables: client.Variables{Plain: stringMap(a.Variables), Secret: stringMap(a.Secrets)},
		Stdin:     a.Stdin.ValueString(), Timeout: parsed(a.Timeout, quantity.ParseDuration),
		Detach: a.Detach.ValueBool(), Files: fileEntries(ctx, a.Files),
	}
	for _, element := range a.AllowedExitCodes.Elements() {
		code, _ := element.(types.Int64)
		command.AllowedExitCodes = append(command.AllowedExitCodes, int(code.ValueInt64()))
	}
	for _, download := range blocks[downloadModel](ctx, a.Downloads) {
		command.Downloads = append(command.Downloads, client.Download{Path: download.Path.ValueString(), Destination: download.Destination.ValueString()})
	}
	return command
}

func (c connection) checkCommand(ctx context.Context, arguments execArguments, diagnostics *diag.Diagnostics) {
	if c.client != nil {
		refuse(diagnostics, c.client.CheckCommand(arguments.command(ctx))...)
	}
}

// exec runs a command, and reports each kind of failure under its own summary.
func (c connection) exec(ctx context.Context, arguments execArguments, stdout, stderr io.Writer, diagnostics *diag.Diagnostics) (client.Result, location) {
	command, id := arguments.command(ctx), arguments.SandboxID.ValueString()
	command.Stdout, command.Stderr = stdout, stderr
	where, err := c.locate(ctx)
	if failed(diagnostics, "Cannot run the command", errors.Join(err, checkSources(command.Files))) {
		return client.Result{}, where
	}
	result, err := c.client.Exec(ctx, id, command)
	if len(result.SkippedLinks) > 0 {
		diagnostics.AddAttributeWarning(path.Root("download"), "Links left out of the download",
			fmt.Sprintf("%d lead outside the destination, such as %q. To get what a link points at, download it by its own path.", len(result.SkippedLinks), result.SkippedLinks[0]))
	}
	_, exited := errors.AsType[*client.ExitError](err)
	_, timedOut := errors.AsType[*client.TimeoutError](err)
	tied, _ := errors.AsType[*client.AttributeError](err)
	switch {
	case exited:
		failed(diagnostics, "The command failed", client.Blame(arguments.commandAttribute(), fmt.Errorf("in sandbox %s, it %w", id, err)))
	case timedOut:
		failed(diagnostics, "The command timed out", client.Blame("timeout", fmt.Errorf("in sandbox %s, it %w", id, err)))
	case errors.Is(err, client.ErrNotRunning):
		failed(diagnostics, "The sandbox is not running", &client.AttributeError{
			Attribute: "sandbox_id", Err: fmt.Errorf("%w. If %s is a sandbox's id, and not its name, apply again to bring it back, or give it a longer ttl", err, id),
		})
	case errors.Is(err, client.ErrOutcomeUnknown):
		failed(diagnostics, "The command's outcome is unknown", fmt.Errorf("%w. It was not run a second time. If sandbox %s is still there, session = %q follows it", err, id, result.Session))
	case errors.Is(err, context.Canceled):
		diagnostics.AddError("The command was interrupted", fmt.Sprintf("In sandbox %s, it was stopped with its process group, if it had begun. The next apply runs it again.", id))
	case tied != nil && strings.HasPrefix(tied.Attribute, "download"):
		failed(diagnostics, "The command succeeded, and its download failed", err)
	default:
		failed(diagnostics, "Cannot run the command", err)
	}
	return result, where
}

func (a execArguments) commandAttribute() string {
	switch {
	case !a.Command.IsNull():
		return "command"
	case !a.Argv.IsNull():
		return "argv"
	}
	return "session"
}
