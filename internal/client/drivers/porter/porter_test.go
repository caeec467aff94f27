package porter_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/porter"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/mock"
	portermock "terraform-provider-sandbox/internal/testing/mock/porter"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testenv.ForgetCredentials()
	m.Run()
}

// cluster is a mock of one test's own, and one run's view of it.
type cluster struct {
	drivertest.Driver
	server   *portermock.Server
	platform *porter.Platform
	config   porter.Config
}

func newCluster(t *testing.T) cluster {
	t.Parallel()
	server, config, _ := testenv.Porter(t)
	return cluster{Driver: drivertest.Driver{T: t}, server: server, config: config}.nextRun()
}

// nextRun starts with no memory, as each Terraform command does.
func (c cluster) nextRun() cluster {
	var err error
	c.platform, err = porter.New(c.config)
	require.NoError(c, err)
	c.Client = client.New(c.platform, client.ReferenceValues{})
	return c
}

func TestConformance(t *testing.T) {
	c := newCluster(t)
	world := testenv.MockWorld(c.server.Core, time.Minute)
	c.server.Entrypoints = map[string][]string{world.Image: {"/bin/sh", "-c"}}
	world.Extensions = map[driver.Feature]func(drivertest.Driver){porter.FeatureEnvGroups: func(d drivertest.Driver) {
		id := d.Boot(driver.Spec{Extensions: []driver.Extension{porter.EnvGroups{"shared"}}})
		require.Equal(d, "mock-group-value\n", d.Sh(id, "echo $FROM_GROUP"))
		require.NoError(d, d.Delete(d.Context(), id))
	}}
	drivertest.Run(t, c.platform, world)
	require.NotContains(t, c.server.Logged.String(), "hunter2-canary", "Porter logs each command and its output")
}

func TestConformanceWithTheOtherOutcomes(t *testing.T) {
	c := newCluster(t)
	c.server.BootTime, c.server.SnapshotTime = 50*time.Millisecond, 100*time.Millisecond
	c.server.NoSnapshotRoute, c.server.GatewayErrors = true, true
	drivertest.Run(t, c.platform, drivertest.World{}, "Lifecycle", "Checkpoints", "Fork", "Templates")
	t.Run("no records", func(t *testing.T) {
		c.server.Change(func() { c.server.ForgetsRecords = true })
		drivertest.Run(t, c.platform, drivertest.World{}, "Lifecycle", "Checkpoints")
	})
}

func TestTheBaseURL(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	for _, c := range []struct {
		config porter.Config
		want   string
	}{
		{porter.Config{Endpoint: "https://sandboxes.example/prefix//"}, "sandboxes.example/prefix"},
		{porter.Config{Token: portermock.Token, ClusterID: "2"}, "dashboard.porter.run/api/v2/alpha/projects/7/clusters/2"},
		{porter.Config{ClusterID: "2"}, "no Porter token is set"},
		{porter.Config{Token: mock.JWT(`{"project_id":"7"}`), ClusterID: "2"}, "names no project"},
		{porter.Config{Token: "opaque", ClusterID: "2"}, "names no project"},
		{porter.Config{Token: portermock.Token, ClusterID: "2/../3"}, "use the cluster's number"},
		{porter.Config{Token: portermock.Token}, "no Porter cluster is set"},
	} {
		platform, err := porter.New(c.config)
		require.NoError(t, err)
		scope, err := platform.Scope(t.Context())
		if err != nil {
			scope = err.Error()
		}
		require.Contains(t, scope, c.want)
	}
	_, err := porter.New(porter.Config{Endpoint: "http://sandboxes.example"})
	require.ErrorContains(t, err, "not encrypted")
}

