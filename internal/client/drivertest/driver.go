package drivertest

import (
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
