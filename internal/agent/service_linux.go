package agent

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/moby/sys/signal"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

const (
	// The delay before a restart doubles from the shortest to the longest, and starts over after a run that lasted steadyTime.
	shortestRestartDelay = 100 * time.Millisecond
	longestRestartDelay  = 30 * time.Second
	steadyTime           = 10 * time.Second
)

// serviceRun is what a session has if it is a run of a service. The agent's lock guards stopped.
type serviceRun struct {
	process Process
	began   time.Time
	// restarts names the session whose end a restart policy answers with this one, after delay.
	restarts string
	delay    time.Duration
	// stopped means that it was asked to end, so no policy starts it again.
	stopped bool
}

// superseded reports whether a restart comes too late, given the service's latest run.
func (r *serviceRun) superseded(latest *session) bool {
	return r.restarts != "" && (latest.Name != r.restarts || latest.run.stopped)
}

// willRestart reports whether a run has ended and its policy starts another. The caller holds the lock.
func (s *session) willRestart() bool {
	policy := s.run.process.Service.Restart
	return !s.Running && !s.run.stopped && (policy == driver.RestartAlways || policy == driver.RestartOnFailure && s.ExitCode != 0)
}

// supervise applies a service's restart policy to one of its runs.
func (a *agent) supervise(current *session) {
	<-current.exited
	a.mu.Lock()
	restarting := current.willRestart() && !a.stopping
	a.mu.Unlock()
	if !restarting {
		return
	}
	delay := shortestRestartDelay
	if time.Since(current.run.began) < steadyTime {
		delay = min(max(2*current.run.delay, delay), longestRestartDelay)
	}
	_ = a.killFamily(current) // What it has left may hold its port.
	time.Sleep(delay)
	command := current.run.process
	command.Session = driver.ServiceSession(current.Service)
	next := newSession(command)
	next.run.restarts, next.run.delay = current.Name, delay
	if stdin, err := a.spawn(next, command); err == nil {
		_ = stdin.Close()
	}
}

// latestRun returns a service's newest session, or nil.
func (a *agent) latestRun(service string) *session {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.runs[service]
}

// defineServices sets which services the sandbox has, and their order. The caller holds the lock.
func (a *agent) defineServices(services []driver.Service) {
	clear(a.services)
	for position, service := range services {
		a.services[service.Name] = driver.OrderedService{Service: service, Position: position}
	}
}

// orderedServices lists the services in the order of starting. The caller holds the lock.
func (a *agent) orderedServices() (services []driver.Service) {
	for _, ordered := range slices.SortedFunc(maps.Values(a.services),
		func(x, y driver.OrderedService) int { return x.Position - y.Position }) {
		services = append(services, ordered.Service)
	}
	return services
}

// stopService returns once nothing is left of a service.
func (a *agent) stopService(name string) error {
	a.mu.Lock()
	latest := a.runs[name]
	if latest == nil {
		a.mu.Unlock()
		return nil
	}
	latest.run.stopped = true
	if own, err := signal.ParseSignal(latest.run.process.Service.StopSignal); err == nil && latest.Running {
		_ = unix.Kill(latest.pid, own)
	}
	a.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), process.StopGrace)
	defer cancel()
	if latest.run.process.Service.StopSignal != "" {
		select {
		case <-latest.exited:
		case <-ctx.Done():
		}
	}
	if a.signalFamily(latest, unix.SIGTERM) {
		pollUntil(process.StopGrace, func() bool { return ctx.Err() != nil || len(a.family(latest)) == 0 })
	}
	if err := a.killFamily(latest); err != nil {
		return err
	}
	<-latest.exited
	return nil
}

// shutdown asks the services to end, last first, and then every other process. Each has process.StopGrace.
func (a *agent) shutdown() Settings {
	a.mu.Lock()
	a.stopping = true
	settings, services := a.settings(), a.orderedServices()
	a.mu.Unlock()
	for _, service := range slices.Backward(services) {
		_ = a.stopService(service.Name)
	}
	_ = unix.Kill(-1, unix.SIGTERM)
	pollUntil(process.StopGrace, func() bool { return len(workload()) == 0 })
	return settings
}
