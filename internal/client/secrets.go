package client

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/reference"
	"terraform-provider-sandbox/internal/process"
)

// ReferenceValues stand in for references on platforms that cannot resolve them.
type ReferenceValues struct {
	Values map[string]string
	// Pending means that the names are not known yet, so none counts as missing.
	Pending bool
}

func (r ReferenceValues) has(name string) bool {
	_, found := r.Values[name]
	return found || r.Pending
}

// resolve turns references into secrets, unless the platform resolves them itself.
func (c *Client) resolve(variables driver.Variables) driver.Variables {
	if c.Supports(driver.FeatureNativeReferences) {
		return variables
	}
	resolved := driver.Variables{Plain: variables.Plain, Secret: map[string]string{}}
	maps.Copy(resolved.Secret, variables.Secret)
	for variable, text := range variables.References {
		resolved.Secret[variable] = reference.Resolve(text, c.references.Values)
		for _, name := range reference.Names(text) {
			resolved.SecretParts = append(resolved.SecretParts, c.references.Values[name])
		}
	}
	return resolved
}

// secretCache holds what this run knows of each sandbox's secrets, since asking may cost a command.
type secretCache struct {
	mu    sync.Mutex
	known map[string]driver.Secrets
}

func (s *secretCache) set(id string, secrets driver.Secrets) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[string]driver.Secrets{}
	}
	s.known[id] = secrets.With(s.known[id].Values...)
}

// extend adds values to a sandbox's entry, if it has one, and returns the entry.
func (s *secretCache) extend(id string, values []string) (secrets driver.Secrets, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if secrets, found = s.known[id]; found {
		secrets = secrets.With(values...)
		s.known[id] = secrets
	}
	return secrets, found
}

func (s *secretCache) forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.known, id)
}

// runner returns a runner that masks every secret given to a sandbox or to a command in it, and the values given.
func (c *Client) runner(ctx context.Context, id string, values []string) (process.Runner, error) {
	processes, err := implementation[driver.Processes](c, driver.FeatureExec)
	if err != nil {
		return process.Runner{}, err
	}
	secrets, found := c.secrets.extend(id, values)
	if !found {
		if secrets, err = processes.Secrets(ctx, id); err != nil {
			return process.Runner{}, err
		}
		for _, part := range c.references.Values {
			if slices.ContainsFunc(secrets.Values, func(value string) bool { return strings.Contains(value, part) }) {
				secrets = secrets.With(part)
			}
		}
		secrets = secrets.With(values...)
		c.secrets.set(id, secrets)
	}
	return process.Runner{Processes: processes, SandboxID: id, Secrets: secrets}, nil
}