func TestWhatCreateSends(t *testing.T) {
	c := newCluster(t)
	spec := driver.Spec{
		Name: "PR #42", Labels: map[string]string{"team": "web"}, CPU: 0.5, Memory: 2 << 30,
		Lifetime: driver.Lifetime{TTL: 90 * time.Second}, Extensions: []driver.Extension{porter.EnvGroups{"shared"}},
		Network: driver.Network{AllowedEgress: []string{}, Ports: []driver.Port{{Number: 8080, Subdomain: "web"}}},
	}
	sandbox, err := c.Create(t.Context(), spec)
	require.NoError(t, err)
	require.Regexp(t, `^https://web-tf-\w{8}\.sandboxes\.example$`, sandbox.URLs[8080])
	require.Equal(t, []any{"PR #42", spec.Labels}, []any{sandbox.Name, sandbox.Labels})
	require.WithinDuration(t, time.Now().Add(90*time.Second), sandbox.ExpiresAt, 10*time.Second)
	require.Equal(t, "mock-group-value\n", c.Sh(sandbox.ID, "echo $FROM_GROUP"))
	sent := c.server.Specs()[0]
	require.Equal(t, []any{"ubuntu:24.04", "500m", "2147483648", 90, []string{}},
		[]any{*sent.Image, sent.Resources.CPU, sent.Resources.Memory, sent.TTLSeconds, sent.Egress.AllowedDestinations})

	require.NotEqual(t, sandbox.ID, c.Boot(spec), "the old and the new sandbox of a replacement share no name or domain")
	c.server.Advance(2 * time.Minute)
	require.Empty(t, c.Status(sandbox.ID), "a terminated record is gone")
	c.Boot(spec)
	c.Boot(driver.Spec{Lifetime: driver.Lifetime{TTL: driver.Forever}})
	require.Zero(t, c.server.Specs()[3].TTLSeconds)
	require.Nil(t, c.server.Specs()[3].Egress)

	_, err = c.Create(t.Context(), driver.Spec{Extensions: []driver.Extension{porter.EnvGroups{"missing"}}})
	require.ErrorContains(t, err, `"missing" not found`)
	c.server.Change(func() { c.server.EgressOff, c.server.GatewayErrors = true, true })
	_, err = c.Create(t.Context(), spec)
	require.ErrorContains(t, err, "egress restriction is not available")
}

func TestAnUnclearCreateMakesOneSandbox(t *testing.T) {
	c := newCluster(t)
	for index, kind := range []mock.FaultKind{mock.LostReply, mock.LostRequest, mock.FailedAfter,
		mock.Unavailable, mock.RateLimited, mock.Garbled} {
		c.server.Inject(mock.Fault{Operation: "run", Kind: kind})
		c.Boot(driver.Spec{Name: "same"})
		require.Len(t, c.server.Specs(), index+1)
	}
}

func TestAQueuedSandboxKeepsItsID(t *testing.T) {
	c := newCluster(t)
	c.server.Capacity = 1
	first := c.Boot(driver.Spec{})
	ctx, cancel := context.WithTimeout(t.Context(), 600*time.Millisecond)
	defer cancel()
	queued, err := c.Create(ctx, driver.Spec{})
	require.ErrorContains(t, err, "waiting for sandbox "+queued.ID)
	_, err = c.Try(queued.ID, client.Command{Argv: []string{"true"}})
	require.ErrorIs(t, err, driver.ErrNotRunning)
	require.ErrorContains(t, err, "is queued")
	require.NoError(t, c.Delete(t.Context(), first))
	require.Eventually(t, func() bool { return c.Status(queued.ID) == driver.StatusRunning }, 10*time.Second, 50*time.Millisecond)

	c.server.Change(func() { c.server.Capacity, c.server.FailBoots = 0, true })
	failed, err := c.Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "exit code 1")
	require.Equal(t, driver.StatusFailed, c.nextRun().Status(failed.ID))
}

