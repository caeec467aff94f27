package idyl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"terraform-provider-sandbox/internal/client/driver"
	manifest "terraform-provider-sandbox/internal/formats/idyl"
	"terraform-provider-sandbox/internal/formats/quantity"
	"terraform-provider-sandbox/internal/support/wait"
)

// printed is what the CLI is taken to print: a manifest with its read-only keys. Its status is not documented.
type printed struct {
	Metadata struct {
		Name, ID  string
		CreatedAt string `yaml:"createdAt"`
	}
	Spec struct {
		TTL      string
		Template struct {
			Spec struct {
				Isolation  struct{ Class driver.Isolation }
				Containers []struct {
					ImageURI string `yaml:"imageURI"`
				}
			}
		}
	}
}

// describe gives an ID of the name and IDYL's own ID, so that a later sandbox of the same name is not taken for this one.
func (p printed) describe() driver.Sandbox {
	sandbox := driver.Sandbox{
		ID: strings.TrimSuffix(p.Metadata.Name+"/"+p.Metadata.ID, "/"), Name: driver.TrimUnique(p.Metadata.Name),
		Status: driver.StatusRunning, OnExpiry: driver.ExpiryDelete, Enforcement: driver.EnforcedByDeadline,
	}
	pod := p.Spec.Template.Spec
	if sandbox.Isolation = pod.Isolation.Class; len(pod.Containers) == 1 {
		sandbox.Image = pod.Containers[0].ImageURI
	}
	sandbox.CreatedAt, _ = time.Parse(time.RFC3339, p.Metadata.CreatedAt)
	if ttl, err := quantity.ParseDuration(p.Spec.TTL); err == nil && !sandbox.CreatedAt.IsZero() {
		sandbox.ExpiresAt = sandbox.CreatedAt.Add(ttl)
	}
	return sandbox
}

// parse finds the manifests in the CLI's output, whether that is documents, a list, or a list under a key.
func parse(output []byte) (sandboxes []driver.Sandbox, err error) {
	var visit func(node *yaml.Node)
	visit = func(node *yaml.Node) {
		var found printed
		if node.Kind == yaml.MappingNode && node.Decode(&found) == nil && found.Metadata.Name != "" {
			sandboxes = append(sandboxes, found.describe())
			return
		}
		for _, child := range node.Content {
			visit(child)
		}
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(output)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return sandboxes, nil
		} else if err != nil {
			return nil, fmt.Errorf("the idyl CLI printed something other than YAML: %w", err)
		}
		visit(&document)
	}
}

func (p *Platform) listing(ctx context.Context) ([]byte, error) {
	return p.run(ctx, "get", "sandboxes", "-o", "yaml")
}

// List returns the summaries, which have every detail.
func (p *Platform) List(ctx context.Context, _ driver.Filter) ([]driver.Sandbox, error) {
	return p.Summaries(ctx)
}

// Summaries gives the sandboxes of the namespace.
func (p *Platform) Summaries(ctx context.Context) ([]driver.Sandbox, error) {
	output, err := p.listing(ctx)
	if err != nil {
		return nil, err
	}
	return parse(output)
}

// Get concludes an absence only from a list that succeeds and lacks the name, since a failed
// "get" may mean that the user is signed out. An ID may be the name alone.
func (p *Platform) Get(ctx context.Context, id string) (driver.Sandbox, error) {
	name, uid, _ := strings.Cut(id, "/")
	output, err := p.listing(ctx)
	if err != nil {
		return driver.Sandbox{}, err
	}
	if name == "" || !regexp.MustCompile(`(^|[^\w.-])`+regexp.QuoteMeta(name)+`($|[^\w.-])`).Match(output) {
		return driver.Sandbox{}, driver.ErrNotFound
	}
	sandboxes, _ := parse(output)
	if len(sandboxes) == 0 {
		// The list has the name, in a form that only the command for one sandbox documents.
		if output, err = p.run(ctx, "get", "sandbox", name, "-o", "yaml"); err == nil {
			sandboxes, err = parse(output)
		}
		if len(sandboxes) == 0 {
			return driver.Sandbox{}, cmp.Or(err, fmt.Errorf("the idyl CLI lists %s, and prints no manifest for it", name))
		}
	}
	index := slices.IndexFunc(sandboxes, func(found driver.Sandbox) bool {
		foundName, foundUID, _ := strings.Cut(found.ID, "/")
		return foundName == name && (uid == "" || foundUID == "" || foundUID == uid)
	})
	if index < 0 {
		return driver.Sandbox{}, driver.ErrNotFound
	}
	return sandboxes[index], nil
}

// Create makes sure that the name is free, since "apply" would take over a sandbox that has it.
func (p *Platform) Create(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	name := p.unique(driver.Slug(spec.Name))
	if _, err := p.Get(ctx, name); !errors.Is(err, driver.ErrNotFound) {
		return driver.Sandbox{},
			cmp.Or(err, fmt.Errorf("%w: a sandbox named %s exists, and was left alone. Apply again", driver.ErrNameTaken, name))
	}
	file, err := p.writeManifest(name, spec)
	if err != nil {
		return driver.Sandbox{}, err
	}
	defer os.Remove(file)
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	started := time.Now()
	_, applyErr := p.run(ctx, "apply", "-f", file)
	sandbox, err := p.Get(ctx, name)
	if applyErr != nil && errors.Is(err, driver.ErrNotFound) {
		return driver.Sandbox{}, applyErr
	}
	if err != nil {
		// It may exist, and only its name is known.
		return driver.Sandbox{ID: name, Status: driver.StatusCreating, CreatedAt: started}, cmp.Or(applyErr, driver.IgnoreNotFound(err))
	}
	sandbox.CreatedAt = cmp.Or(sandbox.CreatedAt, started)
	return sandbox, nil
}

func (p *Platform) writeManifest(name string, spec driver.Spec) (path string, err error) {
	main := driver.Service{Argv: []string{"sleep", "infinity"}}
	if len(spec.Services) > 0 {
		main = spec.Services[0]
	}
	text, err := manifest.Encode(manifest.Sandbox{
		Name: name, Subnet: p.config.Subnet, TTL: spec.Lifetime.TTL, Image: spec.Boot.Image, Argv: main.Argv, Args: main.Args,
		IsolationClass: string(cmp.Or(spec.Isolation, driver.Container)), // As the plan showed it.
	})
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "sandbox-*.yaml")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	return file.Name(), errors.Join(err, file.Close())
}

// Delete leaves alone another sandbox that has since taken the name.
func (p *Platform) Delete(ctx context.Context, id string) error {
	if _, err := p.Get(ctx, id); err != nil {
		return driver.IgnoreNotFound(err)
	}
	name, _, _ := strings.Cut(id, "/")
	_, deleteErr := p.run(ctx, "delete", "sandbox", name)
	return driver.IgnoreNotFound(wait.Poll(ctx, func() (bool, error) {
		_, err := p.Get(ctx, id)
		return false, cmp.Or(err, deleteErr)
	}))
}
