package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/output"
)

const (
	// StopGrace is how long a service has between its stop signal and KILL.
	StopGrace = 10 * time.Second
	// headStart is how far a service with no ready check is ahead of the next one.
	headStart = 5 * time.Millisecond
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

// StartServices starts services in order, each once the one before has passed its ready check, if it has one.
// It skips those that run in sessions, and returns once all are ready.
func (r Runner) StartServices(ctx context.Context, services []driver.Service, sessions []driver.Session) error {
	starting, ctx := errgroup.WithContext(ctx)
	for position, service := range services {
		if LatestRun(sessions, service.Name).Running {
			continue
		}
		turn := make(chan struct{})
		passTurn := sync.OnceFunc(func() { close(turn) })
		starting.Go(func() error {
			err := r.startService(ctx, driver.OrderedService{Service: service, Position: position}, func() {
				if !service.HasReadyCheck() {
					time.AfterFunc(headStart, passTurn)
				}
			})
			if err != nil {
				return serviceError(position, service, err)
			}
			passTurn()
			return nil
		})
		select {
		case <-turn:
		case <-ctx.Done():
			return cmp.Or(starting.Wait(), context.Cause(ctx))
		}
	}
	return starting.Wait()
}

func serviceError(position int, service driver.Service, err error) error {
	return &driver.AttributeError{
		Attribute: driver.BlockPath("service", position, "name"), Err: fmt.Errorf("service %q: %w", service.Name, err),
	}
}

func (r Runner) startService(ctx context.Context, service driver.OrderedService, onStart func()) error {
	if service.RunsImageCommand() {
		return r.awaitChecks(ctx, service.Service) // It is the platform's main process.
	}
	handle, err := r.Processes.Start(ctx, r.SandboxID, driver.Process{
		Session: driver.ServiceSession(service.Name), Argv: service.Argv, Workdir: service.Workdir, User: service.User,
		Detached: true, Service: &service,
	})
	if err != nil {
		return err
	}
	defer handle.Close()
	onStart()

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
	case ctx.Err() != nil || errors.Is(readyErr, errUnhealthy):
		return fmt.Errorf("not ready: %w\n\nThe service still runs%s", readyErr, quoteOutput(lastLines(tail)))
	case errors.Is(readyErr, context.Canceled):
		return waitErr
	}
	return readyErr
}

// StopService ends a service and all that it started. One that does not run is no error.
func (r Runner) StopService(ctx context.Context, service string, sessions []driver.Session) error {
	if stopper, ok := r.Processes.(driver.ServiceStopper); ok {
		return stopper.StopService(ctx, r.SandboxID, service)
	}
	run := LatestRun(sessions, service)
	if !run.Running {
		return nil
	}
	handle, err := r.Processes.Attach(ctx, r.SandboxID, run.Name)
	if err != nil {
		return driver.IgnoreNotFound(err)
	}
	defer handle.Close()
	if _, err := waitOrStop(ctx, handle, time.Nanosecond, StopGrace, io.Discard, io.Discard); err != nil && !errors.Is(err, errTimedOut) {
		return fmt.Errorf("stopping service %q: %w", service, err)
	}
	return nil
}

// ApplyImage gives the services that have no command the image's own. A user and a working directory that the sandbox
// sets win over the image's, as does a ready check over its health check.
func ApplyImage(spec driver.Spec, image *driver.ImageCommand) ([]driver.Service, error) {
	services := slices.Clone(spec.Services)
	for position, service := range services {
		if image == nil || !service.RunsImageCommand() {
			continue
		}
		if service.Args == nil {
			service.Args = image.Cmd
		}
		if service.Argv, service.Args = slices.Concat(image.Entrypoint, service.Args), nil; len(service.Argv) == 0 {
			return nil, serviceError(position, service, errors.New("it has no command, and the sandbox's base has no ENTRYPOINT or CMD: "+
				"set command or argv. A template or checkpoint from the first version of the provider has none until it is replaced"))
		}
		service.User = cmp.Or(service.User, spec.User, image.User)
		service.Workdir, service.StopSignal = cmp.Or(spec.Workdir, image.Workdir, "/"), cmp.Or(image.StopSignal, string(driver.SignalTerm))
		if !service.HasReadyCheck() {
			service.Health = image.Health
		}
		services[position] = service
	}
	return services, nil
}
