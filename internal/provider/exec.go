package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/files"
)

// commandModel is what the sandbox_exec action and resource share.
type commandModel struct {
	SandboxID        types.String `tfsdk:"sandbox_id"`
	Command          types.String `tfsdk:"command"`
	Argv             types.List   `tfsdk:"argv"`
	Session          types.String `tfsdk:"session"`
	Workdir          types.String `tfsdk:"workdir"`
	User             types.String `tfsdk:"user"`
	Variables        types.Map    `tfsdk:"variables"`
	Secrets          types.Map    `tfsdk:"variables_wo"`
	Stdin            types.String `tfsdk:"stdin"`
	Timeout          types.String `tfsdk:"timeout"`
	AllowedExitCodes types.List   `tfsdk:"allowed_exit_codes"`
	Detach           types.Bool   `tfsdk:"detach"`
	Files            types.List   `tfsdk:"file"`
	Downloads        types.List   `tfsdk:"download"`
}

func checkDownloadPath(text string) error {
	if strings.Trim(text, "/.") == "" && strings.HasPrefix(text, "/") {
		return errors.New("the whole file system cannot be downloaded: name a file or directory, or keep it with a sandbox_checkpoint")
	}
	return files.CheckPath(text)
}

func (a commandModel) validate(ctx context.Context, diagnostics *diag.Diagnostics, alsoNeedsWaiting ...choice) {
	root := path.Empty()
	exactlyOne(diagnostics, root, choice{"command", a.Command}, choice{"argv", a.Argv}, choice{"session", a.Session})
	for _, onlyAtStart := range []choice{{"workdir", a.Workdir}, {"user", a.User}, {"variables", a.Variables},
		{"variables_wo", a.Secrets}, {"stdin", a.Stdin}, {"detach", ifTrue(a.Detach)}} {
		atMostOne(diagnostics, root, choice{"session", a.Session}, onlyAtStart)
	}
	downloads := choice{"download", ifTrue(types.BoolValue(len(a.Downloads.Elements()) > 0))}
	for _, needsWaiting := range append(alsoNeedsWaiting, downloads, choice{"timeout", a.Timeout},
		choice{"allowed_exit_codes", a.AllowedExitCodes}) {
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

func (a commandModel) command(ctx context.Context) client.Command {
	return execArguments().spec(ctx, execModel{commandModel: a})
}

func (c connection) checkCommand(ctx context.Context, arguments commandModel, diagnostics *diag.Diagnostics) {
	if c.client != nil {
		refuse(diagnostics, c.client.CheckCommand(arguments.command(ctx))...)
	}
}

// exec runs a command, and reports each kind of failure under its own summary.
func (c connection) exec(
	ctx context.Context, arguments commandModel, stdout, stderr io.Writer, diagnostics *diag.Diagnostics,
) (client.Result, location) {
	command, id := arguments.command(ctx), arguments.SandboxID.ValueString()
	command.Stdout, command.Stderr = stdout, stderr
	where, err := c.locate(ctx)
	if failed(diagnostics, "Cannot run the command", errors.Join(err, checkSources(command.Files))) {
		return client.Result{}, where
	}
	result, err := c.client.Exec(ctx, id, command)
	if len(result.SkippedLinks) > 0 {
		diagnostics.AddAttributeWarning(path.Root("download"), "Links left out of the download",
			fmt.Sprintf("%d lead outside the destination, such as %q. To get what a link points at, download it by its own path.",
				len(result.SkippedLinks), result.SkippedLinks[0]))
	}
	_, exited := errors.AsType[*process.ExitError](err)
	_, timedOut := errors.AsType[*process.TimeoutError](err)
	_, downloadFailed := errors.AsType[*client.DownloadError](err)
	switch {
	case exited:
		failed(diagnostics, "The command failed", driver.WithAttribute(arguments.commandAttribute(), fmt.Errorf("in sandbox %s, it %w", id, err)))
	case timedOut:
		failed(diagnostics, "The command timed out", driver.WithAttribute("timeout", fmt.Errorf("in sandbox %s, it %w", id, err)))
	case errors.Is(err, driver.ErrNotRunning):
		failed(diagnostics, "The sandbox is not running", &driver.AttributeError{
			Attribute: "sandbox_id",
			Err:       fmt.Errorf("%w. If %s is a sandbox's id, and not its name, apply again to bring it back, or give it a longer ttl", err, id),
		})
	case errors.Is(err, driver.ErrOutcomeUnknown):
		failed(diagnostics, "The command's outcome is unknown",
			fmt.Errorf("%w\n\nIt was not run a second time. If sandbox %s is still there, session = %q follows it", err, id, result.Session))
	case errors.Is(err, context.Canceled):
		diagnostics.AddError("The command was interrupted",
			fmt.Sprintf("In sandbox %s, it was stopped with all that it started, if it had begun. The next apply runs it again.", id))
	case downloadFailed:
		failed(diagnostics, "The command succeeded, and its download failed", err)
	default:
		failed(diagnostics, "Cannot run the command", err)
	}
	return result, where
}

func (a commandModel) commandAttribute() string {
	switch {
	case !a.Command.IsNull():
		return "command"
	case !a.Argv.IsNull():
		return "argv"
	}
	return "session"
}