func TestOnlyProofMeansGone(t *testing.T) {
	c := newCluster(t)
	id := c.Boot(driver.Spec{})
	for says, config := range map[string]porter.Config{
		"refused the token": {Token: "wrong", Endpoint: c.config.Endpoint},
		"HTTP 404":          {Token: c.config.Token, Endpoint: c.config.Endpoint + "/mistyped"},
	} {
		c.config = config
		_, err := c.nextRun().Get(t.Context(), id)
		require.ErrorContains(t, err, says)
		require.NotErrorIs(t, err, driver.ErrNotFound)
	}
}

func TestACommandRunsOnceWhateverIsLost(t *testing.T) {
	c := newCluster(t)
	id := c.Boot(driver.Spec{})
	c.server.Chaos(1, 0.3)
	for range 10 {
		require.Equal(t, "out\n", c.Sh(id, "echo ran >> /runs; echo out"))
	}
	c.server.Chaos(0, 0)
	require.Positive(t, c.server.Injected())
	require.Equal(t, strings.Repeat("ran\n", 10), c.Sh(id, "cat /runs"))
}

func TestSnapshotsThatGoWrong(t *testing.T) {
	c := newCluster(t)
	id := c.Boot(driver.Spec{})
	c.server.Inject(mock.Fault{Operation: "snapshot", Kind: mock.LostReply})
	found, err := c.Capture(t.Context(), id, client.Naming{Name: "a"}, nil)
	require.NoError(t, err)
	require.Equal(t, 1, c.server.Snapshots())

	c.server.Change(func() { c.server.FailSnapshots = true })
	_, err = c.Capture(t.Context(), id, client.Naming{Name: "a"}, &found)
	require.ErrorContains(t, err, "the upload was refused")
	_, err = c.Checkpoint(t.Context(), found.Ref())
	require.NoError(t, err, "the old capture stays")
	require.Equal(t, 1, c.server.Snapshots(), "and the failed record goes")

	c.server.Change(func() { c.server.FailSnapshots, c.server.KeepsSnapshotsInUse = false, true })
	fork, err := c.Create(t.Context(), driver.Spec{Boot: driver.Boot{Kind: driver.BootFork, ForkOf: id}})
	require.NotEmpty(t, fork.ID)
	require.ErrorContains(t, err, "delete it by hand")
}

func TestATemplateIsFoundByALaterRun(t *testing.T) {
	c := newCluster(t)
	recipe := driver.Recipe{Steps: []string{"true"}}
	require.NoError(t, c.BuildTemplate(t.Context(), recipe))
	require.NoError(t, c.nextRun().BuildTemplate(t.Context(), recipe))
	require.Len(t, c.server.Specs(), 1)
	listed, err := c.ListCheckpoints(t.Context())
	require.NoError(t, err)
	require.Empty(t, listed)
}

func TestASandboxWithNoDeadlineEndsUnlessItsCreateIsConfirmed(t *testing.T) {
	c := newCluster(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	sandbox, err := c.Create(ctx, driver.Spec{Lifetime: driver.Lifetime{TTL: driver.Forever}})
	require.NoError(t, err)
	// The mock runs no main process, so this runs it with the wait cut short.
	main := client.Command{
		Argv: process.Shell(strings.Replace(c.server.Specs()[0].Args[1], "sleep 180 ", "sleep 0 ", 1)), Timeout: time.Second,
	}
	_, err = c.Try(sandbox.ID, main)
	require.ErrorAs(t, err, new(*process.TimeoutError))
	c.Sh(sandbox.ID, "rm /dev/shm/.sandbox-confirmed")
	_, err = c.Try(sandbox.ID, main)
	require.ErrorAs(t, err, new(*process.ExitError))
}

func TestSecretsAreMaskedInASandboxThatHasNoFingerprints(t *testing.T) {
	c := newCluster(t)
	id := c.Boot(driver.Spec{Variables: driver.Variables{Plain: map[string]string{"TOKEN": "hunter2\n", driver.SecretNamesVariable: "TOKEN"}}})
	require.Equal(t, "a *** b\n", c.nextRun().Sh(id, "echo a $TOKEN b"))
}
