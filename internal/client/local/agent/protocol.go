// Package agent is PID 1 of a local sandbox, and its client. The agent runs commands, keeps
// their output and moves files. It lives with the workload, so its callers do not trust it.
package agent

import (
	"time"

	"terraform-provider-sandbox/internal/client"
)

// request is a call. One field is set.
type request struct {
	Configure *Config        `json:"configure,omitempty"`
	Status    bool           `json:"status,omitempty"`
	Secrets   bool           `json:"secrets,omitempty"`
	Start     *Process       `json:"start,omitempty"`
	Attach    string         `json:"attach,omitempty"`
	Output    string         `json:"output,omitempty"`
	Signal    *signalRequest `json:"signal,omitempty"`
	Upload    bool           `json:"upload,omitempty"`
	Download  string         `json:"download,omitempty"`
	Dial      *Dial          `json:"dial,omitempty"`
	Shell     *Terminal      `json:"shell,omitempty"`
	Pause     bool           `json:"pause,omitempty"`
}

// Config is what every command gets. It is kept only in memory.
type Config struct {
	Env     []string `json:"env"`
	Workdir string   `json:"workdir"`
}

// Process is a command to start.
type Process struct {
	Session  string            `json:"session"`
	Argv     []string          `json:"argv"`
	Workdir  string            `json:"workdir,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Detached bool              `json:"detached,omitempty"`
}

type signalRequest struct {
	Session string        `json:"session"`
	Signal  client.Signal `json:"signal"`
}

// Status is what an agent is doing.
type Status struct {
	// Idle is how long ago the last command or transfer ended.
	Idle     time.Duration `json:"idle_ns"`
	Sessions []Session     `json:"sessions"`
}

// Session is a running or recently ended process.
type Session struct {
	Name     string `json:"name"`
	Running  bool   `json:"running"`
	ExitCode int    `json:"exit_code"`
	// ServiceArgv is set for a service, so that a restart can start it again.
	ServiceArgv []string `json:"service_argv,omitempty"`
}

type exit struct {
	Code      int  `json:"code"`
	Truncated bool `json:"truncated,omitempty"`
}

type done struct{}

// Dial is a connection to a port on the sandbox's loopback.
type Dial struct {
	Port int `json:"port"`
	// Active makes the connection hold off the idle timeout, as a command does.
	Active bool `json:"active,omitempty"`
}

// Terminal is the terminal of an interactive shell. It is sent again when its size changes.
type Terminal struct {
	Name    string `json:"name"`
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}
