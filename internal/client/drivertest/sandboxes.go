package drivertest

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/support/forward"
)

func (s suite) lifecycle() {
	scope, err := s.Scope(s.Context())
	require.NoError(s, err)
	require.NotEmpty(s, scope)

	// Names are not unique, and need not suit the platform.
	spec := driver.Spec{Name: "Conformance: PR #42", Labels: map[string]string{"purpose": "conformance"}}
	id, twin := s.create(spec), s.create(spec)
	require.NotEqual(s, id, twin)
	sandbox, err := s.Refresh(s.Context(), id, client.Expectation{})
	require.NoError(s, err)
	require.Equal(s, id, sandbox.ID)
	require.Equal(s, driver.StatusRunning, sandbox.Status)
	require.Subset(s, s.IDs(), []string{id, twin})
	require.NoError(s, s.Update(s.Context(), id, driver.Change{Name: "renamed"}))

	require.NoError(s, s.Delete(s.Context(), id))
	_, err = s.Refresh(s.Context(), id, client.Expectation{})
	require.ErrorIs(s, err, driver.ErrNotFound)
	require.NotContains(s, s.IDs(), id)
	require.Contains(s, s.IDs(), twin)
	require.NoError(s, s.Delete(s.Context(), id), "deleting twice")
	if s.Supports(driver.FeatureExec) {
		_, err = s.Try(id, client.Command{Argv: []string{"true"}})
		require.ErrorIs(s, err, driver.ErrNotRunning)
	}
}

func (s suite) requireFound(filter driver.Filter, spec driver.Spec) {
	s.create(driver.Spec{Name: "other"})
	id := s.create(spec)
	found, err := s.Find(s.Context(), filter)
	require.NoError(s, err)
	require.Len(s, found, 1)
	require.Equal(s, id, found[0].ID)
}

func (s suite) findByName() {
	name := "Find " + driver.RandomName(8)
	s.requireFound(driver.Filter{Name: name}, driver.Spec{Name: name})
}

func (s suite) findByLabels() {
	labels := map[string]string{"find": driver.RandomName(8)}
	s.requireFound(driver.Filter{Labels: labels}, driver.Spec{Labels: labels})
}

func (s suite) region() { require.NotEmpty(s, s.createSandbox(driver.Spec{}).Region) }

func (s suite) connectCommand() {
	sandbox := s.createSandbox(driver.Spec{})
	require.Contains(s, sandbox.ConnectCommand, sandbox.ID)
}

// inspect creates a sandbox, and returns what the platform has given it.
func (s suite) inspect(spec driver.Spec) (driver.Sandbox, Facts) {
	s.Helper()
	if s.Inspect == nil {
		s.Skip("it needs a view of the platform other than the driver's")
	}
	sandbox := s.createSandbox(spec)
	return sandbox, s.Inspect(sandbox.ID)
}

func (s suite) image() {
	_, facts := s.inspect(driver.Spec{Boot: driver.Boot{Kind: driver.BootImage, Image: s.Image}})
	require.Equal(s, s.Image, facts.Image)
}

func (s suite) microVM() {
	_, facts := s.inspect(driver.Spec{Isolation: driver.MicroVM})
	require.Equal(s, driver.MicroVM, facts.Isolation)
}

// hostRefuses reports whether this machine cannot give a spec, and requires a create to say so then.
func (s suite) hostRefuses(spec driver.Spec) bool {
	checker, ok := s.platform.(driver.HostChecker)
	if !ok || len(checker.CheckHost(spec)) == 0 {
		return false
	}
	_, err := s.tryCreate(spec)
	require.ErrorAs(s, err, new(*driver.AttributeError))
	return true
}

func (s suite) cpu() {
	if spec := (driver.Spec{CPU: 1}); !s.hostRefuses(spec) {
		_, facts := s.inspect(spec)
		require.InDelta(s, spec.CPU, facts.CPU, 0.001)
	}
}

