package drivertest

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

// Driver shortens the calls that tests of a driver make most. Each fails the test on an error.
type Driver struct {
	*testing.T
	*client.Client
}

// Boot creates a sandbox, and gives its ID.
func (d Driver) Boot(spec driver.Spec) string {
	d.Helper()
	sandbox, err := d.Create(d.Context(), spec)
	require.NoError(d, err)
	return sandbox.ID
}

// Outcome is a command's result and output.
type Outcome struct {
	client.Result
	Stdout, Stderr string
}

// Try runs a command that may fail.
func (d Driver) Try(id string, command client.Command) (Outcome, error) {
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	result, err := d.Exec(d.Context(), id, command)
	return Outcome{result, stdout.String(), stderr.String()}, err
}

// Run runs a command.
func (d Driver) Run(id string, command client.Command) Outcome {
	d.Helper()
	ran, err := d.Try(id, command)
	require.NoError(d, err)
	return ran
}

// Sh gives a shell command's standard output.
func (d Driver) Sh(id, command string) string {
	d.Helper()
	return d.Run(id, client.Command{Argv: process.Shell(command)}).Stdout
}

// Resume brings a sandbox back, with its services.
func (d Driver) Resume(id string, spec driver.Spec) client.Outcome {
	d.Helper()
	outcome, err := d.Converge(d.Context(), id, client.Rollout{Spec: spec, StartServices: true})
	require.NoError(d, err)
	return outcome
}

// Status gives "" for a sandbox that is gone.
func (d Driver) Status(id string) driver.Status {
	d.Helper()
	sandbox, err := d.Refresh(d.Context(), id, client.Expectation{})
	if !errors.Is(err, driver.ErrNotFound) {
		require.NoError(d, err)
	}
	return sandbox.Status
}

// IDs lists the sandboxes in the scope.
func (d Driver) IDs() (ids []string) {
	d.Helper()
	sandboxes, err := d.List(d.Context())
	require.NoError(d, err)
	for _, sandbox := range sandboxes {
		ids = append(ids, sandbox.ID)
	}
	return ids
}

// Deployed is a sandbox with what a caller remembers of it between runs.
type Deployed struct {
	ID       string
	Spec     driver.Spec
	Revision string
}

// Deploy creates a sandbox that Change can change.
func (d Driver) Deploy(spec driver.Spec) *Deployed {
	d.Helper()
	return &Deployed{ID: d.Boot(spec), Spec: spec}
}

// Change brings some parts of a sandbox to an edited spec, and remembers that if it succeeds.
func (d Driver) Change(ctx context.Context, sandbox *Deployed, parts client.Part, edit func(*driver.Spec)) (client.Outcome, error) {
	spec, previous := sandbox.Spec, sandbox.Spec
	previous.Variables.Secret = nil
	edit(&spec)
	outcome, err := d.Converge(ctx, sandbox.ID, client.Rollout{
		Spec: spec, Changed: parts, Previous: previous, PreviousSecrets: sandbox.Spec.Variables.SecretNames(), KnownRevision: sandbox.Revision,
	})
	if err == nil {
		sandbox.Spec, sandbox.Revision = spec, cmp.Or(outcome.NewRevision, sandbox.Revision)
	}
	return outcome, err
}
