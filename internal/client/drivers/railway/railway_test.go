package railway_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/railway"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/mock"
	railwaymock "terraform-provider-sandbox/internal/testing/mock/railway"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testenv.ForgetCredentials()
	m.Run()
}

// account is a mock of one test's own, and one run's view of it.
type account struct {
	drivertest.Driver
	server   *railwaymock.Server
	platform *railway.Platform
	config   railway.Config
}

func newAccount(t *testing.T) account {
	t.Parallel()
	server, config, _ := testenv.Railway(t)
	return account{Driver: drivertest.Driver{T: t}, server: server, config: config}.nextRun()
}

// nextRun starts with no memory, as each Terraform command does.
func (a account) nextRun(changes ...func(*railway.Config)) account {
	for _, change := range changes {
		change(&a.config)
	}
	var err error
	a.platform, err = railway.New(a.config)
	require.NoError(a, err)
	a.Client = client.New(a.platform, client.ReferenceValues{})
	return a
}

func TestConformance(t *testing.T) {
	a := newAccount(t)
	a.server.BootTime = 50 * time.Millisecond
	a.server.Variables[drivertest.ReferenceName] = drivertest.ReferenceValue
	drivertest.Run(t, a.platform, testenv.MockWorld(a.server.Core, time.Minute))
}

func TestFindingTheEnvironment(t *testing.T) {
	a := newAccount(t)
	for _, c := range []struct{ token, project, environment, want string }{
		{"", "", "", railwaymock.EnvironmentID},
		{"", "storefront", "production", railwaymock.EnvironmentID},
		{"", "", "staging", `is for environment "production"`},
		{railwaymock.AccountToken, "STOREFRONT", "staging", railwaymock.StagingID},
		{railwaymock.WorkspaceToken, "Storefront", "staging", railwaymock.StagingID},
		{railwaymock.AccountToken, railwaymock.ProjectID, "production", railwaymock.EnvironmentID},
		{railwaymock.AccountToken, "", railwaymock.StagingID, railwaymock.StagingID},
		{railwaymock.AccountToken, "", "", "set the railway block's project and environment"},
		{railwaymock.AccountToken, "Storefront", "Staging", `it has ["production" "staging"`},
		{railwaymock.AccountToken, "Storefront", "restricted", "no access"},
		{railwaymock.AccountToken, "twin", "production", "reaches 2 projects"},
		{railwaymock.ProjectToken, "Storefront", "production", "belongs in project_token"},
	} {
		scope, err := a.nextRun(func(config *railway.Config) {
			if config.Token, config.Project, config.Environment = c.token, c.project, c.environment; c.token != "" {
				config.ProjectToken = ""
			}
		}).Scope(t.Context())
		if err != nil {
			scope = err.Error()
		}
		require.Contains(t, scope, c.want, "%+v", c)
	}
	_, err := railway.New(railway.Config{Endpoint: "http://example.com/graphql/v2"})
	require.ErrorContains(t, err, "not encrypted")
}

func TestWhatCreateSends(t *testing.T) {
	a := newAccount(t).nextRun(func(config *railway.Config) { config.Region = "europe-west4-drams3a" })
	a.server.DomainDelay = 300 * time.Millisecond
	sandbox, err := a.Create(t.Context(), driver.Spec{
		CPU: 0.5, Memory: 4e9, Lifetime: driver.Lifetime{TTL: time.Hour, IdleTimeout: 90 * time.Second},
		Network: driver.Network{Private: true, Ports: []driver.Port{{Number: 8080, Subdomain: "pr-42"}, {Number: 9090}}},
		Variables: driver.Variables{
			Plain: map[string]string{"DOC": "file.TXT"}, References: map[string]string{"BARE": "shared.KEY", "INSIDE": "<${{ shared.KEY }}>"},
		},
	})
	require.NoError(t, err)
	require.Equal(t, "europe-west4-drams3a", sandbox.Region)
	require.Regexp(t, `^https://pr-42-\w+\.up\.railway\.app$`, sandbox.URLs[8080], "create waits for domains that trail the boot")
	require.Len(t, sandbox.URLs, 2)
	require.Equal(t, "FILE.TXT MOCK-SHARED-KEY <MOCK-SHARED-KEY>\n", a.Sh(sandbox.ID, `echo $DOC $BARE $INSIDE | tr a-z A-Z`))

	elsewhere := a.nextRun(func(config *railway.Config) { config.Region = "us-west2" })
	fork, err := elsewhere.Create(t.Context(), driver.Spec{Boot: driver.Boot{Kind: driver.BootFork, ForkOf: sandbox.ID}})
	require.NoError(t, err)
	require.Equal(t, sandbox.Region, fork.Region, "a copy stays in its source's region")

	a.server.Advance(110 * time.Second)
	require.Equal(t, driver.StatusRunning, a.nextRun().Status(sandbox.ID))
	a.server.Advance(20 * time.Second)
	require.Empty(t, a.nextRun().Status(sandbox.ID), "the shorter limit is the idle timer, which a refresh does not renew")
	require.Zero(t, a.server.Calls("sandboxHeartbeat"))
	require.NoError(t, a.nextRun().Delete(t.Context(), sandbox.ID))
}