func (s suite) memory() {
	if spec := (driver.Spec{Memory: 2 << 30}); !s.hostRefuses(spec) {
		_, facts := s.inspect(spec)
		require.InDelta(s, spec.Memory, facts.Memory, 1)
	}
}

func (s suite) disk() {
	_, facts := s.inspect(driver.Spec{Disk: 1 << 30})
	require.EqualValues(s, 1<<30, facts.Disk)
}

func (s suite) egress() {
	for _, allowed := range [][]string{{}, {cmp.Or(s.Destination, "example.com")}} {
		source, facts := s.inspect(driver.Spec{Network: driver.Network{AllowedEgress: allowed}})
		require.Equal(s, allowed, facts.Egress)
		if !s.Supports(driver.FeatureFork) || len(allowed) == 0 {
			continue
		}
		fork := driver.Spec{Boot: driver.Boot{Kind: driver.BootFork, ForkOf: source.ID}}
		_, err := s.tryCreate(fork)
		require.ErrorIs(s, err, client.ErrForkOpensEgress)
		fork.Network.AllowedEgress = []string{driver.PublicInternet}
		_, facts = s.inspect(fork)
		require.Nil(s, facts.Egress)
	}
}

func (s suite) privateNetwork() {
	for _, private := range []bool{false, true} {
		sandbox, facts := s.inspect(driver.Spec{Network: driver.Network{Private: private}})
		require.Equal(s, []bool{private, private}, []bool{facts.Private, sandbox.Private})
		require.Equal(s, private && s.Supports(driver.FeaturePrivateAddress), sandbox.PrivateAddress != "")
	}
}

func (s suite) ports() {
	port := driver.Port{Number: 8080}
	if s.Supports(driver.FeatureSubdomain) {
		port.Subdomain = "conformance"
	}
	if s.Supports(driver.FeatureHostPort) {
		free, err := forward.Listen(0)
		require.NoError(s, err)
		port.HostPort = free.Port()
		free.Close()
	}
	sandbox, facts := s.inspect(driver.Spec{
		Network: driver.Network{Private: s.Supports(driver.FeaturePrivateNetwork), Ports: []driver.Port{port}},
	})
	require.Equal(s, []int{port.Number}, facts.Ports)
	require.Regexp(s, "^https?://"+port.Subdomain, sandbox.URLs[port.Number])
	if port.HostPort != 0 {
		require.True(s, strings.HasSuffix(sandbox.URLs[port.Number], fmt.Sprint(":", port.HostPort)))
	}
}

func (s suite) names() {
	on := func(network, hostname string) driver.Spec {
		return driver.Spec{Network: driver.Network{Private: true, Name: network, Hostname: hostname, AllowedEgress: []string{}}}
	}
	serving := func(network, text string) driver.Spec {
		spec := on(network, "db")
		spec.Files = []driver.File{{Path: "/text", Content: text}}
		spec.Services = []driver.Service{{Name: "db", Argv: Listener(5432, "/text"), ReadyPort: 5432}}
		return spec
	}
	own, other, web := s.createSandbox(serving("a", "first")), s.createSandbox(serving("b", "other")), s.create(on("a", "web"))
	require.Equal(s, "web web first", s.Sh(web, "printf '%s ' $(uname -n) $(cat /etc/hostname); "+Ask("DB:5432")))
	require.Equal(s, "first", s.Sh(own.ID, Ask("db:5432")), "a sandbox finds itself")
	_, err := s.Try(web, client.Command{Argv: process.Shell(Ask(other.PrivateAddress + ":5432"))})
	require.Error(s, err, "networks cannot reach each other")
	_, err = s.tryCreate(on("a", "db"))
	require.ErrorContains(s, err, own.ID+` has the host name "db"`)

	require.NoError(s, s.Delete(s.Context(), own.ID))
	s.create(serving("a", "second"))
	require.Equal(s, "second", s.Sh(web, Ask("db:5432")))
	if !s.NewAddresses {
		require.Equal(s, "second", s.Sh(web, Ask(own.PrivateAddress+":5432")), "even a cached answer holds")
	}
}
