package client

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"terraform-provider-sandbox/internal/client/output"
)

// Create boots a sandbox, writes its files, runs its setup and starts its services.
// With an error it still returns the ID of a sandbox that may exist.
func (c *Client) Create(ctx context.Context, spec Spec) (Sandbox, error) {
	return c.create(ctx, spec, "setup")
}

func (c *Client) create(ctx context.Context, spec Spec, stepsAttribute string) (Sandbox, error) {
	if problems := c.Check(spec); len(problems) > 0 {
		return Sandbox{}, problems[0]
	}
	spec, secrets := c.complete(spec)
	sandbox, err := c.boot(ctx, spec)
	if err != nil {
		return sandbox, err
	}
	if err := c.upload(ctx, sandbox.ID, spec.Files); err != nil {
		return sandbox, err
	}
	for index, step := range spec.Setup {
		if _, err := c.run(ctx, sandbox.ID, Command{Argv: Shell(step)}, secrets); err != nil {
			return sandbox, Blame(stepsAttribute, fmt.Errorf("step %d of %d (%s): %w", index+1, len(spec.Setup), excerpt(output.Mask(step, secrets)), err))
		}
	}
	if c.Capabilities(spec.Boot.Kind).ServiceIsMain {
		return sandbox, nil
	}
	return sandbox, c.startServices(ctx, sandbox.ID, spec.Services, nil, secrets)
}

// complete fills in a spec's defaults and resolves its references. It also lists the text to mask.
func (c *Client) complete(spec Spec) (Spec, []string) {
	capabilities := c.Capabilities(spec.Boot.Kind)
	if spec.Lifetime.TTL == 0 {
		spec.Lifetime.TTL = capabilities.DefaultTTL
	}
	if spec.Lifetime.OnExpiry == "" {
		spec.Lifetime.OnExpiry = ExpiryDelete
	}
	if spec.Boot.Kind == BootDefault && capabilities.DefaultImage != "" {
		spec.Boot = Boot{Kind: BootImage, Image: capabilities.DefaultImage}
	}
	if spec.Workdir == "" {
		spec.Workdir = spec.Boot.Template.Workdir
	}
	if names := spec.Variables.SecretNames(); len(names) > 0 {
		plain := map[string]string{SecretNamesVariable: strings.Join(names, " ")}
		maps.Copy(plain, spec.Variables.Plain)
		spec.Variables.Plain = plain
	}
	var secrets []string
	spec.Variables, secrets = c.resolve(spec.Variables)
	return spec, secrets
}

func (c *Client) boot(ctx context.Context, spec Spec) (sandbox Sandbox, err error) {
	source := string(spec.Boot.Kind)
	switch spec.Boot.Kind {
	case BootTemplate:
		spec.Boot, err = c.prepareTemplate(ctx, spec.Boot.Template)
	case BootCheckpoint:
		spec.Boot.Checkpoint, err = c.bootableCheckpoint(ctx, spec.Boot.Checkpoint)
	case BootFork:
		if !c.Capabilities(BootFork).NativeFork {
			return c.forkThroughCheckpoint(ctx, spec)
		}
	case BootDefault, BootImage:
	}
	if err != nil {
		return Sandbox{}, &AttributeError{source, err}
	}
	if sandbox, err = c.platform.Create(ctx, spec); err != nil {
		return sandbox, err
	}
	return AwaitBoot(ctx, c.platform, sandbox, spec.Network.Ports)
}

// Update changes a sandbox's name, labels or deadline.
func (c *Client) Update(ctx context.Context, id string, change Change) error {
	defer c.forgetListing()
	if updater, ok := c.platform.(Updater); ok {
		return updater.Update(ctx, id, change)
	}
	return nil
}

// Resume starts a stopped sandbox with a fresh TTL, and then its services. It also finishes a resume that failed part-way.
func (c *Client) Resume(ctx context.Context, id string, spec Spec) (Sandbox, error) {
	if resumer, ok := c.platform.(Resumer); ok {
		completed, _ := c.complete(spec)
		if err := resumer.Resume(ctx, id, completed); err != nil {
			return Sandbox{}, err
		}
	}
	return c.Revive(ctx, id, spec)
}

// Revive starts those of a running sandbox's services that are not running.
func (c *Client) Revive(ctx context.Context, id string, spec Spec) (Sandbox, error) {
	spec, secrets := c.complete(spec)
	sandbox, err := c.platform.Get(ctx, id)
	if err != nil {
		return Sandbox{}, err
	}
	if sandbox, err = AwaitBoot(ctx, c.platform, sandbox, spec.Network.Ports); err != nil {
		return sandbox, err
	}
	return sandbox, c.restartServices(ctx, id, spec.Services, secrets)
}

// Delete ends a sandbox. A missing one is no error.
func (c *Client) Delete(ctx context.Context, id string) error {
	defer c.forgetListing()
	return c.platform.Delete(ctx, id)
}

// discard deletes a sandbox that no state will know, even when ctx has ended.
func (c *Client) discard(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	ctx, cancel := Linger(ctx)
	defer cancel()
	if err := c.platform.Delete(ctx, id); err != nil {
		return fmt.Errorf("sandbox %s could not be deleted, and runs until its lifetime ends: %w", id, err)
	}
	return nil
}
