package process

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/output"
	"terraform-provider-sandbox/internal/support/wait"
)

const (
	// settleTime is how long a service with no ready command must stay up to count as started.
	settleTime       = 250 * time.Millisecond
	firstProbeDelay  = 10 * time.Millisecond
	longestProbeWait = 2 * time.Second
	probeTimeout     = 30 * time.Second
	// missingProbeTime is how long a ready command may fail to be found, before that is taken for a typo.
	missingProbeTime = 10 * time.Second
)

// LatestRun returns a service's newest session, or a zero one.
func LatestRun(sessions []driver.Session, service string) driver.Session {
	for _, session := range slices.Backward(sessions) {
		if session.Service == service {
			return session
		}
	}
	return driver.Session{}
}

// StartServices starts services in order, each once the one before is ready. It skips those that run in sessions.
func (r Runner) StartServices(ctx context.Context, services []driver.Service, sessions []driver.Session) error {
	for position, service := range services {
		if LatestRun(sessions, service.Name).Running {
			continue
		}
		if err := r.startService(ctx, driver.OrderedService{Service: service, Position: position}); err != nil {
			return driver.WithAttribute(driver.BlockPath("service", position, "name"), fmt.Errorf("service %q: %w", service.Name, err))
		}
	}
	return nil
}

func (r Runner) startService(ctx context.Context, service driver.OrderedService) error {
	process := driver.Process{Session: driver.ServiceSession(service.Name), Argv: service.Argv, Detached: true, Service: &service}
	handle, err := r.Processes.Start(ctx, r.SandboxID, process)
	if err != nil {
		return err
	}
	defer handle.Close()

	tail := output.NewTail(errorTailBytes)
	stdout, stderr := r.Mask(tail), r.Mask(tail)
	watching, stopWatching := context.WithCancel(ctx)
	var exit driver.Exit
	ended := make(chan error, 1)
	go func() {
		var err error
		exit, err = handle.Wait(watching, stdout, stderr)
		stopWatching()
		ended <- err
	}()
	readyErr := r.awaitReady(watching, service.Service)
	stopWatching()
	switch waitErr := <-ended; {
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

// awaitSettled checks that a service still runs after a moment. If it has ended, this waits for
// the watcher of its output to see that and end ctx.
func (r Runner) awaitSettled(ctx context.Context, service string) error {
	if err := wait.Sleep(ctx, settleTime); err != nil {
		return err
	}
	sessions, err := r.Processes.Sessions(ctx, r.SandboxID)
	if session := LatestRun(sessions, service); session.Name != "" && !session.Running {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func (r Runner) awaitReady(ctx context.Context, service driver.Service) error {
	if service.ReadyCommand == "" {
		return r.awaitSettled(ctx, service.Name)
	}
	lastFailure := errors.New("did not finish")
	for delay, began := firstProbeDelay, time.Now(); ; delay = min(delay+delay/4, longestProbeWait) {
		_, err := r.Run(ctx, driver.Process{Argv: Script(service.ReadyCommand)}, Options{Timeout: probeTimeout})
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
		if err := wait.Sleep(ctx, delay); err != nil {
			return fmt.Errorf("%w. On its last try, ready_command %s", err, lastFailure.Error())
		}
	}
}
