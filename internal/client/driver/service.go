package driver

import (
	"context"
	"reflect"
	"strings"
	"time"
)

// Service is a long-running process.
type Service struct {
	Name string `json:"name"`
	// Argv is nil for the image's own command, in which Args, unless nil, take the place of CMD.
	Argv         []string      `json:"argv"`
	Args         []string      `json:"-"`
	User         string        `json:"user,omitempty"`
	ReadyCommand string        `json:"ready_command,omitempty"`
	ReadyPort    int           `json:"ready_port,omitempty"`
	Restart      RestartPolicy `json:"restart,omitempty"`

	// These come from an image.
	Workdir string `json:"workdir,omitempty"`
	// StopSignal goes to the service's first process alone, ahead of the TERM to all of them.
	StopSignal string       `json:"stop_signal,omitempty"`
	Health     *HealthCheck `json:"health,omitempty"`
}

// RunsImageCommand reports whether the service has no command of its own.
func (s Service) RunsImageCommand() bool { return s.Argv == nil }

// HasReadyCheck reports whether something other than time says that the service is ready.
func (s Service) HasReadyCheck() bool {
	return s.ReadyCommand != "" || s.ReadyPort != 0 || s.Health != nil
}

// Equal reports whether two definitions are the same.
func (s Service) Equal(other Service) bool { return reflect.DeepEqual(s, other) }

// RestartPolicy says when a service that has ended starts again by itself. Empty is never.
type RestartPolicy string

// The policies that restart a service.
const (
	RestartOnFailure RestartPolicy = "on_failure"
	RestartAlways    RestartPolicy = "always"
)

// OrderedService is a service with its place in the order of starting.
type OrderedService struct {
	Service
	Position int `json:"position"`
}

// ImageCommand is what an image says about running it.
type ImageCommand struct {
	Entrypoint []string     `json:"entrypoint,omitempty"`
	Cmd        []string     `json:"cmd,omitempty"`
	User       string       `json:"user,omitempty"`
	Workdir    string       `json:"workdir,omitempty"`
	StopSignal string       `json:"stop_signal,omitempty"`
	Health     *HealthCheck `json:"health,omitempty"`
}

// HealthCheck is an image's test of its command.
type HealthCheck struct {
	Argv []string `json:"argv"`
	// Timeout bounds one try, and Deadline the time until one passes.
	Timeout  time.Duration `json:"timeout_ns"`
	Deadline time.Duration `json:"deadline_ns"`
}

// ServiceStopper is Processes that knows each service's stop signal and restart policy.
type ServiceStopper interface {
	// StopService returns once a service has ended for good.
	StopService(ctx context.Context, id, service string) error
}

// PortProber is Processes that can try a port with no program in the sandbox.
type PortProber interface {
	Accepts(ctx context.Context, id string, port int) (bool, error)
}

const (
	servicePrefix       = "service-"
	serviceSuffixLength = 8
)

// ServiceSession returns a fresh session name for a run of a service.
func ServiceSession(service string) string {
	return servicePrefix + service + "-" + RandomName(serviceSuffixLength)
}

// ServiceOf reads the service back from a session's name, for a platform that stores nothing else.
func ServiceOf(session string) string {
	rest, found := strings.CutPrefix(session, servicePrefix)
	if end := len(rest) - serviceSuffixLength - 1; found && end > 0 && strings.LastIndexByte(rest, '-') == end {
		return rest[:end]
	}
	return ""
}
