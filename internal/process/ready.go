package process

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
)

const (
	// settleTime is how long a service with no ready check must stay up to count as started.
	settleTime        = 250 * time.Millisecond
	shortestProbeWait = 4 * time.Millisecond
	longestProbeWait  = 2 * time.Second
	probeTimeout      = 30 * time.Second
	// missingProbeTime is how long a ready command may fail to be found, before that is taken for a typo.
	missingProbeTime = 10 * time.Second
)

var errUnhealthy = errors.New("the image's HEALTHCHECK did not pass in the time that it allows")

func (r Runner) awaitReady(ctx context.Context, service driver.Service) error {
	if !service.HasReadyCheck() {
		return r.awaitSettled(ctx, service.Name)
	}
	return r.awaitChecks(ctx, service)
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

func (r Runner) awaitChecks(ctx context.Context, service driver.Service) error {
	if service.ReadyPort != 0 {
		if err := r.awaitPort(ctx, service.ReadyPort); err != nil {
			return err
		}
	}
	probe := driver.Process{Workdir: service.Workdir, User: service.User}
	if health := service.Health; health != nil {
		ctx, cancel := context.WithTimeoutCause(ctx, health.Deadline, errUnhealthy)
		defer cancel()
		probe.Argv = health.Argv
		return r.awaitSuccess(ctx, "HEALTHCHECK", probe, health.Timeout)
	}
	if service.ReadyCommand == "" {
		return nil
	}
	probe.Argv = Script(service.ReadyCommand)
	return r.awaitSuccess(ctx, "ready_command", probe, probeTimeout)
}

// pause waits between two probes for a share of the time so far, which bounds both their number and the delay.
func pause(ctx context.Context, began time.Time, share time.Duration) error {
	return wait.Sleep(ctx, min(shortestProbeWait+time.Since(began)/share, longestProbeWait))
}

func (r Runner) awaitSuccess(ctx context.Context, what string, probe driver.Process, timeout time.Duration) error {
	lastFailure := errors.New("did not finish")
	for began := time.Now(); ; {
		_, err := r.Run(ctx, probe, Options{Timeout: timeout})
		exit, exited := errors.AsType[*ExitError](err)
		_, timedOut := errors.AsType[*TimeoutError](err)
		switch {
		case exited && exit.Code == notFoundCode && time.Since(began) > missingProbeTime:
			return fmt.Errorf("%s names a program that the sandbox lacks: it %w", what, err)
		case exited || timedOut:
			lastFailure = err
		case err == nil || ctx.Err() == nil:
			return err
		}
		if err := pause(ctx, began, 5); err != nil {
			return fmt.Errorf("%w. On its last try, %s %s", err, what, lastFailure.Error())
		}
	}
}

// listensScript exits with 0 if the kernel's tables show a listener on a port, given in hexadecimal. It uses only the shell.
const listensScript = `for table in /proc/net/tcp /proc/net/tcp6; do
  [ ! -r $table ] || while read -r _ address _ state _; do [ "${address#*:}$state" != "${1}0A" ] || exit 0; done <$table
done; exit 1`

func (r Runner) awaitPort(ctx context.Context, port int) error {
	for began := time.Now(); ; {
		var accepts bool
		var err error
		share := time.Duration(25)
		if prober, ok := r.Processes.(driver.PortProber); ok {
			accepts, err = prober.Accepts(ctx, r.SandboxID, port)
		} else {
			var exit driver.Exit
			probe := driver.Process{Argv: append(Shell(listensScript), "sh", fmt.Sprintf("%04X", port)), User: driver.Root}
			exit, err = r.Run(ctx, probe, Options{Timeout: probeTimeout, AllowedExitCodes: []int{0, 1}})
			accepts, share = err == nil && exit.Code == 0, 5
		}
		if accepts || err != nil && ctx.Err() == nil {
			return err
		}
		if err := pause(ctx, began, share); err != nil {
			return fmt.Errorf("%w. Nothing listens on ready_port %d", err, port)
		}
	}
}