func TestRateLimits(t *testing.T) {
	a := newAccount(t)
	a.server.Inject(mock.Fault{Operation: "sandboxCreate", Kind: mock.RateLimited, RetryAfter: time.Second})
	a.server.Inject(mock.Fault{Operation: "ws/exec", Kind: mock.RateLimited, Times: 8})
	id := a.Boot(driver.Spec{})
	require.Equal(t, "ran\n", a.Sh(id, "echo ran"))
	require.Len(t, a.IDs(), 1)

	a.server.Change(func() { a.server.Plan.Hourly = 1 })
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
	defer cancel()
	_, err := a.Create(ctx, driver.Spec{})
	require.Regexp(t, `budget is used up, and returns in (1h|59m)`, err.Error())
	require.NotErrorIs(t, err, driver.ErrOutcomeUnknown)
}

func TestOnlyProofMeansGone(t *testing.T) {
	a := newAccount(t)
	id := a.Boot(driver.Spec{})
	a.server.Inject(mock.Fault{Operation: "sandboxes", Kind: mock.LostReply})
	a.server.Inject(mock.Fault{Operation: "sandboxes", Kind: mock.FailedAfter})
	require.Equal(t, driver.StatusRunning, a.nextRun().Status(id), "reads are retried")

	revoked := a.nextRun(func(config *railway.Config) {
		config.ProjectToken, config.Environment = "revoked", railwaymock.EnvironmentID
	})
	_, err := revoked.Refresh(t.Context(), id, client.Expectation{})
	require.ErrorContains(t, err, "Not Authorized (trace ")
	require.NotErrorIs(t, err, driver.ErrNotFound)
	require.Error(t, revoked.Delete(t.Context(), id))
}

func TestACreateWhoseReplyIsLost(t *testing.T) {
	for name, kind := range map[string]mock.FaultKind{"closed": mock.LostReply, "masked": mock.FailedAfter} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			a.nextRun().Boot(driver.Spec{})
			a.server.Advance(time.Minute)
			a.server.BootTime = 200 * time.Millisecond
			stranger := a.nextRun().Boot(driver.Spec{})
			a.server.Inject(mock.Fault{Operation: "sandboxCreate", Kind: kind})
			id := a.Boot(driver.Spec{Variables: driver.Variables{Plain: map[string]string{"WHOSE": "ours"}}})
			require.NotEqual(t, stranger, id)
			require.Equal(t, "ours\n", a.Sh(id, "echo $WHOSE"))
			require.Len(t, a.IDs(), 3)
			require.LessOrEqual(t, a.server.Calls("sandboxExec"), 2, "an older sandbox is not touched")
		})
	}
}

func TestALostCreateThatCannotBeProved(t *testing.T) {
	a := newAccount(t)
	stranger := a.nextRun().Boot(driver.Spec{})
	a.server.Inject(mock.Fault{Operation: "sandboxCreate", Kind: mock.LostRequest})
	sandbox, err := a.Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "No sandbox in the environment came from this request")
	require.Empty(t, sandbox.ID, "a stranger's sandbox is never adopted")
	require.Equal(t, []string{stranger}, a.IDs())

	a.server.Change(func() { a.server.FailBoots = true })
	a.server.Inject(mock.Fault{Operation: "sandboxCreate", Kind: mock.LostReply})
	_, err = a.Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "one of "+a.IDs()[0])
	require.Equal(t, 3, a.server.Calls("sandboxCreate"))
	require.Zero(t, a.server.Calls("sandboxDestroy"))
}

