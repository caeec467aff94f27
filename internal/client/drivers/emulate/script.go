// Package emulate builds what a platform lacks out of its basic calls and the sandbox's own sh and tar.
package emulate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	// WorkdirVariable holds a sandbox's working directory, on platforms that have no place for one.
	WorkdirVariable = "SANDBOX_WORKDIR"
	// secretsDir is a tmpfs, which no capture of the disk holds.
	secretsDir = "/dev/shm"
	// VariablesFile holds the variables that a platform cannot be given.
	VariablesFile = secretsDir + "/.sandbox-variables"
	// longestInline leaves room, within every platform's limit on a command, for it to be quoted again.
	longestInline = 4 << 10
)

// Spool moves single files.
type Spool interface {
	// Put writes a file in a directory that exists.
	Put(ctx context.Context, id, path string, content io.Reader) error
	Get(ctx context.Context, id, path string, to io.Writer) error
}

// Environment returns the variables to create a sandbox with: those given, and its working directory and user.
func Environment(variables map[string]string, spec driver.Spec) map[string]string {
	all := map[string]string{}
	maps.Copy(all, variables)
	for name, value := range map[string]string{WorkdirVariable: spec.Workdir, UserVariable: spec.User} {
		if value != "" {
			all[name] = value
		}
	}
	return all
}

// Exports gives shell text that sets variables.
func Exports(variables map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		fmt.Fprintf(&text, "export %s=%s\n", name, shellescape.Quote(variables[name]))
	}
	return text.String()
}

// Script gives a short shell command that runs a process with its user, variables, directory and input.
// Input, secrets and long text go ahead of it as files, which it deletes. When the command
// gets TERM, its whole group is killed as soon as the process has ended.
func Script(ctx context.Context, spool Spool, id string, process driver.Process) (string, error) {
	var script strings.Builder
	input := "/dev/null"
	if process.Stdin != nil {
		input = "/tmp/.sandbox-input-" + process.Session
		if err := spool.Put(ctx, id, input, process.Stdin); err != nil {
			return "", notStarted(err)
		}
		fmt.Fprintf(&script, "exec <%s; rm -f %[1]s\n", input)
	} else {
		fmt.Fprintf(&script, "exec <%s\n", input)
	}
	fmt.Fprintf(&script, "[ ! -r %s ] || . %[1]s\n", VariablesFile)
	if err := noteSecrets(ctx, spool, id, process.Variables.SecretValues()); err != nil {
		return "", notStarted(err)
	}
	if process.User != driver.Root {
		script.WriteString(accountFunction)
	}
	script.WriteString(chooseAccount(process.User))
	if process.Workdir != "" {
		fmt.Fprintf(&script, "cd %s || exit 126\n", shellescape.Quote(process.Workdir))
	} else {
		script.WriteString(enterWorkdir)
	}
	// In a subshell, so that the shell's own words on how the process ended stay out of its output.
	fmt.Fprintf(&script, "trap 'kill -KILL 0' TERM\nexec 3>&2 2>/dev/null\n(\nexec 2>&3 3>&-\n%s%s%sexec \"$@\" %s\n)\nexit $?\n",
		markScript(process.Session), setHome+dropPrivileges, Exports(process.Variables.Literal()), shellescape.QuoteCommand(process.Argv))
	if script.Len() <= longestInline && len(process.Variables.Secret) == 0 {
		return script.String(), nil
	}
	file := secretsDir + "/.sandbox-script-" + process.Session
	if err := spool.Put(ctx, id, file, strings.NewReader("rm -f "+file+"\n"+script.String())); err != nil {
		return "", notStarted(err)
	}
	return ". " + file, nil
}

// notStarted keeps a transfer that broke from reading as a command that may have run.
func notStarted(err error) error {
	if errors.Is(err, driver.ErrOutcomeUnknown) {
		return fmt.Errorf("the command was not started, since preparing it failed: %s", err.Error())
	}
	return err
}
