package docker_test

import (
	"net"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/docker"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/mock"
	dockermock "terraform-provider-sandbox/internal/testing/mock/docker"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testenv.ForgetCredentials()
	m.Run()
}

// account is a mock of one test's own, and one run's view of it.
type account struct {
	drivertest.Driver
	server   *dockermock.Server
	platform *docker.Platform
	config   docker.Config
}

func newAccount(t *testing.T) account {
	t.Parallel()
	server, config, _ := testenv.Docker(t)
	return account{Driver: drivertest.Driver{T: t}, server: server, config: config}.nextRun()
}

// nextRun starts with no memory, as each Terraform command does.
func (a account) nextRun() account {
	var err error
	a.platform, err = docker.New(a.config)
	require.NoError(a, err)
	a.Client = client.New(a.platform, client.ReferenceValues{})
	return a
}

func (a account) checkpoint(spec driver.Spec) driver.Boot {
	checkpoint, err := a.Capture(a.Context(), a.Boot(spec), client.Naming{Name: driver.RandomName(8)}, nil)
	require.NoError(a, err)
	return driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: checkpoint.Ref()}
}

func TestConformance(t *testing.T) {
	a := newAccount(t)
	a.server.BootTime = 50 * time.Millisecond
	world := testenv.MockWorld(a.server.Core, time.Hour)
	sent := func(d drivertest.Driver, extensions ...driver.Extension) dockermock.Spec {
		require.NoError(d, d.Delete(d.Context(), d.Boot(driver.Spec{Extensions: extensions})))
		specs := a.server.Specs()
		return specs[len(specs)-1]
	}
	claude := docker.Kits{{Ref: "sbx/claude"}}
	world.Extensions = map[driver.Feature]func(drivertest.Driver){
		docker.FeatureKit: func(d drivertest.Driver) { require.Contains(d, sent(d, claude).Kits[0].Ref, "sbx/claude") },
		docker.FeatureServiceSecrets: func(d drivertest.Driver) {
			require.Equal(d, "token", sent(d, claude, docker.ServiceSecrets{"github": "token"}).Bindings.Credentials[0].Secret.Token.Value)
		},
	}
	drivertest.Run(t, a.platform, world)
	for _, spec := range a.server.Specs() {
		require.NotContains(t, spec.Environment, "SECRET", "anyone with the account can read the environment")
	}
}

// The socket takes no bearer and no labels.
func TestConformanceOnTheLocalDaemonWithTheOtherOutcomes(t *testing.T) {
	a := newAccount(t)
	a.server.Local, a.server.AtOnce, a.server.RestoreInherits, a.server.RenewsFreely = true, true, true, true
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	defer listener.Close()
	go func() { _ = http.Serve(listener, a.server) }()
	a.config = docker.Config{Endpoint: "unix://" + socket}
	drivertest.Run(t, a.nextRun().platform, drivertest.World{}, "Lifecycle", "Checkpoints", "CheckpointNames", "Fork", "Templates")
}

func TestTheBearerIsRenewedInMidRun(t *testing.T) {
	a := newAccount(t)
	id := a.Boot(driver.Spec{})
	require.Equal(t, 1, a.server.Calls("token"))
	a.server.Advance(11 * time.Minute)
	require.Equal(t, "ok\n", a.Sh(id, "echo ok"))
	require.Equal(t, 2, a.server.Calls("token"))

	for says, config := range map[string]docker.Config{
		"refused by Docker Hub":      {Username: dockermock.Username, Token: "wrong"},
		"A bearer lasts ten minutes": {Token: mock.JWT(`{"sub":"someone"}`)},
		"no Docker credentials":      {},
	} {
		config.Endpoint, config.AuthEndpoint = a.config.Endpoint, a.config.AuthEndpoint
		a.config = config
		_, err := a.nextRun().Refresh(t.Context(), id, client.Expectation{})
		require.ErrorContains(t, err, says)
		require.NotErrorIs(t, err, driver.ErrNotFound)
	}
}