func TestBootsThatGoWrongStillGiveTheID(t *testing.T) {
	a := newAccount(t)
	a.server.FailBoots = true
	failed, err := a.Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "is failed")
	require.Equal(t, driver.StatusFailed, a.nextRun().Status(failed.ID))

	a.server.Change(func() { a.server.BootTime = time.Hour })
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	slow, err := a.Create(ctx, driver.Spec{})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ElementsMatch(t, []string{failed.ID, slow.ID}, a.IDs())
}

func TestTheCapAndSlowDestroys(t *testing.T) {
	a := newAccount(t)
	a.server.Plan, a.server.DestroyTime = railwaymock.Free, 300*time.Millisecond
	for range 10 {
		a.Boot(driver.Spec{})
	}
	_, err := a.Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "has 10 sandboxes")
	require.NoError(t, a.Delete(t.Context(), a.IDs()[0]))
	a.Boot(driver.Spec{})
}

func TestRequestsAreShared(t *testing.T) {
	a := newAccount(t)
	for range 100 {
		a.Boot(driver.Spec{})
	}
	ids := a.IDs()
	each := func(do func(account, string) error) (requests int) {
		run, before := a.nextRun(), a.server.Calls()
		var group errgroup.Group
		group.SetLimit(10)
		for _, id := range ids {
			group.Go(func() error { return do(run, id) })
		}
		require.NoError(t, group.Wait())
		return a.server.Calls() - before
	}
	require.LessOrEqual(t, each(func(run account, id string) error {
		_, err := run.Refresh(t.Context(), id, client.Expectation{})
		return err
	}), 3)
	a.server.Change(func() { a.server.MostAliases = 1 })
	each(func(run account, id string) error { return run.Delete(t.Context(), id) })
	require.Empty(t, a.IDs(), "a batch that is refused is sent singly")
}

func TestDroppedSockets(t *testing.T) {
	a := newAccount(t)
	id := a.Boot(driver.Spec{})
	for _, after := range []int{0, 1, 60, 5000} {
		a.server.Inject(mock.Fault{Operation: "ws/exec", Kind: mock.Dropped, After: after, Times: 2})
		a.server.Inject(mock.Fault{Operation: "ws/files", Kind: mock.Dropped, After: after})
		ran, err := a.Try(id, client.Command{
			Argv:  process.Shell("echo >> /runs; for n in 1 2 3; do cat; yes | head -n 2000; echo $n >&2; sleep 0.05; done; exit 3"),
			Stdin: "in\n", AllowedExitCodes: []int{3},
		})
		require.NoError(t, err, after)
		require.Equal(t, "in\n"+strings.Repeat("y\n", 6000), ran.Stdout)
		require.Equal(t, "1\n2\n3\n", ran.Stderr)
	}
	require.Equal(t, "4\n", a.Sh(id, "wc -l < /runs"))
	require.Equal(t, 2, a.server.Calls("generateShellToken"), "tokens are used again")
	a.server.Advance(6 * time.Minute)
	require.Equal(t, "renewed\n", a.Sh(id, "echo renewed"))
}

