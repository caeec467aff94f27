package drivertest

import (
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
)

func (s suite) requireClock() {
	if s.Elapse == nil {
		s.Skip("it needs a way to let time pass")
	}
}

// awaitEnd lets a short lifetime pass, and returns the first status other than running: "" for a sandbox that is gone.
func (s suite) awaitEnd(id string) (status driver.Status) {
	s.Elapse(s.T, s.ShortTTL+s.ShortTTL/10)
	require.Eventually(s, func() bool {
		status = s.nextRun().Status(id)
		return status != driver.StatusRunning
	}, patience, tick)
	return status
}

func (s suite) expiry() {
	s.requireClock()
	id := s.create(driver.Spec{Lifetime: driver.Lifetime{TTL: s.ShortTTL}})
	s.awaitEnd(id)
	require.Eventually(s, func() bool { return s.nextRun().Status(id) == "" }, patience, tick)
}

func (s suite) noTTL() {
	s.requireClock()
	sandbox := s.createSandbox(driver.Spec{Lifetime: driver.Lifetime{TTL: driver.Forever}})
	require.Zero(s, sandbox.ExpiresAt)
	require.Equal(s, driver.NotEnforced, sandbox.Enforcement)
	s.Elapse(s.T, s.LongWait)
	require.Equal(s, driver.StatusRunning, s.Status(sandbox.ID))
}

func (s suite) stop() {
	s.requireClock()
	spec := driver.Spec{Lifetime: driver.Lifetime{TTL: s.ShortTTL, OnExpiry: driver.ExpiryStop}, Setup: []string{"echo kept > /file"}}
	id := s.create(spec)
	require.Equal(s, driver.StatusStopped, s.awaitEnd(id))
	spec.Lifetime.TTL, spec.Variables.Secret = time.Hour, map[string]string{"WORD": "again"}
	require.True(s, s.Resume(id, spec).Resumed)
	require.Equal(s, "kept\n5 ***\n", s.Sh(id, `cat /file; echo ${#WORD} "$WORD"`))
}

func (s suite) restart() {
	s.requireClock()
	first := s.createSandbox(driver.Spec{Lifetime: driver.Lifetime{TTL: s.ShortTTL, OnExpiry: driver.ExpiryRestart}})
	s.Elapse(s.T, s.ShortTTL+s.ShortTTL/10)
	require.Eventually(s, func() bool {
		latest, _ := s.Get(s.Context(), first.ID)
		return latest.Status == driver.StatusRunning && latest.ExpiresAt.Sub(first.CreatedAt) > s.ShortTTL*3/2
	}, patience, tick)
}

func (s suite) idleTimeout() {
	s.requireClock()
	id := s.create(driver.Spec{Lifetime: driver.Lifetime{TTL: time.Hour, IdleTimeout: s.ShortTTL}})
	s.awaitEnd(id)
	require.Eventually(s, func() bool { return s.nextRun().Status(id) == "" }, patience, tick)
}

func (s suite) renewal() {
	s.requireClock()
	spec := driver.Spec{Lifetime: driver.Lifetime{TTL: time.Hour}, Renewable: true}
	sandbox := s.createSandbox(spec)
	deadline := sandbox.ExpiresAt.Add(30 * time.Minute)
	_, err := s.Converge(s.Context(), sandbox.ID, client.Rollout{
		Spec: spec, Changed: client.PartRecord, Change: driver.Change{TTL: time.Hour, ExpiresAt: deadline},
	})
	require.NoError(s, err)
	renewed, err := s.Get(s.Context(), sandbox.ID)
	require.NoError(s, err)
	require.WithinDuration(s, deadline, renewed.ExpiresAt, driver.DeadlineSlack)
}
