package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/await"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/wait"
)

// Part is a set of the things that can change in a sandbox.
type Part uint8

// The parts of a sandbox.
const (
	// PartRecord is the name, the labels and the deadline.
	PartRecord Part = 1 << iota
	// PartSettings is what a driver.Reconfigurer changes.
	PartSettings
	PartServices
	// PartContents is the files and the plain variables.
	PartContents
	PartSecrets
	// Deployed are the parts that change together or not at all.
	Deployed = PartServices | PartContents | PartSecrets
)

// Has reports whether the set has any of some parts.
func (p Part) Has(parts Part) bool { return p&parts != 0 }

// Rollout brings an existing sandbox to its plan.
type Rollout struct {
	Spec driver.Spec
	// Changed are the parts in which Spec differs from Previous. That has no secrets, and PreviousSecrets are their names.
	Changed         Part
	Previous        driver.Spec
	PreviousSecrets []string
	// Change is the new PartRecord.
	Change driver.Change
	// KnownRevision is that of the latest deployment that the caller knows of.
	KnownRevision string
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
	// Configured reports that all but the deployed parts are as planned.
	Configured bool
	// Deploying reports that a deployment began, and NewRevision is set if it was committed.
	Deploying   bool
	NewRevision string
}

// job is a create or an update in progress.
type job struct {
	*Client
	Rollout
	Outcome
	creating bool
	// services are those of Spec, with the image's command filled in.
	services []driver.Service
	// staleServices means that services which run have other URLs than the sandbox.
	staleServices bool
}

// steps is the one path of a create, an update and a resume. Each step does only what is missing.
func steps() []func(*job, context.Context) error {
	return []func(*job, context.Context) error{
		(*job).boot,
		(*job).resume,
		(*job).applyChange,
		(*job).reconfigure,
		(*job).awaitBoot,
		(*job).exportURLs,
		(*job).resolveServices,
		(*job).writeFiles,
		(*job).runSetup,
		(*job).deploy,
		(*job).startServices,
	}
}

func (j *job) run(ctx context.Context) error {
	// Only the present secrets are known, so a resume ahead of a deployment has those.
	j.Previous.Variables.Secret = j.Spec.Variables.Secret
	j.Spec, j.Previous = j.withDefaults(j.Spec), j.withDefaults(j.Previous)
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
	if problems := c.Check(spec); len(problems) > 0 {
		return driver.Sandbox{}, problems[0]
	}
	j := &job{Client: c, Rollout: Rollout{Spec: spec}, creating: true}
	err := j.run(ctx)
	if confirmer, ok := c.platform.(driver.Confirmer); ok && j.ID != "" && !spec.Disposable {
		ctx, cancel := wait.WithGracePeriod(ctx)
		defer cancel()
		err = cmp.Or(err, confirmer.Confirm(ctx, j.ID, j.Spec.Lifetime))
	}
	return j.Sandbox, err
}

// Converge makes a sandbox run as planned: it resumes it if it has stopped, even since the plan,
// applies the changes, and starts the services that do not run.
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
	spec.Variables, spec.Files = c.resolve(spec.Variables), slices.Clone(spec.Files)
	for index := range spec.Files {
		spec.Files[index].Mounts = spec.Mounts
	}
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
	spec := j.Spec
	if j.Changed.Has(PartContents | PartSecrets) {
		spec.Variables = j.Previous.Variables // The deployment changes them, and can undo that.
	}
	warning, err := resumer.Resume(ctx, j.ID, spec)
	if err == nil {
		err = j.observe(ctx)
	}
	j.Warning = warning
	return err
}

func (j *job) applyChange(ctx context.Context) error {
	if !j.Changed.Has(PartRecord) {
		return nil
	}
	change := j.Change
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
	return j.Changed.Has(PartRecord) && !j.Resumed && !j.Change.ExpiresAt.IsZero() && j.Change.ExpiresAt.Before(time.Now())
}

