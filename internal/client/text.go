package client

import (
	"regexp"
	"strings"

	"terraform-provider-sandbox/internal/client/output"
)

const (
	errorTailBytes = 4096
	errorTailLines = 30
	excerptRunes   = 80
)

// excerpt shortens a command to name it in a message.
func excerpt(command string) string {
	line, rest, _ := strings.Cut(strings.TrimSpace(command), "\n")
	if runes := []rune(line); len(runes) > excerptRunes {
		line, rest = string(runes[:excerptRunes]), "more"
	}
	if rest != "" {
		line += " ..."
	}
	return line
}

var terminalControls = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f]`)

// lastLines gives the end of a command's output, fit to print in a message.
func lastLines(tail *output.Tail) string {
	lines := strings.Split(strings.TrimRight(terminalControls.ReplaceAllString(tail.String(), ""), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-errorTailLines):], "\n")
}

// indent keeps Terraform from re-wrapping quoted output.
func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }
