package driver

import (
	"slices"
	"time"
)

// Status is the state of a sandbox.
type Status string

// The states of a sandbox. Drivers report the first four; the client derives the rest.
const (
	StatusCreating Status = "creating"
	StatusRunning  Status = "running"
	StatusStopped  Status = "stopped"
	StatusFailed   Status = "failed"
	StatusDegraded Status = "degraded"
	StatusExpired  Status = "expired"
)

// Sandbox is what a platform reports. What it does not give is left zero.
type Sandbox struct {
	ID          string
	Name        string
	Labels      map[string]string
	Status      Status
	Failure     string // Why it failed, where the platform says.
	Warning     string // What a create could not give, for the user to know.
	Image       string
	ImageDigest string
	// ImageCommand is nil where the platform itself runs the image's command, has no images, or is a CommandReader.
	ImageCommand     *ImageCommand
	User             string // Root where it has none and the platform can tell.
	Mounts           []Mount
	Isolation        Isolation // Where the platform has more than one class.
	Region           string
	CreatedAt        time.Time
	ExpiresAt        time.Time
	OnExpiry         ExpiryAction
	Enforcement      Enforcement
	Private          bool // It is on the private network.
	NetworkName      string
	Hostname         string
	EgressRestricted bool
	URLs             map[int]string
	PrivateAddress   string
	ConnectCommand   string
	// Outdated means that an older version of the provider runs it, so it takes no Reconfigure and no deployment.
	Outdated bool
	// Vouched is set where asking the sandbox itself would cost a request.
	Vouched *Vouched
	// Drifted means that the driver's settings would now publish its ports otherwise. Reconfigure mends that.
	Drifted bool
}

// Vouched is what a platform knows of a sandbox without asking it.
type Vouched struct {
	// ServicesRun is false if some may not.
	ServicesRun bool
	// Revision is that of the latest deployment that may have been committed.
	Revision string
}

// Publishes tells whether each of the ports has its URL.
func (s Sandbox) Publishes(ports []Port) bool {
	return !slices.ContainsFunc(ports, func(port Port) bool { return s.URLs[port.Number] == "" })
}

// Filter picks sandboxes. Each zero field picks all.
type Filter struct {
	Name   string
	Status Status
	Labels map[string]string
}

// Matches reports whether the filter picks a sandbox.
func (f Filter) Matches(sandbox Sandbox) bool {
	for key, want := range f.Labels {
		if value, has := sandbox.Labels[key]; !has || value != want {
			return false
		}
	}
	return (f.Name == "" || sandbox.Named(f.Name)) && (f.Status == "" || sandbox.Status == f.Status)
}
