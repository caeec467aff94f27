// Package process runs commands, steps and services over any driver.Processes, with timeouts and
// masking. The client uses it, and so does the local supervisor when it restarts a sandbox.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/output"
)

const (
	// commandGrace is how long a command has between TERM and KILL.
	commandGrace = 3 * time.Second
	// stopTimeout is how long a platform has to confirm that a command stopped.
	stopTimeout = 12 * time.Second
)

// Runner runs processes in one sandbox.
type Runner struct {
	Processes driver.Processes
	SandboxID string
	Secrets   driver.Secrets
}

// Options say how to wait for a process.
type Options struct {
	Timeout time.Duration // Zero is none.
	// AllowedExitCodes is nil to allow only zero.
	AllowedExitCodes []int
	// Stdout and Stderr get the output with secrets masked. They are never written at the same time.
	Stdout, Stderr io.Writer
}

// NewSession returns a fresh session name for a command.
func NewSession() string { return "exec-" + driver.RandomName(16) }

// Run starts a process and, unless it is detached, waits for it as Follow does.
func (r Runner) Run(ctx context.Context, process driver.Process, options Options) (driver.Exit, error) {
	if ctx.Err() != nil {
		return driver.Exit{}, context.Cause(ctx)
	}
	process.Session = cmp.Or(process.Session, NewSession())
	handle, err := r.Processes.Start(ctx, r.SandboxID, process)
	if err != nil {
		return driver.Exit{}, err
	}
	if process.Detached {
		return driver.Exit{}, handle.Close()
	}
	return r.Follow(ctx, handle, options)
}

// Follow waits for a process, and closes its handle. A failure is an *ExitError, a *TimeoutError,
// driver.ErrOutcomeUnknown or the cause of ctx's end, and holds the end of the output.
func (r Runner) Follow(ctx context.Context, handle driver.Handle, options Options) (driver.Exit, error) {
	defer handle.Close()
	tail := output.NewTail(errorTailBytes)
	stdout := r.Mask(io.MultiWriter(tail, cmp.Or(options.Stdout, io.Discard)))
	stderr := r.Mask(io.MultiWriter(tail, cmp.Or(options.Stderr, io.Discard)))
	exit, err := waitOrStop(ctx, handle, options.Timeout, commandGrace, stdout, stderr)
	err = cmp.Or(err, errors.Join(stdout.Flush(), stderr.Flush()))
	allowed := options.AllowedExitCodes
	if allowed == nil {
		allowed = []int{0}
	}
	switch {
	case errors.Is(err, errTimedOut):
		err = &TimeoutError{Timeout: options.Timeout, Output: lastLines(tail)}
	case err != nil && tail.String() != "":
		err = fmt.Errorf("%w%s", err, quoteOutput(lastLines(tail)))
	case err == nil && !slices.Contains(allowed, exit.Code):
		err = &ExitError{Code: exit.Code, Output: lastLines(tail)}
	}
	return exit, err
}

// Mask returns a writer that masks the sandbox's secrets. Flush it at the end of the stream.
func (r Runner) Mask(to io.Writer) *output.Masker {
	masker := output.NewMasker(to, r.Secrets.Values)
	masker.AddFingerprints(r.Secrets.Fingerprints)
	return masker
}

// RunSteps runs the elements of an attribute in order, up to the first that fails.
func (r Runner) RunSteps(ctx context.Context, attribute string, steps []string) error {
	for index := range steps {
		if err := r.RunStep(ctx, attribute, steps, index); err != nil {
			return err
		}
	}
	return nil
}

// RunStep runs one of them. The error points at the step and does not quote it, since its text may hold a sensitive value.
func (r Runner) RunStep(ctx context.Context, attribute string, steps []string, index int) error {
	if _, err := r.Run(ctx, driver.Process{Argv: Step(steps[index])}, Options{}); err != nil {
		return driver.WithAttribute(fmt.Sprint(attribute, ".", index), fmt.Errorf("step %d of %d: %w", index+1, len(steps), err))
	}
	return nil
}

var errTimedOut = errors.New("timed out")

// waitOrStop waits for a process, and stops all that it started at the timeout or when ctx ends.
func waitOrStop(ctx context.Context, handle driver.Handle, timeout, grace time.Duration, stdout, stderr io.Writer) (driver.Exit, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errTimedOut)
		defer cancel()
	}
	// The wait outlives ctx, to see the process end.
	waiting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var exit driver.Exit
	var waitErr error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		exit, waitErr = handle.Wait(waiting, stdout, stderr)
	}()
	select {
	case <-ended:
		return exit, waitErr
	case <-ctx.Done():
	}

	defer time.AfterFunc(grace+stopTimeout, abandon).Stop()
	_ = handle.Signal(waiting, driver.SignalTerm)
	select {
	case <-ended:
	case <-time.After(grace):
	}
	// Descendants may outlive the process itself.
	killErr := handle.Signal(waiting, driver.SignalKill)
	<-ended
	if waitErr != nil || killErr != nil && !errors.Is(killErr, driver.ErrNotRunning) {
		return exit, fmt.Errorf("%s, and the command may still be running: %w", context.Cause(ctx).Error(), driver.ErrOutcomeUnknown)
	}
	return exit, context.Cause(ctx)
}
