// Package drivertest is the conformance suite that every driver passes, against a mock or the real
// service. It has a case for each feature that a driver lists, and checks that the rest are refused.
package drivertest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
)

// AwkwardText holds what shells, templates and encoders like to eat.
const AwkwardText = "-n  two  spaces 'single' \"double\" `date` $(id) $HOME ${X} \\n \\ %s ! ~ * # ; & | < > \t é 日本 🙂\r\n\nlast line\n\n"

// World is how the suite sees a platform other than through its driver. With a zero one, as on a real account,
// the cases that need it are skipped.
type World struct {
	// Inspect returns what the platform has really given a sandbox.
	Inspect func(id string) Facts
	// Elapse lets time pass on the platform.
	Elapse func(t *testing.T, duration time.Duration)
	// ShortTTL is a lifetime that Elapse can pass, and LongWait the most that it can.
	ShortTTL, LongWait time.Duration
	// Image has a shell, and the entrypoint "/bin/sh -c". LocalImage is an archive of one that has a shell.
	Image, LocalImage string
	// OnlyRoot means that sandboxes have no other user ID, and OneUser that one with a user has no other user.
	OnlyRoot, OneUser bool
	// NewAddresses means that a host name does not keep its address through a replacement.
	NewAddresses bool
	// Destination is something that allowed_egress can list, if that is not "example.com".
	Destination string
	// Extensions holds the case for each feature that the driver defines itself.
	Extensions map[driver.Feature]func(Driver)
}

// Facts is what a sandbox has.
type Facts struct {
	Image     string
	Isolation driver.Isolation
	CPU       float64
	Memory    int64
	Disk      int64
	Private   bool
	Egress    []string
	Ports     []int
	// MainArgv is the main process, on a platform that starts one from the spec.
	MainArgv []string
}

// suite is one test's view of a platform.
type suite struct {
	Driver
	World
	platform driver.Platform
}

// testCase proves some features. It runs where the first is listed, or everywhere if it has none.
type testCase struct {
	name   string
	run    func(suite)
	proves []driver.Feature
}

func cases() []testCase {
	proves := func(features ...driver.Feature) []driver.Feature { return features }
	return []testCase{
		{"Interfaces", suite.interfaces, nil},
		{"Lifecycle", suite.lifecycle, nil},
		{"Refusals", suite.refusals, nil},
		{"Commands", suite.commands, proves(driver.FeatureExec, driver.FeatureVariables, driver.FeatureWorkdir)},
		{"Stopping", suite.stopping, proves(driver.FeatureExec)},
		{"Sessions", suite.sessions, proves(driver.FeatureExec)},
		{"Scripts", suite.scripts, proves(driver.FeatureSetup)},
		{"Masking", suite.masking, proves(driver.FeatureSecrets, driver.FeatureExecSecrets)},
		{"References", suite.references, proves(driver.FeatureReferences, driver.FeatureNativeReferences)},
		{"Files", suite.files, proves(driver.FeatureFiles)},
		{"Overwriting", suite.overwriting, proves(driver.FeatureFiles)},
		{"Provisioning", suite.provisioning, proves(driver.FeatureSetup)},
		{"Services", suite.services, proves(driver.FeatureService, driver.FeatureServiceStatus)},
		{"Users", suite.users, proves(driver.FeatureUser)},
		{"ReadyPort", suite.readyPort, proves(driver.FeatureReadyPort)},
		{"RestartPolicy", suite.restartPolicy, proves(driver.FeatureRestartPolicy)},
		{"ImageCommand", suite.imageCommand, proves(driver.FeatureImageCommand)},
		{"LocalImage", suite.localImage, proves(driver.FeatureLocalImage, driver.FeatureImageDigest)},
		{"Redeploy", suite.redeploy, proves(driver.FeatureRedeploy)},
		{"Originals", suite.originals, proves(driver.FeatureRedeploy)},
		{"SeededVolume", suite.seededVolume, proves(driver.FeatureMount)},
		{"Disk", suite.disk, proves(driver.FeatureDisk)},
		{"Rollback", suite.rollback, proves(driver.FeatureRedeploy)},
		{"ServicesInPlace", suite.servicesInPlace, proves(driver.FeatureRedeploy)},
		{"SettingsInPlace", suite.settingsInPlace, proves(driver.FeaturePublicPort)},
		{"Volumes", suite.volumes, proves(driver.FeatureVolume, driver.FeatureMount)},
		{"Names", suite.names, proves(driver.FeatureHostname, driver.FeatureNetworkName)},
		{"Renewal", suite.renewal, proves(driver.FeatureRenew)},
		{"TemplateFiles", suite.templateFiles, proves(driver.FeatureTemplate)},
		{"Tunnel", suite.tunnel, proves(driver.FeatureTunnel)},
		{"Checkpoints", suite.checkpoints, proves(driver.FeatureCheckpoint, driver.FeatureRename)},
		{"CheckpointNames", suite.checkpointNames, proves(driver.FeatureCheckpointName)},
		{"Fork", suite.fork, proves(driver.FeatureFork)},
		{"Templates", suite.templates, proves(driver.FeatureTemplate)},
		{"FindByName", suite.findByName, proves(driver.FeatureFindByName)},
		{"FindByLabels", suite.findByLabels, proves(driver.FeatureFindByLabels)},
		{"Region", suite.region, proves(driver.FeatureRegion)},
		{"ConnectCommand", suite.connectCommand, proves(driver.FeatureConnectCommand)},
		{"Image", suite.image, proves(driver.FeatureImage)},
		{"MicroVM", suite.microVM, proves(driver.FeatureMicroVM)},
		{"CPU", suite.cpu, proves(driver.FeatureCPU)},
		{"Memory", suite.memory, proves(driver.FeatureMemory)},
		{"Egress", suite.egress, proves(driver.FeatureAllowedEgress)},
		{"PrivateNetwork", suite.privateNetwork, proves(driver.FeaturePrivateNetwork, driver.FeaturePrivateAddress)},
		{"Ports", suite.ports, proves(driver.FeaturePublicPort, driver.FeatureSubdomain, driver.FeatureHostPort)},
		{"Expiry", suite.expiry, nil},
		{"NoTTL", suite.noTTL, proves(driver.FeatureNoTTL)},
		{"Stop", suite.stop, proves(driver.FeatureStop)},
		{"Restart", suite.restart, proves(driver.FeatureRestart)},
		{"IdleTimeout", suite.idleTimeout, proves(driver.FeatureIdleTimeout)},
	}
}

