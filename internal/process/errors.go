package process

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/formats/quantity"
	"terraform-provider-sandbox/internal/support/output"
)

const (
	// The exit codes that a shell gives for a missing program, and for KILL.
	notFoundCode = 127
	killedCode   = 137

	errorTailBytes = 4096
	errorTailLines = 30
)

// ExitError is a command that ended with a code that was not allowed.
type ExitError struct {
	Code   int
	Output string // The end of its output, masked.
}

func (e *ExitError) Error() string {
	if e.Code == killedCode {
		return fmt.Sprintf("exited with code %d: it was killed, as happens when memory runs out%s", e.Code, quoteOutput(e.Output))
	}
	return fmt.Sprintf("exited with code %d%s", e.Code, quoteOutput(e.Output))
}

// TimeoutError is a command that was stopped at its timeout.
type TimeoutError struct {
	Timeout time.Duration
	Output  string
}

func (e *TimeoutError) Error() string {
	return fmt.Sprintf("did not finish within %s, and was stopped%s", quantity.FormatDuration(e.Timeout), quoteOutput(e.Output))
}

// quoteOutput indents the output, which keeps Terraform from wrapping it.
func quoteOutput(output string) string {
	if output == "" {
		return ". It printed nothing."
	}
	return ". The end of its output:\n\n  " + strings.ReplaceAll(output, "\n", "\n  ")
}

var terminalControls = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f]`)

// lastLines returns the end of a command's output, fit to print in a message.
func lastLines(tail *output.Tail) string {
	lines := strings.Split(strings.TrimRight(terminalControls.ReplaceAllString(tail.String(), ""), "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-errorTailLines):], "\n")
}
