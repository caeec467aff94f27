package driver

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
)

// Redeploy says how a sandbox takes new files and variables.
type Redeploy struct {
	Steps []string
}

// What a sandbox keeps of its deployments. A copy of its disk has them too, so each names the sandbox that it is about.
const (
	DeploymentDir = "/.sandbox-deploy"
	// ManifestPath lists what the file blocks have written.
	ManifestPath = DeploymentDir + "/manifest"
	// OriginalsDir holds, by their paths, the files that the blocks have overwritten. One comes back when its block lets go of it.
	OriginalsDir = DeploymentDir + "/originals"
	// RevisionPath names the latest deployment.
	RevisionPath = DeploymentDir + "/revision"
)

// Deployer changes a running sandbox's files and variables, and can undo that.
type Deployer interface {
	// SetVariables changes the environment of every later process. Secrets that it replaces stay masked.
	SetVariables(ctx context.Context, id string, set Variables, unset []string) error
	// BeginDeployment first undoes a deployment that was cut short. The services are the sandbox's until the commit.
	BeginDeployment(ctx context.Context, id string, services []Service) (Deployment, error)
}

// Deployment is a change that is undone unless it is committed: at once where the sandbox has an agent,
// which also brings the services back, and otherwise by the next deployment.
type Deployment interface {
	// Manifest returns what ManifestPath held at the beginning, or nothing.
	Manifest() []byte
	// Replace saves what is at the paths concerned, removes some or brings back their originals, and extracts
	// a tar as Transfers does. It is called once.
	Replace(ctx context.Context, paths PathChanges, tar io.Reader) error
	// HoldRequests makes new inbound requests wait until the end, and lets those in progress finish, where the platform can.
	HoldRequests(ctx context.Context) error
	// Commit keeps the change, with these as the sandbox's services. The revision is the one that Replace has written.
	Commit(ctx context.Context, services []Service, revision string) error
	// Rollback brings back the files and variables.
	Rollback(ctx context.Context) error
	Close()
}

// PathChanges are the absolute paths that a deployment touches. That of a directory ends in a slash.
type PathChanges struct {
	Written []string
	// Removed has children before their parents. A directory that still has contents stays.
	Removed []string
}

// Touched lists the paths and all their parents, parents first.
func (c PathChanges) Touched() []string {
	touched := map[string]bool{}
	for _, name := range slices.Concat(c.Written, c.Removed) {
		for ; len(name) > 1 && !touched[name]; name = name[:strings.LastIndexByte(name[:len(name)-1], '/')+1] {
			touched[name] = true
		}
	}
	return slices.Sorted(maps.Keys(touched))
}

// RevisionReader reads RevisionPath without waking or running anything.
type RevisionReader interface {
	Revision(ctx context.Context, id string) (string, error)
}
