package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/output"
)

const (
	// ServicePrefix starts the name of each service's session.
	ServicePrefix = "service-"
	// A session's name ends in chance, since a platform may never run one name twice.
	serviceSuffixLength = 8
	// settleTime is how long a service with no ready command must stay up to count as started.
	settleTime       = 250 * time.Millisecond
	firstProbeDelay  = 10 * time.Millisecond
	longestProbeWait = 2 * time.Second
	probeTimeout     = 30 * time.Second
	// missingProbeTime is how long a ready command may fail to be found, before that is taken for a typo.
	missingProbeTime = 10 * time.Second
	logTailBytes     = 64 << 10
)

// startServices passes over those that have a session running.
func (c *Client) startServices(ctx context.Context, id string, services []Service, sessions []Session, secrets []string) error {
	for index, service := range services {
		if latestSession(sessions, service.Name).Running {
			continue
		}
		if err := c.startService(ctx, id, service, secrets); err != nil {
			return Blame(InBlock("service", index, "name"), fmt.Errorf("service %q: %w", service.Name, err))
		}
	}
	return nil
}

func (c *Client) startService(ctx context.Context, id string, service Service, secrets []string) error {
	session := ServicePrefix + service.Name + "-" + RandomName(serviceSuffixLength)
	handle, err := c.platform.Start(ctx, id, Process{Session: session, Argv: service.Argv, Detached: true})
	if err != nil {
		return err
	}
	defer handle.Close()

	tail := output.NewTail(errorTailBytes)
	stdout, stderr := output.NewMasker(tail, secrets), output.NewMasker(tail, secrets)
	watching, stopWatching := context.WithCancel(ctx)
	var exit Exit
	ended := make(chan error, 1)
	go func() {
		var err error
		exit, err = handle.Wait(watching, stdout, stderr)
		stopWatching()
		ended <- err
	}()
	readyErr := c.awaitReady(watching, id, service, secrets)
	stopWatching()
	waitErr := <-ended
	switch {
	case waitErr == nil:
		_, _ = stdout.Flush(), stderr.Flush()
		return fmt.Errorf("it must keep running in the foreground, but %w", &ExitError{Code: exit.Code, Output: lastLines(tail)})
	case readyErr == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("not ready: %w\n\nThe service still runs%s", readyErr, quoteOutput(lastLines(tail)))
	case errors.Is(readyErr, context.Canceled):
		return waitErr
	}
	return readyErr
}

// awaitSettled asks whether a service still runs, since the news of its end may be slow.
// If it has ended, this waits for that news to end ctx.
func (c *Client) awaitSettled(ctx context.Context, id, service string) error {
	if err := Sleep(ctx, settleTime); err != nil {
		return err
	}
	sessions, err := c.platform.Sessions(ctx, id)
	if session := latestSession(sessions, service); session.Name != "" && !session.Running {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (c *Client) awaitReady(ctx context.Context, id string, service Service, secrets []string) error {
	if service.ReadyCommand == "" {
		return c.awaitSettled(ctx, id, service.Name)
	}
	lastFailure := errors.New("did not finish")
	for delay, began := firstProbeDelay, time.Now(); ; delay = min(delay+delay/4, longestProbeWait) {
		_, err := c.run(ctx, id, Command{Argv: Shell(service.ReadyCommand), Timeout: probeTimeout}, secrets)
		exit, exited := errors.AsType[*ExitError](err)
		_, timedOut := errors.AsType[*TimeoutError](err)
		switch {
		case exited && exit.Code == notFoundCode && time.Since(began) > missingProbeTime:
			return fmt.Errorf("ready_command names a program that the sandbox lacks: it %w", err)
		case exited || timedOut:
			lastFailure = err
		case err == nil || ctx.Err() == nil:
			return err
		}
		if err := Sleep(ctx, delay); err != nil {
			return fmt.Errorf("%w. On its last try, ready_command %s", err, lastFailure.Error())
		}
	}
}

func (c *Client) restartServices(ctx context.Context, id string, services []Service, secrets []string) error {
	if len(services) == 0 {
		return nil
	}
	sessions, err := c.platform.Sessions(ctx, id)
	if err != nil {
		return err
	}
	return c.startServices(ctx, id, services, sessions, secrets)
}

func (c *Client) deadServices(ctx context.Context, id string, names []string) ([]string, error) {
	sessions, err := c.platform.Sessions(ctx, id)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return latestSession(sessions, name).Running }), nil
}

// latestSession gives a service's newest session, or a zero one.
func latestSession(sessions []Session, service string) Session {
	for _, session := range slices.Backward(sessions) {
		suffix, found := strings.CutPrefix(session.Name, ServicePrefix+service+"-")
		if found && len(suffix) == serviceSuffixLength && !strings.Contains(suffix, "-") {
			return session
		}
	}
	return Session{}
}

// Logs gives the latest run of a service, and the end of its output.
func (c *Client) Logs(ctx context.Context, id, service string) (Session, string, error) {
	sessions, err := c.platform.Sessions(ctx, id)
	if err != nil {
		return Session{}, "", err
	}
	session := latestSession(sessions, service)
	if session.Name == "" {
		return Session{}, "", Blame("service", fmt.Errorf("sandbox %s has not run a service named %q since it booted: use the name of one of its service blocks", id, service))
	}
	secrets, err := c.secretsOf(ctx, id)
	if err != nil {
		return Session{}, "", err
	}
	tail := output.NewTail(logTailBytes)
	masked := output.NewMasker(tail, secrets)
	err = errors.Join(c.platform.Output(ctx, id, session.Name, masked), masked.Flush())
	return session, tail.String(), err
}