func (j *job) reconfigure(ctx context.Context) error {
	reconfigurer, ok := j.platform.(driver.Reconfigurer)
	if !ok || !j.Changed.Has(PartSettings) || j.endsNow() {
		return nil
	}
	defer j.forgetListing()
	before := j.URLs
	if err := reconfigurer.Reconfigure(ctx, j.ID, j.Previous, j.Spec); err != nil {
		return err
	}
	err := j.observe(ctx)
	for number, url := range j.URLs {
		j.staleServices = j.staleServices || before[number] != "" && before[number] != url
	}
	return err
}

func (j *job) awaitBoot(ctx context.Context) (err error) {
	warning := j.Warning
	j.Sandbox, err = await.Boot(ctx, j.platform, j.Sandbox, j.Spec.Network.Ports)
	j.Warning = warning
	// A platform may publish ports of its own, which the plan did not show.
	maps.DeleteFunc(j.URLs, func(number int, _ string) bool {
		return !slices.ContainsFunc(j.Spec.Network.Ports, func(port driver.Port) bool { return port.Number == number })
	})
	return err
}

// exportURLs lets the sandbox's commands see its URLs.
func (j *job) exportURLs(ctx context.Context) error {
	deployer, ok := j.platform.(driver.Deployer)
	if !ok || j.Outdated || j.endsNow() || !j.creating && !j.Resumed && !j.Changed.Has(PartSettings) {
		return nil
	}
	urls := j.urlVariables()
	var closed []string
	for _, port := range j.Previous.Network.Ports {
		if name := driver.URLVariable(port.Number); urls[name] == "" && !hasVariable(j.Spec.Variables, name) {
			closed = append(closed, name)
		}
	}
	if len(urls)+len(closed) == 0 {
		return nil
	}
	return deployer.SetVariables(ctx, j.ID, driver.Variables{Plain: urls}, closed)
}

// urlVariables leaves out a name that the configuration gives a value of its own.
func (j *job) urlVariables() map[string]string {
	urls := map[string]string{}
	for _, port := range j.Spec.Network.Ports {
		if name := driver.URLVariable(port.Number); !hasVariable(j.Spec.Variables, name) {
			urls[name] = j.URLs[port.Number]
		}
	}
	return urls
}

func hasVariable(variables driver.Variables, name string) bool {
	_, plain := variables.Plain[name]
	return plain || slices.Contains(variables.SecretNames(), name)
}

func (j *job) resolveServices(ctx context.Context) (err error) {
	j.Configured = true
	reader, ok := j.platform.(driver.CommandReader)
	if ok && slices.ContainsFunc(slices.Concat(j.Spec.Services, j.Previous.Services), driver.Service.RunsImageCommand) {
		if j.ImageCommand, err = reader.ImageCommand(ctx, j.ID); err != nil {
			return driver.WithAttribute("service", err)
		}
	}
	j.services, err = process.ApplyImage(j.Spec, j.ImageCommand)
	return err
}

func (j *job) writeFiles(ctx context.Context) error {
	if !j.creating {
		return nil
	}
	return j.upload(ctx, j.ID, j.Spec.Files, !j.Spec.Disposable && j.Supports(driver.FeatureRedeploy))
}

func (j *job) runSetup(ctx context.Context) error {
	if !j.creating || len(j.Spec.Setup) == 0 {
		return nil
	}
	runner, err := j.runner(ctx, j.ID, j.Spec.Variables.SecretValues())
	if err != nil {
		return err
	}
	return runner.RunSteps(ctx, "setup", j.Spec.Setup)
}

// startServices leaves a platform that runs no commands to start them in Create.
func (j *job) startServices(ctx context.Context) error {
	wanted := j.creating || j.Resumed || j.StartServices || j.Supports(driver.FeatureServiceStatus)
	if !wanted || j.NewRevision != "" || len(j.services) == 0 || !j.Supports(driver.FeatureExec) || j.endsNow() {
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
	return runner.StartServices(ctx, j.services, sessions)
}
