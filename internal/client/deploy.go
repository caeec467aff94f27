package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/files"
	"terraform-provider-sandbox/internal/support/wait"
)

const (
	// revertTimeout is how long the old version has to come back, even in a run that is ending.
	revertTimeout = 2 * time.Minute
	// revivalTimeout is how long old services that are down have to start, for the steps that may need them.
	revivalTimeout = time.Minute
)

// Revision returns the name of a sandbox's latest deployment, or "" if it has had none or the platform cannot say.
func (c *Client) Revision(ctx context.Context, sandbox driver.Sandbox) (string, error) {
	reader, ok := c.platform.(driver.RevisionReader)
	if !ok || sandbox.Outdated || sandbox.Status != driver.StatusRunning {
		return "", nil
	}
	text, err := reader.Revision(ctx, sandbox.ID)
	if owner, revision, _ := strings.Cut(text, " "); owner == sandbox.ID {
		return revision, err
	}
	return "", err
}

// hasOtherRevision reports a deployment that the caller has not heard of, as when its run was killed at the very end.
func (c *Client) hasOtherRevision(ctx context.Context, sandbox driver.Sandbox, known string) (bool, error) {
	if sandbox.Vouched != nil && sandbox.Vouched.Revision == known {
		return false, nil
	}
	actual, err := c.Revision(ctx, sandbox)
	return actual != "" && actual != known, err
}

// rollover is a deployment in progress.
type rollover struct {
	*job
	driver.Deployment
	deployer driver.Deployer
	runner   process.Runner
	old      []driver.Service
	revision string
}

// deploy changes the files, variables and services together, or leaves them as they were.
func (j *job) deploy(ctx context.Context) error {
	if j.creating || j.endsNow() {
		return nil
	}
	unrecorded, err := j.hasOtherRevision(ctx, j.Sandbox, j.KnownRevision)
	if unrecorded {
		j.Changed |= Deployed
	}
	if err != nil || !j.Changed.Has(Deployed) && !j.staleServices {
		return err
	}
	if j.Outdated {
		return driver.ErrOutdated
	}
	r := &rollover{job: j, revision: driver.RandomName(16)}
	r.old, _ = process.ApplyImage(j.Previous, j.ImageCommand)
	if r.deployer, err = implementation[driver.Deployer](j.Client, driver.FeatureRedeploy); err != nil {
		return err
	}
	if r.runner, err = j.runner(ctx, j.ID, j.Spec.Variables.SecretValues()); err != nil {
		return err
	}
	if r.Deployment, err = r.deployer.BeginDeployment(ctx, j.ID, r.old); err != nil {
		return err
	}
	defer r.Close()
	j.Deploying = true
	return r.commitOrRevert(ctx)
}

func (r *rollover) commitOrRevert(ctx context.Context) error {
	before, err := r.reviveOld(ctx)
	if err != nil {
		return err
	}
	if err = r.advance(ctx); err == nil {
		r.NewRevision = r.revision
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), revertTimeout, errors.New("it took too long"))
	defer cancel()
	if revertErr := r.runner.Revert(ctx, r.old, before, r.Rollback); revertErr != nil {
		return fmt.Errorf("%w\n\nBringing the previous version back failed too: %s", err, revertErr.Error())
	}
	if r.Resumed && r.Changed.Has(PartSecrets) {
		return fmt.Errorf("%w\n\nThe previous files and services are back, with the new secrets: the old ones went when the sandbox "+
			"stopped. The next apply tries again", err)
	}
	return fmt.Errorf("%w\n\nThe previous version is back, and the next apply tries again", err)
}

func (r *rollover) steps() []string {
	if r.Spec.Redeploy == nil || !r.Changed.Has(PartContents|PartSecrets) {
		return nil
	}
	return r.Spec.Redeploy.Steps
}

// reviveOld tries to start the old services that are down, since a step may need one. It returns the sessions after that.
func (r *rollover) reviveOld(ctx context.Context) ([]driver.Session, error) {
	sessions, err := r.runner.Processes.Sessions(ctx, r.ID)
	down := func(service driver.Service) bool { return !process.LatestRun(sessions, service.Name).Running }
	if err != nil || len(r.steps()) == 0 || !slices.ContainsFunc(r.old, down) {
		return sessions, err
	}
	reviving, cancel := context.WithTimeout(ctx, revivalTimeout)
	defer cancel()
	_ = r.runner.StartServices(reviving, r.old, sessions) // This deployment may be what mends them.
	return r.runner.Processes.Sessions(ctx, r.ID)
}

