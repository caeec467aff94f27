package driver

import (
	"errors"
	"fmt"
)

// Errors that callers tell apart. Drivers wrap them.
var (
	ErrNotFound       = errors.New("not found")
	ErrNotRunning     = errors.New("the sandbox is not running")
	ErrOutcomeUnknown = errors.New("the connection was lost, so the outcome is unknown")
	ErrNameTaken      = errors.New("the name is taken")
	ErrOutdated       = errors.New("an older version of the provider runs this sandbox, and lacks a feature that this one needs: " +
		"replace the sandbox, with -replace")
)

// IgnoreNotFound returns nil for ErrNotFound, and any other error as it is.
func IgnoreNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// AttributeError is an error that one attribute of a resource caused.
type AttributeError struct {
	// Attribute is a path, such as "cpu", "setup.1" or "service.0.name".
	Attribute string
	Err       error
}

func (e *AttributeError) Error() string { return e.Err.Error() }
func (e *AttributeError) Unwrap() error { return e.Err }

// AttributeErrorf formats an AttributeError.
func AttributeErrorf(attribute, format string, args ...any) *AttributeError {
	return &AttributeError{attribute, fmt.Errorf(format, args...)}
}

// WithAttribute ties an error to an attribute, unless it is nil or already tied to one.
func WithAttribute(attribute string, err error) error {
	if _, tied := errors.AsType[*AttributeError](err); err == nil || tied {
		return err
	}
	return &AttributeError{Attribute: attribute, Err: err}
}

// BlockPath returns the path of an attribute in one of several blocks.
func BlockPath(block string, index int, attribute string) string {
	return fmt.Sprintf("%s.%d.%s", block, index, attribute)
}

// Problems are the values that a platform refuses.
type Problems []*AttributeError

// If adds a problem when refused is true.
func (p *Problems) If(refused bool, attribute, format string, args ...any) {
	if refused {
		*p = append(*p, AttributeErrorf(attribute, format, args...))
	}
}

// Title names a sandbox in a message.
func Title(id, name string) string {
	if name == "" {
		return id
	}
	return fmt.Sprintf("%s (%q)", id, name)
}

// NameTaken is the error for something, such as `the subdomain "a"`, that another sandbox holds.
func NameTaken(attribute, holder, what string) *AttributeError {
	return AttributeErrorf(attribute, "sandbox %s has %s. Choose another, or destroy that sandbox first. If it is the one being replaced, "+
		"create_before_destroy is why, here or on a resource that depends on this one", holder, what)
}
