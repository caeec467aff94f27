package client

import (
	"errors"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/spec/quantity"
)

// Errors that callers tell apart. Drivers wrap them.
var (
	ErrNotFound       = errors.New("not found")
	ErrNotRunning     = errors.New("the sandbox is not running")
	ErrOutcomeUnknown = errors.New("the connection was lost, so the outcome is unknown")
	ErrNameTaken      = errors.New("the name is taken")
)

// UnlessGone drops ErrNotFound, for a call whose aim is that something be absent.
func UnlessGone(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// The exit codes that a shell gives for a missing program, and for KILL.
const (
	notFoundCode = 127
	killedCode   = 137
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

func quoteOutput(output string) string {
	if output == "" {
		return ". It printed nothing."
	}
	return ". The end of its output:\n\n" + indent(output)
}

// AttributeError is an error that one attribute of a resource caused.
type AttributeError struct {
	Attribute string
	Err       error
}

func (e *AttributeError) Error() string { return e.Err.Error() }
func (e *AttributeError) Unwrap() error { return e.Err }

// InBlock names an attribute of one of several blocks.
func InBlock(block string, index int, attribute string) string {
	return fmt.Sprintf("%s.%d.%s", block, index, attribute)
}

// Blame ties an error to an attribute, unless it is nil or already tied to one.
func Blame(attribute string, err error) error {
	if _, tied := errors.AsType[*AttributeError](err); err == nil || tied {
		return err
	}
	return &AttributeError{Attribute: attribute, Err: err}
}
