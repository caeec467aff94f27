package idyl_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/idyl"
	"terraform-provider-sandbox/internal/client/drivertest"
	idylmock "terraform-provider-sandbox/internal/testing/mock/idyl"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testenv.ForgetCredentials()
	m.Run()
}

func newSubnet(t *testing.T) (drivertest.Driver, *idyl.Platform, idylmock.StandIn) {
	t.Parallel()
	standIn, config, _ := testenv.IDYL(t)
	platform := idyl.New(config)
	return drivertest.Driver{T: t, Client: client.New(platform, client.ReferenceValues{})}, platform, standIn
}

func TestConformanceWithDocumentedCommandsOnly(t *testing.T) {
	_, platform, standIn := newSubnet(t)
	drivertest.Run(t, platform, drivertest.World{
		Image: "debian:13", ShortTTL: time.Minute,
		Elapse: func(t *testing.T, duration time.Duration) {
			require.NoError(t, standIn.Set(idylmock.ClockAhead, duration.String()))
		},
		Inspect: func(id string) drivertest.Facts {
			name, _, _ := strings.Cut(id, "/")
			class, image, command := standIn.Container(name)
			return drivertest.Facts{Isolation: driver.Isolation(class), Image: image, MainArgv: command}
		},
	})
	for _, command := range standIn.Commands() {
		require.Regexp(t,
			`^(apply -f \S+|get sandboxes -o yaml|get sandbox \S+ -o yaml|delete sandbox \S+) --subnet=\S+ --namespace=\S+\n$`, command)
	}
}

func TestWhatTheManifestHolds(t *testing.T) {
	d, _, standIn := newSubnet(t)
	id := d.Boot(driver.Spec{
		Name: "--help", Isolation: driver.MicroVM, Lifetime: driver.Lifetime{TTL: 90 * time.Minute},
		Boot:     driver.Boot{Kind: driver.BootImage, Image: "debian:13"},
		Services: []driver.Service{{Name: "a", Argv: []string{"echo", "a: b # c"}}},
	})
	name, _, _ := strings.Cut(id, "/")
	for _, line := range []string{"name: help-tf-", "ttl: 90m", "class: microvm", "imageURI: debian:13",
		"- 'a: b # c'", "subnet: " + idylmock.Subnet} {
		require.Contains(t, standIn.Manifest(name), line)
	}
	found, err := d.Get(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, []any{driver.MicroVM, "debian:13"}, []any{found.Isolation, found.Image})
	require.NoError(t, standIn.Set(idylmock.ClockAhead, "91m"))
	require.Empty(t, d.Status(id))
	require.NoError(t, d.Delete(t.Context(), id))
}

func TestAFailedCommandNeverMeansGone(t *testing.T) {
	d, _, standIn := newSubnet(t)
	id := d.Boot(driver.Spec{})
	require.NoError(t, standIn.Set(idylmock.ListsATable, "on"))
	require.Equal(t, driver.StatusRunning, d.Status(id))
	require.NoError(t, standIn.Set(idylmock.SignedOut, "on"))
	_, err := d.Get(t.Context(), id)
	require.ErrorContains(t, err, "idyl login")
	require.NotErrorIs(t, err, driver.ErrNotFound)
	require.Error(t, d.Delete(t.Context(), id))

	_, err = idyl.New(idyl.Config{Subnet: "a", Namespace: "b", Executable: "/no/such/idyl"}).Get(t.Context(), id)
	require.ErrorContains(t, err, "install it")
}

func TestASandboxOfTheSameNameIsLeftAlone(t *testing.T) {
	d, platform, standIn := newSubnet(t)
	platform.KeepNames()
	first := d.Boot(driver.Spec{Name: "shared"})
	theirs := standIn.Manifest("shared")
	_, err := d.Create(t.Context(), driver.Spec{Name: "shared", Isolation: driver.MicroVM})
	require.ErrorIs(t, err, driver.ErrNameTaken)
	require.Equal(t, theirs, standIn.Manifest("shared"))

	require.NoError(t, standIn.Set(idylmock.ClockAhead, "2h"))
	second := d.Boot(driver.Spec{Name: "shared"})
	require.NoError(t, d.Delete(t.Context(), first))
	require.Equal(t, []string{second}, d.IDs())
}

func TestAnApplyThatFailsAfterActingIsFound(t *testing.T) {
	d, _, standIn := newSubnet(t)
	require.NoError(t, standIn.Set(idylmock.ApplyFailsAfter, "on"))
	require.Equal(t, []string{d.Boot(driver.Spec{})}, d.IDs())
}
