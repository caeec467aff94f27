package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/output"
)

// logTailBytes is how much of a service's output Logs returns.
const logTailBytes = 64 << 10

// Command is a command to run, or with Session, one to follow again.
type Command struct {
	Argv      []string
	Session   string
	Workdir   string
	User      string // It also owns the files.
	Variables driver.Variables
	Stdin     string
	Timeout   time.Duration // Zero is none.
	// AllowedExitCodes is nil to allow only zero.
	AllowedExitCodes []int
	Detach           bool
	Files            []driver.File
	Downloads        []Download
	// Stdout and Stderr get the output with secrets masked. They are never written at the same time.
	Stdout, Stderr io.Writer
}

// Result is how a command ended. After a detached start only Session is set.
type Result struct {
	Session string
	driver.Exit
	// SkippedLinks are the downloaded links that were left out because they lead outside.
	SkippedLinks []string
}

// Exec sends a command's files, runs it at most once, and fetches its downloads even if it failed. A failure is a
// *process.ExitError, a *process.TimeoutError, a *DownloadError, driver.ErrNotRunning, driver.ErrOutcomeUnknown or the platform's own.
func (c *Client) Exec(ctx context.Context, id string, command Command) (Result, error) {
	if problems := c.CheckCommand(command); len(problems) > 0 {
		return Result{}, problems[0]
	}
	if command.Session != "" {
		c.secrets.forget(id) // Another run may have started it, with secrets of its own.
	}
	command.Files = slices.Clone(command.Files)
	for index, file := range command.Files {
		command.Files[index].Owner = cmp.Or(file.Owner, command.User)
	}
	runner, err := c.runner(ctx, id, command.Variables.SecretValues())
	if err == nil {
		err = c.checkUsers(ctx, id, command)
	}
	if err == nil {
		err = c.upload(ctx, id, command.Files, false)
	}
	if err != nil {
		return Result{}, err
	}
	result := Result{Session: cmp.Or(command.Session, process.NewSession())}
	result.Exit, err = runOrFollow(ctx, runner, result.Session, command)
	if ctx.Err() != nil || errors.Is(err, driver.ErrNotRunning) {
		return result, err
	}
	for index, download := range command.Downloads {
		skipped, downloadErr := c.download(ctx, id, download)
		result.SkippedLinks = append(result.SkippedLinks, skipped...)
		if downloadErr != nil {
			err = errors.Join(err, driver.WithAttribute(driver.BlockPath("download", index, "path"), &DownloadError{download, downloadErr}))
		}
	}
	return result, err
}

// checkUsers refuses a user or an owner where an older version would act as root in its place.
func (c *Client) checkUsers(ctx context.Context, id string, command Command) error {
	if command.User == "" && !slices.ContainsFunc(command.Files, func(file driver.File) bool { return file.Owner != "" }) {
		return nil
	}
	if sandbox, err := c.platform.Get(ctx, id); err != nil || !sandbox.Outdated {
		return driver.IgnoreNotFound(err)
	}
	return driver.WithAttribute("user", driver.ErrOutdated)
}

func runOrFollow(ctx context.Context, runner process.Runner, session string, command Command) (driver.Exit, error) {
	options := process.Options{
		Timeout: command.Timeout, AllowedExitCodes: command.AllowedExitCodes, Stdout: command.Stdout, Stderr: command.Stderr,
	}
	if command.Session == "" {
		started := driver.Process{
			Session: session, Argv: command.Argv, Workdir: command.Workdir, User: command.User,
			Variables: command.Variables, Detached: command.Detach,
		}
		if command.Stdin != "" {
			started.Stdin = strings.NewReader(command.Stdin)
		}
		return runner.Run(ctx, started, options)
	}
	handle, err := runner.Processes.Attach(ctx, runner.SandboxID, session)
	if errors.Is(err, driver.ErrNotFound) {
		err = driver.AttributeErrorf("session",
			"sandbox %s has no session %q: sessions do not outlive a stop or a restart", runner.SandboxID, session)
	}
	if err != nil {
		return driver.Exit{}, err
	}
	return runner.Follow(ctx, handle, options)
}

// Logs returns the latest run of a service, and the end of its output.
func (c *Client) Logs(ctx context.Context, id, service string) (driver.Session, string, error) {
	processes, err := implementation[driver.Processes](c, driver.FeatureExec)
	if err != nil {
		return driver.Session{}, "", err
	}
	// This comes first because it wakes no stopped sandbox.
	sessions, err := processes.Sessions(ctx, id)
	if err != nil {
		return driver.Session{}, "", err
	}
	session := process.LatestRun(sessions, service)
	if session.Name == "" {
		return session, "", driver.AttributeErrorf("service",
			"sandbox %s has not run a service named %q since it booted: use the name of one of its service blocks", id, service)
	}
	c.secrets.forget(id)
	runner, err := c.runner(ctx, id, nil)
	if err != nil {
		return driver.Session{}, "", err
	}
	tail := output.NewTail(logTailBytes)
	masked := runner.Mask(tail)
	err = processes.Output(ctx, id, session.Name, masked)
	if err == nil && !session.Running {
		err = masked.Flush() // A running service may be in the middle of printing a secret.
	}
	return session, tail.String(), err
}