func (r *rollover) advance(ctx context.Context) error {
	manifest, found := files.ReadManifest(r.Manifest(), r.ID)
	if err := sendingFailed(r.replaceFiles(ctx, manifest, found)); err != nil {
		return err
	}
	if err := r.setVariables(ctx, manifest.Variables); err != nil {
		return err
	}
	if err := r.runner.RunSteps(ctx, "redeploy.0.steps", r.steps()); err != nil {
		return err
	}
	if err := r.restartServices(ctx); err != nil {
		return err
	}
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	return r.Commit(ctx, r.services, r.revision)
}

func (r *rollover) replaceFiles(ctx context.Context, manifest files.Manifest, found bool) (err error) {
	upload := &files.Upload{}
	if r.Changed.Has(PartContents | PartSecrets) {
		if !found && len(r.Previous.Files) > 0 {
			r.Warning = "an older version of the provider wrote its files and kept no list of them, so those that have since " +
				"left the source are still there. Later redeploys remove what they sent; -replace starts afresh"
		}
		manifest.Variables = variableNames(r.Spec.Variables)
		if upload, err = files.NewChanges(ctx, r.Spec.Files, manifest); err != nil {
			return err
		}
		defer upload.Close()
	}
	upload.Add(driver.RevisionPath, r.ID+" "+r.revision)
	return files.Pipe(upload.WriteTar, func(tar io.Reader) error { return r.Replace(ctx, upload.Paths(), tar) })
}

func variableNames(variables driver.Variables) []string {
	return slices.AppendSeq(variables.SecretNames(), maps.Keys(variables.Plain))
}

// setVariables sends the secrets only if their change was asked for.
func (r *rollover) setVariables(ctx context.Context, deployed []string) error {
	if !r.Changed.Has(PartContents | PartSecrets) {
		return nil
	}
	set := driver.Variables{Plain: r.urlVariables()}
	maps.Copy(set.Plain, r.Spec.Variables.Plain)
	if r.Changed.Has(PartSecrets) {
		set.Secret, set.SecretParts = r.Spec.Variables.Secret, r.Spec.Variables.SecretParts
	}
	kept := slices.AppendSeq(variableNames(r.Spec.Variables), maps.Keys(set.Plain))
	had := slices.Concat(deployed, r.PreviousSecrets, variableNames(r.Previous.Variables))
	unset := slices.DeleteFunc(had, func(name string) bool { return slices.Contains(kept, name) })
	if len(r.Spec.Variables.SecretNames()) == 0 {
		unset = append(unset, driver.SecretNamesVariable)
	}
	return r.deployer.SetVariables(ctx, r.ID, set, unset)
}

// restartServices stops, last first, the services that are changed or have stale files or variables. It starts those that do not run.
func (r *rollover) restartServices(ctx context.Context) error {
	sessions, err := r.runner.Processes.Sessions(ctx, r.ID)
	if err != nil {
		return err
	}
	all := r.staleServices || r.Changed.Has(PartContents|PartSecrets)
	var stopping []string
	for _, service := range r.old {
		if all || !slices.ContainsFunc(r.services, service.Equal) {
			stopping = append(stopping, service.Name)
		}
	}
	for _, session := range sessions {
		// A deployment that no state recorded may have started services that are neither old nor new.
		known := slices.ContainsFunc(r.old, func(service driver.Service) bool { return service.Name == session.Service })
		if session.Service != "" && session.Running && !known {
			stopping = append(stopping, session.Service)
		}
	}
	if len(stopping) > 0 {
		if err := r.HoldRequests(ctx); err != nil {
			return err
		}
		for _, name := range slices.Backward(stopping) {
			if err := r.runner.StopService(ctx, name, sessions); err != nil {
				return err
			}
		}
		sessions = slices.DeleteFunc(sessions, func(session driver.Session) bool { return slices.Contains(stopping, session.Service) })
	}
	return r.runner.StartServices(ctx, r.services, sessions)
}
