package process

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"mvdan.cc/sh/v3/syntax"
)

// Shell returns the argv that gives a command to /bin/sh as it is.
func Shell(command string) []string { return []string{"/bin/sh", "-c", "--", command} }

// NormalizeScript removes what an editor adds on Windows: a byte order mark, and the carriage returns of line ends.
func NormalizeScript(text string) string {
	return strings.TrimSuffix(strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n"), "\r")
}

// runFromFile saves a script where no capture holds it, and runs an interpreter on it.
// If another user has saved the same script, this one keeps a copy of its own.
const runFromFile = `set -- "$1.$$" "$@"; (umask 077; printf %s "$3" >"$1") || exit 126; ` +
	`if mv -f "$1" "$2" 2>/dev/null; then set -- "$@" "$2"; else set -- "$@" "$1"; fi; shift 3; exec "$@"`

// Script returns the argv that runs a user's script: under the interpreter that its "#!" line names, or else /bin/sh.
func Script(text string) []string {
	text = NormalizeScript(text)
	first, _, _ := strings.Cut(text, "\n")
	line, named := strings.CutPrefix(first, "#!")
	if !named {
		return Shell(text)
	}
	// As in Linux, all that follows the interpreter is one argument.
	interpreter := []string{strings.TrimSpace(line)}
	if end := strings.IndexAny(interpreter[0], " \t"); end >= 0 {
		interpreter = []string{interpreter[0][:end], strings.TrimSpace(interpreter[0][end:])}
	}
	sum := sha256.Sum256([]byte(text))
	return append([]string{"/bin/sh", "-c", runFromFile, "sh", fmt.Sprintf("/dev/shm/.sandbox-run-%x", sum[:8]), text}, interpreter...)
}

// Step is Script for a step of setup or of a template: one of several lines stops at its first failing line.
func Step(text string) []string {
	text = NormalizeScript(text)
	if strings.HasPrefix(text, "#!") || !strings.Contains(strings.TrimSpace(text), "\n") {
		return Script(text)
	}
	return Shell("set -e; " + checkLists(text))
}

// checkLists makes "set -e" see the failure of a line such as "a && b" or "! a", which it would pass
// over. The check keeps $? and the line numbers. Text that does not parse is left for the shell to judge.
func checkLists(text string) string {
	script, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return text
	}
	var checked strings.Builder
	copied := 0
	for index := 1; index < len(script.Stmts); index++ {
		previous, next := script.Stmts[index-1], script.Stmts[index]
		if _, list := previous.Cmd.(*syntax.BinaryCmd); list || previous.Negated {
			start := int(next.Pos().Offset())
			checked.WriteString(text[copied:start] + "(exit $?); ")
			copied = start
		}
	}
	return checked.String() + text[copied:]
}

// StepCommand returns a step as one shell command, for a platform that runs steps itself.
func StepCommand(text string) string {
	argv := Step(text)
	if last := argv[len(argv)-1]; slices.Equal(argv, Shell(last)) {
		return last
	}
	return shellescape.QuoteCommand(argv)
}
