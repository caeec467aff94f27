// Package clienttest is the conformance suite that every driver passes, against a mock or the
// real service. Where a platform lacks a feature, the suite checks that it is refused.
package clienttest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
)

// AwkwardText holds what shells, templates and encoders like to eat.
const AwkwardText = "-n  two  spaces 'single' \"double\" `date` $(id) $HOME ${X} \\n \\ %s ! ~ * # ; & | < > \t é 日本 🙂\r\n\nlast line\n\n"

// suite is one test's view of a platform.
type suite struct {
	Driver
	platform client.Platform
}

// Run checks a driver, with the cases named or all of them. It deletes all that it makes, and keeps at most four sandboxes at a time.
func Run(t *testing.T, platform client.Platform, only ...string) {
	t.Helper()
	cases := []struct {
		name  string
		needs client.Feature
		run   func(suite)
	}{
		{"Interfaces", "", suite.interfaces},
		{"Lifecycle", "", suite.lifecycle},
		{"Refusals", "", suite.refusals},
		{"Commands", client.FeatureExec, suite.commands},
		{"Stopping", client.FeatureExec, suite.stopping},
		{"Sessions", client.FeatureExec, suite.sessions},
		{"Files", client.FeatureFiles, suite.files},
		{"Provisioning", client.FeatureSetup, suite.provisioning},
		{"Services", client.FeatureExec, suite.services},
		{"Tunnel", client.FeatureTunnel, suite.tunnel},
		{"Checkpoints", client.FeatureCheckpoint, suite.checkpoints},
		{"CheckpointNames", client.FeatureCheckpointName, suite.checkpointNames},
		{"Fork", client.FeatureFork, suite.fork},
		{"Templates", client.FeatureTemplate, suite.templates},
	}
	for _, c := range cases {
		if platform.Capabilities(client.BootDefault).Require(c.needs) != nil {
			continue // Refusals covers it.
		}
		if len(only) == 0 || slices.Contains(only, c.name) {
			t.Run(c.name, func(t *testing.T) {
				c.run(suite{Driver{t, client.New(platform, client.ReferenceValues{})}, platform})
			})
		}
	}
}

func (s suite) can(feature client.Feature) bool {
	return s.Capabilities(client.BootDefault).Require(feature) == nil
}

func (s suite) tryCreate(spec client.Spec) (client.Sandbox, error) {
	// Where the subscription decides the default, this is the most that every one allows.
	spec.Lifetime.TTL = cmp.Or(s.Capabilities(spec.Boot.Kind).DefaultTTL, 5*time.Minute)
	sandbox, err := s.Create(s.Context(), spec)
	if sandbox.ID != "" {
		s.Cleanup(func() { require.NoError(s, s.Delete(context.Background(), sandbox.ID)) })
	}
	return sandbox, err
}

func (s suite) create(spec client.Spec) string {
	s.Helper()
	sandbox, err := s.tryCreate(spec)
	require.NoError(s, err)
	return sandbox.ID
}

func (s suite) lifecycle() {
	scope, err := s.Scope(s.Context())
	require.NoError(s, err)
	require.NotEmpty(s, scope)

	// Names are not unique, and need not suit the platform.
	spec := client.Spec{Name: "Conformance: PR #42", Labels: map[string]string{"purpose": "conformance"}}
	id, twin := s.create(spec), s.create(spec)
	require.NotEqual(s, id, twin)
	sandbox, err := s.Refresh(s.Context(), id, client.Expectation{})
	require.NoError(s, err)
	require.Equal(s, id, sandbox.ID)
	require.Equal(s, client.StatusRunning, sandbox.Status)
	require.Subset(s, s.IDs(), []string{id, twin})
	require.NoError(s, s.Update(s.Context(), id, client.Change{Name: "renamed"}))

	require.NoError(s, s.Delete(s.Context(), id))
	_, err = s.Refresh(s.Context(), id, client.Expectation{})
	require.ErrorIs(s, err, client.ErrNotFound)
	require.NotContains(s, s.IDs(), id)
	require.Contains(s, s.IDs(), twin)
	require.NoError(s, s.Delete(s.Context(), id), "deleting twice")
	if s.can(client.FeatureExec) {
		_, err = s.Try(id, client.Command{Argv: []string{"true"}})
		require.ErrorIs(s, err, client.ErrNotRunning)
	}
}

// interfaces requires the optional interface behind each capability.
func (s suite) interfaces() {
	_, updates := s.platform.(client.Updater)
	_, resumes := s.platform.(client.Resumer)
	_, renames := s.platform.(client.Renamer)
	_, dials := s.platform.(client.Dialer)
	require.True(s, updates || s.Capabilities(client.BootDefault).TTLChange == client.TTLFixed, "a TTLChange needs an Updater")
	require.Equal(s, s.can(client.FeatureStop), resumes, "Resumer")
	require.Equal(s, s.can(client.FeatureRename) && s.can(client.FeatureCheckpointName), renames, "Renamer")
	require.Equal(s, s.can(client.FeatureTunnel), dials, "Dialer")
}

func (s suite) refusals() {
	before := s.IDs()
	for feature, spec := range Specs() {
		if s.can(feature) {
			continue
		}
		sandbox, err := s.Create(s.Context(), spec)
		refusal, tied := errors.AsType[*client.AttributeError](err)
		require.True(s, tied, "%s: %v", feature, err)
		require.Equal(s, feature.Attribute(), refusal.Attribute)
		require.ErrorContains(s, err, s.Name())
		require.Empty(s, sandbox.ID)
	}
	require.Empty(s, slices.DeleteFunc(s.IDs(), func(id string) bool { return slices.Contains(before, id) }))
}
