package supervisor

import (
	"context"
	"errors"
	"log"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local/agent"
	"terraform-provider-sandbox/internal/client/local/container"
)

// longestSleep bounds an alarm, since timers stand still while the host is suspended.
const longestSleep = time.Minute

// report logs a failure that no caller is there to hear of.
func report(box *sandbox, doing string, err error) {
	if err != nil {
		log.Printf("%s sandbox %s: %v", doing, box.record.ID, err)
	}
}

// schedule sets the alarm of a locked sandbox, and keeps the supervisor for as long as it has one.
// The idle timeout cannot pass sooner than idleIn.
func (s *supervisor) schedule(box *sandbox, idleIn time.Duration) {
	if box.alarm != nil {
		box.alarm.Stop()
	}
	if release := box.release; release != nil {
		box.release = nil
		defer release()
	}
	hasDeadline := !box.record.ExpiresAt.IsZero()
	if box.deleted || box.container == nil && (!hasDeadline || box.record.OnExpiry != client.ExpiryDelete) {
		return
	}
	sleep := longestSleep
	if hasDeadline {
		sleep = min(sleep, time.Until(box.record.ExpiresAt.Round(0)))
	}
	if box.container != nil && box.record.IdleTimeout > 0 {
		sleep = min(sleep, idleIn)
	}
	box.release = s.work.begin()
	box.alarm = time.AfterFunc(sleep, func() { s.wake(box) })
}

func (s *supervisor) wake(box *sandbox) {
	box.mu.Lock()
	defer box.mu.Unlock()
	if box.deleted {
		return
	}
	idleIn := box.record.IdleTimeout
	if box.container != nil && idleIn > 0 {
		if status, err := s.status(box); err == nil {
			idleIn -= status.Idle
		}
	}
	expired := !box.record.ExpiresAt.IsZero() && !time.Now().Before(box.record.ExpiresAt.Round(0))
	switch {
	case box.record.IdleTimeout > 0 && idleIn <= 0, expired && box.record.OnExpiry == client.ExpiryDelete:
		if err := s.remove(box); err != nil {
			report(box, "deleting", err)
			box.record.ExpiresAt = time.Now().Add(longestSleep)
		}
	case expired && box.container != nil && box.record.OnExpiry == client.ExpiryRestart:
		report(box, "restarting", s.restart(box))
	case expired && box.container != nil:
		s.stop(box)
	}
	s.schedule(box, idleIn)
}

func (s *supervisor) status(box *sandbox) (agent.Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return s.agent(box.record.ID).Status(ctx)
}

// restart boots a sandbox again with its variables, and starts the services that it had.
func (s *supervisor) restart(box *sandbox) error {
	before, statusErr := s.status(box)
	s.kill(box)
	if err := s.boot(box, time.Now()); err != nil {
		s.stop(box)
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), agentTimeout)
	defer cancel()
	for _, session := range before.Sessions {
		if session.Running && session.ServiceArgv != nil {
			handle, err := s.agent(box.record.ID).Start(ctx, agent.Process{Session: session.Name, Argv: session.ServiceArgv, Detached: true}, nil)
			if err != nil {
				return err
			}
			_ = handle.Close()
		}
	}
	return statusErr
}

// stopAll runs when the host shuts down, so that each sandbox can be resumed afterwards.
func (s *supervisor) stopAll() {
	s.mu.Lock()
	ids := slices.Collect(maps.Keys(s.sandboxes))
	s.mu.Unlock()
	var stopping sync.WaitGroup
	for _, id := range ids {
		stopping.Go(func() {
			_ = s.change(id, func(box *sandbox) error {
				if box.container != nil {
					s.stop(box)
				}
				return nil
			})
		})
	}
	stopping.Wait()
}

// recover takes over from the supervisor before, however that one ended. None of its sandboxes runs.
func (s *supervisor) recover() error {
	checkpoints, err := s.store.Checkpoints()
	if err != nil {
		return err
	}
	for _, checkpoint := range checkpoints {
		s.disks.Retain(checkpoint.Disk)
	}
	directories, err := os.ReadDir(s.store.Path("sandboxes"))
	if err != nil {
		return err
	}
	for _, directory := range directories {
		container.RemoveCgroups(directory.Name())
		record, err := s.store.Sandbox(directory.Name())
		if errors.Is(err, client.ErrNotFound) {
			err = s.disks.Discard(s.store.SandboxDir(directory.Name()))
		} else if err == nil {
			s.disks.Retain(record.Disk)
			s.add(&sandbox{record: record})
			if record.PrivateAddress.IsValid() {
				s.network.Reserve(record.PrivateAddress)
			}
		}
		if err != nil {
			return err
		}
	}
	if err := s.disks.Sweep(); err != nil {
		return err
	}
	for _, box := range slices.Collect(maps.Values(s.sandboxes)) {
		s.wake(box)
	}
	return nil
}
