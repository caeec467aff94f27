package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/await"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
)

// Rollout brings an existing sandbox to its plan.
type Rollout struct {
	Spec driver.Spec
	// Change is nil if the name, labels and deadline stay as they are.
	Change *driver.Change
	// FinishResume resumes even a running sandbox, whose last resume failed part-way.
	FinishResume bool
	// StartServices looks for dead services even where that costs a command.
	StartServices bool
}

// Outcome is where a rollout ended.
type Outcome struct {
	driver.Sandbox
	// Resumed reports that the sandbox was stopped, and that a resume began.
	Resumed bool
}

// job is a create or an update in progress.
type job struct {
	*Client
	Rollout
	Outcome
	creating bool
	// stepsAttribute is the attribute that holds Spec.Setup.
	stepsAttribute string
}

// steps is the one path of a create, an update and a resume. Each step does only what is missing.
func steps() []func(*job, context.Context) error {
	return []func(*job, context.Context) error{
		(*job).boot,
		(*job).resume,
		(*job).applyChange,
		(*job).awaitBoot,
		(*job).writeFiles,
		(*job).runSetup,
		(*job).startServices,
	}
}

func (j *job) run(ctx context.Context) error {
	j.Spec = j.withDefaults(j.Spec)
	for _, step := range steps() {
		if err := step(j, ctx); err != nil {
			return err
		}
	}
	return nil
}

// Create boots a sandbox, writes its files, runs its setup and starts its services.
// With an error it still returns the ID of a sandbox that may exist.
func (c *Client) Create(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	return c.create(ctx, spec, "setup")
}

func (c *Client) create(ctx context.Context, spec driver.Spec, stepsAttribute string) (driver.Sandbox, error) {
	if problems := c.Check(spec); len(problems) > 0 {
		return driver.Sandbox{}, problems[0]
	}
	j := &job{Client: c, Rollout: Rollout{Spec: spec}, creating: true, stepsAttribute: stepsAttribute}
	err := j.run(ctx)
	if confirmer, ok := c.platform.(driver.Confirmer); ok && j.ID != "" && !spec.Disposable {
		ctx, cancel := wait.WithGracePeriod(ctx)
		defer cancel()
		err = cmp.Or(err, confirmer.Confirm(ctx, j.ID, j.Spec.Lifetime))
	}
	return j.Sandbox, err
}

// Converge makes a sandbox run as planned: it resumes it if it has stopped, even since the plan,
// applies the change, and starts the services that do not run.
func (c *Client) Converge(ctx context.Context, id string, rollout Rollout) (Outcome, error) {
	j := &job{Client: c, Rollout: rollout, Outcome: Outcome{Sandbox: driver.Sandbox{ID: id}}}
	err := j.run(ctx)
	return j.Outcome, err
}

// withDefaults fills in a spec's defaults and resolves its references.
func (c *Client) withDefaults(spec driver.Spec) driver.Spec {
	capabilities := c.Capabilities(spec.Boot.Kind)
	spec.Lifetime.TTL = cmp.Or(spec.Lifetime.TTL, capabilities.DefaultTTL)
	spec.Lifetime.OnExpiry = cmp.Or(spec.Lifetime.OnExpiry, driver.ExpiryDelete)
	spec.Workdir = cmp.Or(spec.Workdir, spec.Boot.Template.Workdir)
	if spec.Boot.Kind == driver.BootDefault && capabilities.DefaultImage != "" {
		spec.Boot = driver.Boot{Kind: driver.BootImage, Image: capabilities.DefaultImage}
	}
	if names := spec.Variables.SecretNames(); len(names) > 0 {
		plain := map[string]string{driver.SecretNamesVariable: strings.Join(names, " ")}
		maps.Copy(plain, spec.Variables.Plain)
		spec.Variables.Plain = plain
	}
	spec.Variables = c.resolve(spec.Variables)
	return spec
}

func (j *job) boot(ctx context.Context) (err error) {
	if !j.creating {
		return j.observe(ctx)
	}
	// Only the platform has the values of references that it resolves.
	if j.Sandbox, err = j.bootSource(ctx, j.Spec); err == nil && len(j.Spec.Variables.References) == 0 {
		j.secrets.set(j.ID, driver.Secrets{Values: j.Spec.Variables.SecretValues()})
	}
	return err
}

func (j *job) observe(ctx context.Context) error {
	latest, err := j.platform.Get(ctx, j.ID)
	if err == nil {
		j.Sandbox = latest
	}
	return err
}

func (j *job) resume(ctx context.Context) error {
	resumer, ok := j.platform.(driver.Resumer)
	if !ok || j.Resumed || j.Status != driver.StatusStopped && !j.FinishResume {
		return nil
	}
	j.Resumed = true
	j.secrets.forget(j.ID)
	warning, err := resumer.Resume(ctx, j.ID, j.Spec)
	if err == nil {
		err = j.observe(ctx)
	}
	j.Warning = warning
	return err
}

func (j *job) applyChange(ctx context.Context) error {
	if j.Change == nil {
		return nil
	}
	change := *j.Change
	if j.Resumed {
		change.TTL = 0 // The resume has set the deadline.
	}
	if err := j.Update(ctx, j.ID, change); err != nil || change.TTL == 0 || j.endsNow() {
		return err
	}
	// The old deadline may have passed while the new one was on its way.
	if err := j.observe(ctx); err != nil {
		return err
	}
	return j.resume(ctx)
}

// endsNow reports whether the change sets a deadline that has already passed.
func (j *job) endsNow() bool {
	return j.Change != nil && !j.Resumed && !j.Change.ExpiresAt.IsZero() && j.Change.ExpiresAt.Before(time.Now())
}

func (j *job) awaitBoot(ctx context.Context) (err error) {
	j.Sandbox, err = await.Boot(ctx, j.platform, j.Sandbox, j.Spec.Network.Ports)
	return err
}

func (j *job) writeFiles(ctx context.Context) error {
	if !j.creating {
		return nil
	}
	return j.upload(ctx, j.ID, j.Spec.Files)
}

func (j *job) runSetup(ctx context.Context) error {
	if !j.creating || len(j.Spec.Setup) == 0 {
		return nil
	}
	runner, err := j.runner(ctx, j.ID, j.Spec.Variables.SecretValues())
	if err != nil {
		return err
	}
	return runner.RunSteps(ctx, j.stepsAttribute, j.Spec.Setup)
}

// startServices leaves a platform that runs no commands to start them in Create.
func (j *job) startServices(ctx context.Context) error {
	wanted := j.creating || j.Resumed || j.StartServices || j.Supports(driver.FeatureServiceStatus)
	if !wanted || len(j.Spec.Services) == 0 || !j.Supports(driver.FeatureExec) || j.endsNow() {
		return nil
	}
	runner, err := j.runner(ctx, j.ID, j.Spec.Variables.SecretValues())
	var sessions []driver.Session
	if err == nil && !j.creating {
		sessions, err = runner.Processes.Sessions(ctx, j.ID)
	}
	if errors.Is(err, errors.ErrUnsupported) && !j.Resumed {
		return nil // Starting them blindly could start second copies.
	}
	if err != nil {
		return err
	}
	return runner.StartServices(ctx, j.Spec.Services, sessions)
}
