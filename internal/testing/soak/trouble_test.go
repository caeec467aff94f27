//go:build linux

package soak

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
	idylmock "terraform-provider-sandbox/internal/testing/mock/idyl"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// trouble makes things go wrong during one run of the CLI. Calm ends that, and counts the faults.
type trouble func(cliPID int) (calm func() (faults int))

func troubled(e *episode, platform string) (testenv.Backend, trouble) {
	if platform == "idyl" {
		standIn, _, backend := testenv.IDYL(e)
		return backend, func(int) func() int {
			fault := []idylmock.Switch{idylmock.SignedOut, idylmock.ApplyFailsAfter, idylmock.ListsATable}[e.IntN(3)]
			return e.atRandom(func() { _ = standIn.Set(fault, "on") }, func() { require.NoError(e, standIn.Set(fault, "")) })
		}
	}
	backend := testenv.NewBackend(e, platform)
	if platform == "kubernetes" {
		return backend, e.killInCluster
	}
	if backend.Mock == nil {
		return backend, e.kill
	}
	return backend, func(int) func() int {
		before, boot := backend.Mock.Injected(), time.Duration(e.IntN(5)/4)*time.Second
		backend.Mock.Chaos(e.Uint64(), 0.2)
		backend.Mock.Change(func() { backend.Mock.BootTime = boot })
		return func() int {
			backend.Mock.Chaos(0, 0)
			backend.Mock.Advance(boot) // So that each sandbox can be looked into.
			return backend.Mock.Injected() - before
		}
	}
}

// atRandom calls begin at some moment, if the run lasts that long.
func (e *episode) atRandom(begin, end func()) (calm func() int) {
	begun := make(chan struct{})
	timer := time.AfterFunc(e.moment(), func() {
		defer close(begun)
		begin()
	})
	return func() int {
		if timer.Stop() {
			return 0
		}
		<-begun
		end()
		return 1
	}
}

// kill ends the provider, the supervisor or an agent, or all of the platform as a power cut does.
func (e *episode) kill(cliPID int) (calm func() int) {
	victim, choice := e.IntN(4), e.Int()
	return e.atRandom(func() {
		pids := testenv.Supervisors(e.Store)
		switch victim {
		case 0:
			pids = testenv.Children(cliPID)
		case 1:
			pids = testenv.Children(pids...)
		}
		if len(pids) > 0 {
			_ = syscall.Kill(pids[choice%len(pids)], syscall.SIGKILL)
		}
	}, func() {
		if victim == 3 && len(testenv.Supervisors(e.Store)) == 0 {
			testenv.Reboot(e, e.Store)
		}
	})
}

// killInCluster ends the provider, or one of the cluster's programs, which starts again.
func (e *episode) killInCluster(cliPID int) (calm func() int) {
	victim := []string{"provider", "apiserver", "kubelet-1", "kubelet-2", "controller"}[e.IntN(5)]
	return e.atRandom(func() {
		if victim != "provider" {
			testenv.KillDaemon(e, victim)()
		} else if pids := testenv.Children(cliPID); len(pids) > 0 {
			_ = syscall.Kill(pids[0], syscall.SIGKILL)
		}
	}, func() {})
}

// endsByItself reports whether a sandbox that its creator left goes soon.
func (e *episode) endsByItself(sandbox driver.Sandbox) bool {
	ctx, cancel := context.WithTimeout(e.Context(), 5*time.Second)
	defer cancel()
	return errors.Is(wait.Poll(ctx, func() (bool, error) {
		_, err := e.Client.Get(ctx, sandbox.ID)
		return false, err
	}), driver.ErrNotFound)
}

func (e *episode) requireLocalLeavesNothing() {
	// A killed provider may have cached a template that no state knows.
	require.NoError(e, e.Client.ForgetTemplate(e.Context(), driver.Recipe{Steps: []string{"echo template >> /ran"}}, nil))
	testenv.RequireNothingLeft(e, e.Store)
}