func TestWhatCreateSends(t *testing.T) {
	a := newAccount(t)
	sandbox, err := a.Create(t.Context(), driver.Spec{
		Name: "pr.42", Labels: map[string]string{"team": "web"}, Memory: 8 << 30, Lifetime: driver.Lifetime{TTL: 90 * time.Second},
		Extensions: []driver.Extension{
			docker.Kits{{Ref: "acme/web-ui:1", Args: map[string]string{"theme": "dark"}}, {Ref: "sbx/claude"}},
			docker.ServiceSecrets{"github": "ghp_canary"},
		},
		Network: driver.Network{Ports: []driver.Port{{Number: 8080}}},
	})
	require.NoError(t, err)
	require.Len(t, sandbox.URLs, 1, "a kit's own port was not in the plan")
	require.Contains(t, sandbox.URLs[8080], "https://8080-")
	sent := a.server.Specs()[0]
	require.Regexp(t, `^pr-42-tf-\w{8}$`, sent.DisplayName)
	require.Equal(t, []any{4, 8192, "delete", 90, "web", "ghp_canary", "dark"}, []any{
		sent.Resources.CPUs, sent.Resources.MemoryMiB, sent.OnTimeout, sent.TimeoutSeconds, sent.Labels["team"],
		sent.Bindings.Credentials[0].Secret.Token.Value, sent.Kits[1].Args["theme"],
	})
	a.Boot(driver.Spec{
		Extensions: []driver.Extension{docker.Kits{{Ref: "acme/web-ui"}, {Ref: "sbx/shell"}}},
		Network:    driver.Network{Ports: []driver.Port{{Number: 3000}}},
	})
}

func TestDockersRefusalsPointAtTheAttribute(t *testing.T) {
	a := newAccount(t)
	blamed := func(spec driver.Spec) string {
		sandbox, err := a.Create(t.Context(), spec)
		require.Empty(t, sandbox.ID)
		var tied *driver.AttributeError
		require.ErrorAs(t, err, &tied)
		require.ErrorContains(t, err, "request req-")
		return tied.Attribute
	}
	require.Equal(t, "kit", blamed(driver.Spec{Extensions: []driver.Extension{docker.Kits{{Ref: "ghcr.io/acme/kit"}}}}))
	require.Equal(t, "service_secrets_wo", blamed(driver.Spec{Extensions: []driver.Extension{docker.ServiceSecrets{"undeclared": "x"}}}))
	a.server.Change(func() { a.server.Gated = []string{"on_timeout"} })
	require.Equal(t, "on_expiry", blamed(driver.Spec{}), "which is never dropped")
}

func TestAQuotaIsNotWaitedOut(t *testing.T) {
	a := newAccount(t)
	a.server.Quota = 1
	a.server.Inject(mock.Fault{Operation: "create", Kind: mock.RateLimited, Times: 2})
	a.Boot(driver.Spec{})
	_, err := a.Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "create_before_destroy needs one to spare")
	require.Equal(t, 4, a.server.Calls("create"))
}

func TestLostRepliesAreReplayed(t *testing.T) {
	a := newAccount(t)
	for _, operation := range []string{"create", "process", "snapshot", "restore"} {
		a.server.Inject(mock.Fault{Operation: operation, Kind: mock.LostReply})
		a.server.Inject(mock.Fault{Operation: operation, Kind: mock.FailedAfter})
	}
	id := a.Boot(driver.Spec{Boot: a.checkpoint(driver.Spec{Setup: []string{"echo ran >> /runs"}})})
	require.Equal(t, "ran\n", a.Sh(id, "cat /runs"))
	require.Len(t, a.IDs(), 2, "and a capture does not end its source")
	listed, err := a.ListCheckpoints(t.Context())
	require.NoError(t, err)
	require.Len(t, listed, 1)
}