func TestOutcomesThatAreUnknownNeverSucceed(t *testing.T) {
	a := newAccount(t)
	id := a.Boot(driver.Spec{})
	requireUnknown := func(command string) {
		t.Helper()
		_, err := a.Try(id, client.Command{Argv: process.Shell("echo >> /runs; " + command)})
		require.ErrorIs(t, err, driver.ErrOutcomeUnknown)
	}
	a.server.Inject(mock.Fault{Operation: "ws/exec", Kind: mock.Dropped, After: 9 << 20})
	requireUnknown("yes | head -c 20000000")

	a.server.Change(func() { a.server.NoSessions = true })
	a.server.Inject(mock.Fault{Operation: "ws/exec", Kind: mock.Dropped, After: 60})
	requireUnknown("seq 100; sleep 0.2")
	a.server.Change(func() { a.server.NoSessions = false })

	for _, exit := range []string{`{"type":"exit","data":{}}`, `{"type":"exit","data":{"exit_code":"0"}}`,
		`{"type":"error","data":{"code":"exit_unconfirmed"}}`} {
		a.server.Change(func() { a.server.ExitFrame = exit })
		requireUnknown("true")
	}
	a.server.Change(func() { a.server.ExitFrame = "" })
	require.Equal(t, "5\n", a.Sh(id, "wc -l < /runs"))

	started := a.Run(id, client.Command{Argv: process.Shell("yes | head -c 20000000; touch /done"), Detach: true})
	a.Sh(id, "until [ -e /done ]; do sleep 0.05; done")
	require.True(t, a.Run(id, client.Command{Session: started.Session}).Truncated)
	a.server.ForgetSessions()
	_, err := a.Try(id, client.Command{Session: started.Session})
	require.ErrorContains(t, err, "has no session")
}

func TestHeartbeatsLastAsLongAsACommand(t *testing.T) {
	a := newAccount(t)
	id := a.Boot(driver.Spec{Lifetime: driver.Lifetime{TTL: time.Minute}})
	a.platform.SetMinute(30 * time.Millisecond)
	started := a.Run(id, client.Command{Argv: process.Shell("until [ -e /go ]; do sleep 0.05; done"), Detach: true})
	var following errgroup.Group
	following.Go(func() error {
		_, err := a.Try(id, client.Command{Session: started.Session})
		return err
	})
	for range 3 {
		beats := a.server.Calls("sandboxHeartbeat")
		require.Eventually(t, func() bool { return a.server.Calls("sandboxHeartbeat") > beats+1 }, time.Minute, time.Millisecond)
		a.server.Advance(40 * time.Second)
	}
	a.Sh(id, "touch /go")
	require.NoError(t, following.Wait())
}

func TestAnExpiredTemplateIsBuiltAgainAtCreate(t *testing.T) {
	a := newAccount(t)
	recipe := driver.Recipe{Steps: []string{"echo $KEY > /built"}, References: map[string]string{"KEY": "shared.KEY"}}
	require.NoError(t, a.BuildTemplate(t.Context(), recipe))
	a.server.ExpireTemplates()
	require.Equal(t, "mock-shared-key\n", a.Sh(a.Boot(driver.Spec{
		Boot: driver.Boot{Kind: driver.BootTemplate, Template: recipe},
	}), "cat /built"))
}

func TestCheckpointCallsWhoseRepliesAreLostAreNotSentAgain(t *testing.T) {
	a := newAccount(t)
	mutations := []string{"sandboxCheckpointCreate", "sandboxCheckpointRename", "sandboxCheckpointDelete"}
	for _, operation := range mutations {
		a.server.Inject(mock.Fault{Operation: operation, Kind: mock.LostReply})
	}
	checkpoint, err := a.Capture(t.Context(), a.Boot(driver.Spec{}), client.Naming{Name: "first"}, nil)
	require.NoError(t, err)
	require.NoError(t, a.RenameCheckpoint(t.Context(), checkpoint.Ref(), client.Naming{Name: "second"}))
	require.NoError(t, a.DeleteCheckpoint(t.Context(), checkpoint.Ref()))
	require.Equal(t, 3, a.server.Calls(mutations...))
	left, err := a.ListCheckpoints(t.Context())
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestATunnelChecksTheHostAndRegistersNoKey(t *testing.T) {
	a := newAccount(t)
	id := a.Boot(driver.Spec{})
	_, err := a.nextRun(func(config *railway.Config) { config.SSHHostKey = "" }).Tunnel(t.Context(), id, 80, 0)
	require.ErrorContains(t, err, "has the host key "+a.config.SSHHostKey)

	_, stranger, _ := testenv.Railway(t)
	_, err = a.nextRun(func(config *railway.Config) { config.IdentityFile = stranger.IdentityFile }).Tunnel(t.Context(), id, 80, 0)
	require.ErrorContains(t, err, "Register a key with Railway yourself")
	require.Zero(t, a.server.Calls("sshPublicKeyCreate"))
}
