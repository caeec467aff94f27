package docker

import "time"

// This file holds all that Docker's published v0 reference does not state: paths and fields that
// are carried over from v1, its SDK guides or its CLI. "make test-live" compares them with the
// service's own OpenAPI document, and the Docker guide lists them.

// Route is one operation. A "{}" in its path stands for an ID.
type Route struct {
	// Does names it in logs and errors.
	Does   string
	Method string
	Path   string
	// Keyed means that it takes an Idempotency-Key, which the others refuse.
	Keyed bool
	// Sends and Reads are the inferred fields, queries and headers that the driver relies on.
	Sends, Reads []string
}

var (
	createSandbox = Route{"create the sandbox", "POST", "/v0/sandboxes", true, []string{"labels", "timeout_seconds"}, nil}
	getSandbox    = Route{"read the sandbox", "GET", "/v0/sandboxes/{}", false, nil, []string{"status", "expires_at"}}
	listSandboxes = Route{"list sandboxes", "GET",
		"/v0/sandboxes", false, []string{"limit", "page_cursor"}, []string{"sandboxes", "status", "next_page_cursor"}}
	renameSandbox = Route{"rename the sandbox", "PATCH", "/v0/sandboxes/{}", false, []string{"display_name"}, nil}
	startSandbox  = Route{"start the sandbox", "POST", "/v0/sandboxes/{}/start", false, nil, nil}
	renewSandbox  = Route{"renew the sandbox", "POST", "/v0/sandboxes/{}/renew-timeout", false, []string{"timeout_seconds"}, nil}
	createPort    = Route{"publish the port", "POST", "/v0/sandboxes/{}/ports", false, []string{"number", "protocol"}, nil}

	deletePort = Route{"close the port", "DELETE", "/v0/sandboxes/{}/ports/{}", false, nil, nil}

	createSnapshot = Route{"take a snapshot", "POST",
		"/v0/sandboxes/{}/snapshots", true, []string{"display_name", "capture_mode"}, []string{"id"}}
	getSnapshot   = Route{"read the snapshot", "GET", "/v0/snapshots/{}", false, nil, []string{"status", "failure"}}
	listSnapshots = Route{"list snapshots", "GET",
		"/v0/snapshots", false, []string{"limit", "page_cursor"}, []string{"id", "display_name", "status", "created_at"}}
	deleteSnapshot  = Route{"delete the snapshot", "DELETE", "/v0/snapshots/{}", false, nil, nil}
	restoreSnapshot = Route{"restore the snapshot", "POST", "/v0/snapshots/{}/restore", true, []string{"display_name"}, []string{"id"}}

	startProcess  = Route{"start the command", "POST", "/v0/sandboxes/{}/processes", true, []string{"user"}, []string{"id"}}
	listProcesses = Route{"list processes", "GET",
		"/v0/sandboxes/{}/processes", false, []string{"limit", "page_cursor"}, []string{"processes"}}
	getOutput     = Route{"read the command's output", "GET", "/v0/sandboxes/{}/processes/{}/output", false, nil, []string{"chunks"}}
	signalProcess = Route{"signal the command", "POST", "/v0/sandboxes/{}/processes/{}/signal", false, []string{"signal"}, nil}
)

// Inferred lists the routes of which something is inferred.
func Inferred() []Route {
	return []Route{
		createSandbox, getSandbox, listSandboxes, renameSandbox, startSandbox, renewSandbox, createPort, deletePort,
		createSnapshot, getSnapshot, listSnapshots, deleteSnapshot, restoreSnapshot,
		startProcess, listProcesses, getOutput, signalProcess,
	}
}

const (
	statusRunning  = "running"
	statusStopping = "stopping"
	statusStopped  = "stopped"
	statusStarting = "starting"
	statusDegraded = "degraded"
	statusDeleting = "deleting"
	statusFailed   = "failed"
	statusReady    = "ready"

	codeNotFound     = "not_found"
	codePrecondition = "failed_precondition"

	renameContentType = "application/merge-patch+json"

	longestTTL         = 24 * time.Hour
	shortestRestartTTL = time.Hour
)

type size struct {
	CPUs      int   `json:"cpus"`
	MemoryMiB int64 `json:"memory_mib"`
}

var sizes = []size{{1, 2048}, {2, 4096}, {4, 8192}, {8, 16384}, {16, 32768}}