func TestStopAndResume(t *testing.T) {
	a := newAccount(t)
	spec := driver.Spec{
		Lifetime:  driver.Lifetime{TTL: 2 * time.Hour, OnExpiry: driver.ExpiryStop},
		Variables: driver.Variables{Secret: map[string]string{"TOKEN": "s"}},
		Setup:     []string{"echo kept > /file"},
		Services:  []driver.Service{{Name: "a", Argv: process.Shell("echo $TOKEN >> /starts; exec sleep 600")}},
	}
	id := a.Boot(spec)
	a.server.Advance(121 * time.Minute)
	before := a.server.Calls("renew", "listProcesses", "output")
	sandbox, err := a.Refresh(t.Context(), id, client.Expectation{Services: []string{"a"}})
	require.NoError(t, err)
	require.Equal(t, driver.StatusStopped, sandbox.Status)
	_, _, err = a.Logs(t.Context(), id, "a")
	require.ErrorIs(t, err, driver.ErrNotRunning)
	require.Equal(t, before, a.server.Calls("renew", "listProcesses", "output"), "a read wakes and renews nothing")

	sandbox = a.Resume(id, spec).Sandbox
	require.WithinDuration(t, a.server.Now().Add(2*time.Hour), sandbox.ExpiresAt, time.Minute)
	require.Equal(t, "kept\n***\n***\n", a.Sh(id, "cat /file /starts"))
}

func TestChangesInPlace(t *testing.T) {
	a := newAccount(t)
	id, deadline := a.Boot(driver.Spec{Name: "old"}), time.Now().Add(3*time.Hour)
	require.NoError(t, a.Update(t.Context(), id, driver.Change{Name: "new", TTL: 3 * time.Hour, ExpiresAt: deadline}))
	sandbox, err := a.Get(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, "new", sandbox.Name)
	require.WithinDuration(t, deadline, sandbox.ExpiresAt, 5*time.Second)
}

func TestARestoreWithAWeakerLifetimeIsDeleted(t *testing.T) {
	a := newAccount(t)
	boot := a.checkpoint(driver.Spec{})
	restore := func(lifetime driver.Lifetime) error {
		sandbox, err := a.Create(t.Context(), driver.Spec{Boot: boot, Lifetime: lifetime})
		if err == nil {
			require.WithinDuration(t, time.Now().Add(lifetime.TTL), sandbox.ExpiresAt, time.Minute)
			require.NoError(t, a.Delete(t.Context(), sandbox.ID))
		}
		require.Len(t, a.IDs(), 1)
		return err
	}
	require.NoError(t, restore(driver.Lifetime{TTL: 5 * time.Hour}))
	require.ErrorContains(t, restore(driver.Lifetime{TTL: 5 * time.Minute}), "would live 1h")
	a.server.Change(func() { a.server.RenewsFreely = true })
	require.NoError(t, restore(driver.Lifetime{TTL: 5 * time.Minute}))
	a.server.Change(func() { a.server.RestoredOnTimeout = "stop" })
	require.ErrorContains(t, restore(driver.Lifetime{TTL: time.Hour}), `Docker chose "stop"`)
	require.NoError(t, restore(driver.Lifetime{TTL: time.Hour, OnExpiry: driver.ExpiryStop}))
}

func TestOutputThatDockerDroppedIsReported(t *testing.T) {
	a := newAccount(t)
	a.server.RetainedChunks = 1
	id := a.Boot(driver.Spec{})
	started := a.Run(id, client.Command{Argv: process.Shell("echo 1; sleep 0.2; echo 2; touch /done"), Detach: true})
	a.Sh(id, "until [ -e /done ]; do sleep 0.05; done; sleep 0.1")
	followed := a.Run(id, client.Command{Session: started.Session})
	require.Equal(t, []any{"2\n", true}, []any{followed.Stdout, followed.Truncated})
}

func TestAServiceThatDiesAtOnceFailsCreateHoweverSlowTheAPI(t *testing.T) {
	a := newAccount(t)
	a.server.Latency = 200 * time.Millisecond
	_, err := a.Create(t.Context(), driver.Spec{Services: []driver.Service{{Name: "a", Argv: []string{"no-such-program"}}}})
	require.ErrorContains(t, err, "code 127")
}

func TestACreateWhoseReplyIsUnreadableIsFound(t *testing.T) {
	a := newAccount(t)
	a.server.Inject(mock.Fault{Operation: "create", Kind: mock.Garbled})
	require.Equal(t, []string{a.Boot(driver.Spec{})}, a.IDs())
}
