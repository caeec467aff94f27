// Package agent is PID 1 of a sandbox, and its client. The agent runs commands and services, masks
// and keeps their output, and moves files. It lives with the workload, so its callers do not trust it.
package agent

import (
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wire"
)

// Role is the first argument that makes the provider's binary an agent.
const Role = "agent"

// CapabilityMasking is announced by an agent that masks secrets in all output.
const CapabilityMasking wire.Capability = "masking"

// request is a call. One field is set.
type request struct {
	Hello     bool           `json:"hello,omitempty"`
	Configure *Config        `json:"configure,omitempty"`
	Status    bool           `json:"status,omitempty"`
	Secrets   bool           `json:"secrets,omitempty"` // Only for an agent without CapabilityMasking.
	Start     *Process       `json:"start,omitempty"`
	Attach    string         `json:"attach,omitempty"`
	Output    string         `json:"output,omitempty"`
	Signal    *signalRequest `json:"signal,omitempty"`
	Upload    bool           `json:"upload,omitempty"`
	Download  string         `json:"download,omitempty"`
	Dial      *Dial          `json:"dial,omitempty"`
	Shell     *Terminal      `json:"shell,omitempty"`
	Quiesce   bool           `json:"quiesce,omitempty"`
	Pause     bool           `json:"pause,omitempty"`
	Shutdown  bool           `json:"shutdown,omitempty"`

	StopService  string          `json:"stop_service,omitempty"`
	Probe        int             `json:"probe,omitempty"`
	SetVariables *variableChange `json:"set_variables,omitempty"`
	Deploy       *deployStart    `json:"deploy,omitempty"`
	Revision     bool            `json:"revision,omitempty"`
	CheckUser    string          `json:"check_user,omitempty"`

	// These are for an agent in a pod.
	AwaitNetwork *NetworkState `json:"await_network,omitempty"`
	Publish      *publication  `json:"publish,omitempty"`
	Capture      *capture      `json:"capture,omitempty"`
}

// Config is what an agent is told as its sandbox boots. It is kept only in memory.
type Config struct {
	Settings
	// Env is the base's environment, under the variables.
	Env []string `json:"env"`
	// Workdir is empty for the home of each command's user.
	Workdir string `json:"workdir"`
	User    string `json:"user,omitempty"`
	// Unowned are the directories that mounting volumes has made. They go to User.
	Unowned []string `json:"unowned,omitempty"`
	// Memory is the sandbox's limit in bytes, or zero. The output that the agent keeps counts toward it.
	Memory int64 `json:"memory,omitempty"`
}

// Settings is what can change while a sandbox runs. The agent hands it back as it shuts down, for a restart.
type Settings struct {
	Variables map[string]string `json:"variables,omitempty"`
	// Secrets are masked in the output of every process.
	Secrets []string `json:"secrets,omitempty"`
	// Services are in the order of starting. The agent does not start them by itself.
	Services []driver.Service `json:"services,omitempty"`
}

type variableChange struct {
	Set     map[string]string `json:"set"`
	Unset   []string          `json:"unset"`
	Secrets []string          `json:"secrets"`
}

// deployStart opens a deployment, which lasts as long as its connection. The reply is the manifest, as Data.
type deployStart struct {
	Services []driver.Service `json:"services"`
}

// deployStep is a call within a deployment.
type deployStep struct {
	Action deployAction `json:"action"`
	// Services are for actionCommit.
	Services []driver.Service `json:"services,omitempty"`
}

type deployAction string

const (
	// actionReplace is followed by three bodies: the paths touched, the paths to remove, and a tar. Each path ends in NUL.
	actionReplace  deployAction = "replace"
	actionHold     deployAction = "hold"
	actionCommit   deployAction = "commit"
	actionRollback deployAction = "rollback"
)

// Process is a command to start.
type Process struct {
	Session  string            `json:"session"`
	Argv     []string          `json:"argv"`
	Workdir  string            `json:"workdir,omitempty"`
	User     string            `json:"user,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Detached bool              `json:"detached,omitempty"`
	// Secrets are masked from now on in the output of every process.
	Secrets []string `json:"secrets,omitempty"`
	// Service defines the service that the process is. If that runs already, the call follows it and starts nothing.
	Service *driver.OrderedService `json:"service,omitempty"`
}

// Account is a user's IDs.
type Account struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
}

type signalRequest struct {
	Session string        `json:"session"`
	Signal  driver.Signal `json:"signal"`
}

// Status is what an agent is doing.
type Status struct {
	// Idle is how long ago the last command or transfer ended.
	Idle time.Duration `json:"idle_ns"`
	// Sessions are the processes that run, and the latest run of each service.
	Sessions []Session `json:"sessions"`
}

// Session is a running or ended process.
type Session struct {
	Name     string `json:"name"`
	Service  string `json:"service,omitempty"`
	Running  bool   `json:"running"`
	ExitCode int    `json:"exit_code"`
}

type exit struct {
	Code      int  `json:"code"`
	Truncated bool `json:"truncated,omitempty"`
}

type done struct{}

// Dial is a connection to a port on the sandbox's loopback.
type Dial struct {
	Port int `json:"port"`
	// Active makes the connection hold off the idle timeout for as long as it is open, as a command does.
	// Any other is a request to a public port, and waits while services restart.
	Active bool `json:"active,omitempty"`
}

// Terminal is the terminal of an interactive shell. It is sent again when its size changes.
type Terminal struct {
	Name    string `json:"name"`
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}
