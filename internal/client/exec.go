package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/files"
	"terraform-provider-sandbox/internal/client/output"
)

const (
	// stopGrace is how long a command has between TERM and KILL.
	stopGrace = 3 * time.Second
	// stopTimeout is how long a platform has to confirm that a command stopped.
	stopTimeout = 15 * time.Second
)

// Command is a command to run, or with Session, one to follow again.
type Command struct {
	Argv      []string
	Session   string
	Workdir   string
	Variables Variables
	Stdin     string
	Timeout   time.Duration // Zero is none.
	// AllowedExitCodes is nil to allow only zero.
	AllowedExitCodes []int
	Detach           bool
	Files            []files.Entry
	Downloads        []Download
	// Stdout and Stderr get the output with secrets masked. They are never written at the same time.
	Stdout, Stderr io.Writer
}

// Result is how a command ended. After a detached start only Session is set.
type Result struct {
	Session string
	Exit
	// SkippedLinks are the downloaded links that were left out because they lead outside.
	SkippedLinks []string
}

// Exec sends a command's files, runs it at most once, and fetches its downloads even if it failed.
// A failure is an *ExitError, a *TimeoutError, ErrNotRunning, ErrOutcomeUnknown or the platform's own.
func (c *Client) Exec(ctx context.Context, id string, command Command) (Result, error) {
	if problems := c.CheckCommand(command); len(problems) > 0 {
		return Result{}, problems[0]
	}
	if err := c.upload(ctx, id, command.Files); err != nil {
		return Result{}, err
	}
	result, err := c.run(ctx, id, command, slices.Collect(maps.Values(command.Variables.Secret)))
	if ctx.Err() != nil || errors.Is(err, ErrNotRunning) {
		return result, err
	}
	for index, download := range command.Downloads {
		skipped, downloadErr := c.download(ctx, id, download)
		result.SkippedLinks = append(result.SkippedLinks, skipped...)
		if downloadErr != nil { // As text, so that it cannot read as the command's own failure.
			err = errors.Join(err, Limit(InBlock("download", index, "path"), "%s", downloadErr.Error()))
		}
	}
	return result, err
}

func (c *Client) run(ctx context.Context, id string, command Command, secrets []string) (Result, error) {
	result := Result{Session: cmp.Or(command.Session, "exec-"+RandomName(16))}
	handle, err := c.open(ctx, id, result.Session, command)
	if err != nil {
		return result, err
	}
	if command.Detach {
		return result, handle.Close()
	}
	defer handle.Close()

	tail := output.NewTail(errorTailBytes)
	stdout := output.NewMasker(io.MultiWriter(tail, cmp.Or(command.Stdout, io.Discard)), secrets)
	stderr := output.NewMasker(io.MultiWriter(tail, cmp.Or(command.Stderr, io.Discard)), secrets)
	result.Exit, err = waitOrStop(ctx, handle, command.Timeout, stdout, stderr)
	err = errors.Join(err, stdout.Flush(), stderr.Flush())

	allowed := command.AllowedExitCodes
	if allowed == nil {
		allowed = []int{0}
	}
	switch {
	case errors.Is(err, errTimedOut):
		err = &TimeoutError{Timeout: command.Timeout, Output: lastLines(tail)}
	case err == nil && !slices.Contains(allowed, result.Code):
		err = &ExitError{Code: result.Code, Output: lastLines(tail)}
	}
	return result, err
}

func (c *Client) open(ctx context.Context, id, session string, command Command) (Handle, error) {
	if command.Session != "" {
		handle, err := c.platform.Attach(ctx, id, session)
		if errors.Is(err, ErrNotFound) {
			err = Blame("session", fmt.Errorf("sandbox %s has no session %q: sessions do not outlive a restart, and ended ones are forgotten in time", id, session))
		}
		return handle, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	process := Process{Session: session, Argv: command.Argv, Workdir: command.Workdir, Variables: command.Variables, Detached: command.Detach}
	if command.Stdin != "" {
		process.Stdin = strings.NewReader(command.Stdin)
	}
	return c.platform.Start(ctx, id, process)
}

var errTimedOut = errors.New("timed out")

// waitOrStop waits for a process, and stops its group at the timeout or when ctx ends.
func waitOrStop(ctx context.Context, handle Handle, timeout time.Duration, stdout, stderr io.Writer) (Exit, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errTimedOut)
		defer cancel()
	}
	// The wait outlives ctx, to see the process end.
	waiting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var exit Exit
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

	defer time.AfterFunc(stopTimeout, abandon).Stop()
	_ = handle.Signal(waiting, SignalTerm)
	select {
	case <-ended:
	case <-time.After(stopGrace):
	}
	// Members of the group may outlive its leader. Only the exit proves that a signal arrived.
	_ = handle.Signal(waiting, SignalKill)
	<-ended
	if waitErr != nil {
		return exit, fmt.Errorf("%s, and the command may still be running: %w", context.Cause(ctx).Error(), ErrOutcomeUnknown)
	}
	return exit, context.Cause(ctx)
}
