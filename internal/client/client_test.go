package client_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivertest"
)

var twoServices = []driver.Service{
	{Name: "db", Argv: []string{"hang db"}, ReadyCommand: "db?"},
	{Name: "web", Argv: []string{"hang web"}, ReadyCommand: "web?"},
}

var startsBoth = []string{"run hang db", "run db?", "run hang web", "run web?"}

func create(t *testing.T, c *client.Client, spec driver.Spec) string {
	t.Helper()
	sandbox, err := c.Create(t.Context(), spec)
	require.NoError(t, err)
	return sandbox.ID
}

func TestCreateAndResumeShareTheirSteps(t *testing.T) {
	m, c := newMemory()
	spec := driver.Spec{Files: []driver.File{{Path: "/a"}}, Setup: []string{"one"}, Services: twoServices}
	id := create(t, c, spec)
	require.Equal(t, slices.Concat([]string{"create", "upload", "run one"}, startsBoth, []string{"confirm"}), m.takeCalls())

	_, err := c.Converge(t.Context(), id, client.Rollout{Spec: spec})
	require.NoError(t, err)
	require.Empty(t, m.takeCalls(), "a sandbox that is as planned is left alone")

	m.sessions[id][1].Running = false
	_, err = c.Converge(t.Context(), id, client.Rollout{Spec: spec})
	require.NoError(t, err)
	require.Equal(t, startsBoth[2:], m.takeCalls())

	m.stop(id)
	_, err = c.Converge(t.Context(), id, client.Rollout{Spec: spec})
	require.NoError(t, err)
	require.Equal(t, append([]string{"resume", "secrets"}, startsBoth...), m.takeCalls())
}

func TestALongerTTLResumesASandboxThatStoppedSinceThePlan(t *testing.T) {
	rollout := client.Rollout{Changed: client.PartRecord, Change: driver.Change{TTL: 2 * time.Hour, ExpiresAt: time.Now().Add(time.Hour)}}
	for stopsAt, want := range map[string][]string{"read": {"resume", "update ttl=0s"}, "update ttl=2h0m0s": {"update ttl=2h0m0s", "resume"}} {
		m, c := newMemory()
		id := create(t, c, driver.Spec{})
		m.takeCalls()
		stop := sync.OnceFunc(func() { m.stop(id) })
		m.before = func(call string) {
			if call == stopsAt {
				stop()
			}
		}
		outcome, err := c.Converge(t.Context(), id, rollout)
		require.NoError(t, err)
		require.Equal(t, []any{true, driver.StatusRunning, want}, []any{outcome.Resumed, outcome.Status, m.takeCalls()})
	}
}

func TestAFailedStepIsPointedAtAndItsSandboxIsKept(t *testing.T) {
	m, c := newMemory()
	spec := driver.Spec{
		Setup: []string{"one", "fail hunter2", "three"}, Variables: driver.Variables{Secret: map[string]string{"A": "hunter2"}},
	}
	sandbox, err := c.Create(t.Context(), spec)
	require.NotEmpty(t, sandbox.ID)
	require.EqualError(t, err, "step 2 of 3: exited with code 1. The end of its output:\n\n  fail ***")
	tied, _ := errors.AsType[*driver.AttributeError](err)
	require.Equal(t, "setup.1", tied.Attribute)
	require.Equal(t, []string{"create", "run one", "run fail hunter2", "confirm"}, m.takeCalls())
}

func TestEveryTimeoutShowsTheOutputSoFar(t *testing.T) {
	_, c := newMemory()
	_, err := c.Exec(t.Context(), create(t, c, driver.Spec{}), client.Command{Argv: []string{"hang here"}, Timeout: time.Millisecond})
	require.ErrorContains(t, err, "hang here")

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = c.Create(ctx, driver.Spec{Setup: []string{"hang there"}})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "hang there")
}

func TestALaterRunAsksForTheSecretsOnce(t *testing.T) {
	m, c := newMemory()
	id := create(t, c, driver.Spec{Variables: driver.Variables{Secret: map[string]string{"A": "hunter2"}}})
	m.takeCalls()
	later := drivertest.Driver{T: t, Client: client.New(m, client.ReferenceValues{})}
	require.Equal(t, "***\n***\n", later.Sh(id, "hunter2")+later.Sh(id, "hunter2"))
	require.Equal(t, []string{"secrets", "run hunter2", "run hunter2"}, m.takeCalls())
}

func TestAFailedDownloadIsNotTheCommandsFailure(t *testing.T) {
	_, c := newMemory()
	command := client.Command{Argv: []string{"one"}, Downloads: []client.Download{{Path: "/a", Destination: t.TempDir()}}}
	_, err := c.Exec(t.Context(), create(t, c, driver.Spec{}), command)
	require.ErrorAs(t, err, new(*client.DownloadError))
	require.NotErrorIs(t, err, driver.ErrNotRunning)
}

var template = driver.Spec{Boot: driver.Boot{Kind: driver.BootTemplate, Template: driver.Recipe{Steps: []string{"build"}}}}

var builds = []string{"create", "run build", "capture", "delete"}

func TestATemplateThatAnotherRunDeletesInMidBootIsBuiltAgain(t *testing.T) {
	m, c := newMemory()
	require.NoError(t, c.BuildTemplate(t.Context(), template.Boot.Template))
	require.Equal(t, builds, m.takeCalls())
	forget := sync.OnceFunc(func() { m.checkpoints = nil })
	m.before = func(call string) {
		if call == "create" {
			forget()
		}
	}
	create(t, c, template)
	require.Equal(t, slices.Concat([]string{"create"}, builds, []string{"create", "confirm"}), m.takeCalls())
}

func TestARebuildTakesThePlaceOfTheCachedBuild(t *testing.T) {
	m, c := newMemory()
	for _, build := range []func(context.Context, driver.Recipe) error{c.BuildTemplate, c.BuildTemplate, c.RebuildTemplate} {
		require.NoError(t, build(t.Context(), template.Boot.Template))
	}
	require.Equal(t, slices.Concat(builds, builds), m.takeCalls())
	require.Len(t, m.checkpoints, 1)
}

func TestAWaitForAnotherBuildEndsWithItsContext(t *testing.T) {
	m, c := newMemory()
	slow, building := driver.Recipe{Steps: []string{"hang"}}, make(chan struct{})
	m.before = func(call string) {
		if call == "run hang" {
			close(building)
		}
	}
	go func() { _ = c.BuildTemplate(t.Context(), slow) }()
	<-building
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.ErrorContains(t, c.BuildTemplate(ctx, slow), "waiting for another build")
}

func TestADriverThatListsNothingSupportsNothing(t *testing.T) {
	m, _ := newMemory()
	m.features = nil
	c := client.New(m, client.ReferenceValues{})
	for feature, spec := range drivertest.Specs() {
		require.Contains(t, spec.Features(), feature)
		_, err := c.Create(t.Context(), spec)
		require.ErrorContains(t, err, "the memory platform does not support "+feature.Attribute())
	}
	_, err := c.Exec(t.Context(), "sbx-1", client.Command{Argv: []string{"one"}})
	require.ErrorContains(t, err, "does not support sandbox_exec")
	require.Empty(t, m.calls)
}

// An ID that changed between releases would replace users' templates and sandboxes.
func TestRecipeIDsThatStateHolds(t *testing.T) {
	recipe := driver.Recipe{
		Image: "debian:13", Steps: []string{"true"}, Variables: map[string]string{"B": "2", "A": "1"}, References: map[string]string{},
	}
	require.Equal(t, "tpl-8f234d6348caeafaeaa5e024514fe6a3", recipe.ID())
}