// Cases returns the names that Run takes.
func Cases() (names []string) {
	for _, c := range cases() {
		names = append(names, c.name)
	}
	return names
}

// Run checks a driver, with the cases named or all of them. It deletes all that it makes, and keeps at most four sandboxes at a time.
func Run(t *testing.T, platform driver.Platform, world World, only ...string) {
	t.Helper()
	capabilities, all := platform.Capabilities(driver.BootDefault), cases()
	for feature, run := range world.Extensions {
		all = append(all, testCase{string(feature), func(s suite) { run(s.Driver) }, []driver.Feature{feature}})
	}
	unproven := slices.Clone(capabilities.Features)
	for _, c := range all {
		if len(c.proves) > 0 && !capabilities.Supports(c.proves[0]) {
			continue // Refusals covers it.
		}
		unproven = slices.DeleteFunc(unproven, func(feature driver.Feature) bool { return slices.Contains(c.proves, feature) })
		if len(only) == 0 || slices.Contains(only, c.name) {
			t.Run(c.name, func(t *testing.T) { c.run(suite{Driver{t, newClient(platform)}, world, platform}) })
		}
	}
	if world.Inspect != nil {
		require.Empty(t, unproven, "each feature that a driver lists needs a case")
	}
}

// The reference that every platform under test can resolve.
const (
	ReferenceName  = "shared.KEY"
	ReferenceValue = "referenced-canary"
)

func newClient(platform driver.Platform) *client.Client {
	return client.New(platform, client.ReferenceValues{Values: map[string]string{ReferenceName: ReferenceValue}})
}

// nextRun returns the suite with a client that remembers nothing, as a later Terraform run has.
func (s suite) nextRun() suite {
	s.Client = newClient(s.platform)
	return s
}

func (s suite) tryCreate(spec driver.Spec) (driver.Sandbox, error) {
	// Where the subscription decides the default, this is the most that every one allows.
	spec.Lifetime.TTL = cmp.Or(spec.Lifetime.TTL, s.Capabilities(spec.Boot.Kind).DefaultTTL, 5*time.Minute)
	sandbox, err := s.Create(s.Context(), spec)
	if sandbox.ID != "" {
		s.Cleanup(func() { require.NoError(s, s.Delete(context.Background(), sandbox.ID)) })
	}
	return sandbox, err
}

func (s suite) createSandbox(spec driver.Spec) driver.Sandbox {
	s.Helper()
	sandbox, err := s.tryCreate(spec)
	require.NoError(s, err)
	return sandbox
}

func (s suite) create(spec driver.Spec) string {
	s.Helper()
	return s.createSandbox(spec).ID
}

func implements[Interface any](platform driver.Platform) bool {
	_, ok := platform.(Interface)
	return ok
}

// interfaces requires the optional interface behind each feature, and no feature to be left unlisted.
func (s suite) interfaces() {
	require.True(s, implements[driver.Updater](s.platform) || s.Capabilities(driver.BootDefault).TTLChange == driver.TTLFixed)
	for feature, implemented := range map[driver.Feature]bool{
		driver.FeatureExec:       implements[driver.Processes](s.platform),
		driver.FeatureFiles:      implements[driver.Transfers](s.platform),
		driver.FeatureCheckpoint: implements[driver.Checkpoints](s.platform),
		driver.FeatureStop:       implements[driver.Resumer](s.platform),
		driver.FeatureTunnel:     implements[driver.Dialer](s.platform),
		driver.FeatureRedeploy:   implements[driver.Deployer](s.platform),
		driver.FeatureVolume:     implements[driver.Volumes](s.platform),
		driver.FeatureLocalImage: implements[driver.ImageInspector](s.platform),
	} {
		require.Equal(s, s.Supports(feature), implemented, feature)
	}
	require.Equal(s, s.Supports(driver.FeatureRename) && s.Supports(driver.FeatureCheckpointName), implements[driver.Renamer](s.platform))
}

func (s suite) refusals() {
	before := s.IDs()
	for feature, spec := range Specs() {
		if s.Supports(feature) {
			continue
		}
		sandbox, err := s.Create(s.Context(), spec)
		refusal, tied := errors.AsType[*driver.AttributeError](err)
		require.True(s, tied, "%s: %v", feature, err)
		require.Equal(s, feature.Attribute(), refusal.Attribute)
		require.ErrorContains(s, err, s.Name())
		require.Empty(s, sandbox.ID)
	}
	require.Empty(s, slices.DeleteFunc(s.IDs(), func(id string) bool { return slices.Contains(before, id) }))
}
