package supervisor

import (
	"log"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
)

// longestSleep bounds an alarm, since timers stand still while the host is suspended.
const longestSleep = time.Minute

// report logs a failure that no caller is there to hear of.
func report(id, doing string, err error) {
	if err != nil {
		log.Printf("%s sandbox %s: %v", doing, id, err)
	}
}

// idleIn returns how soon a running sandbox can have been idle for its timeout, by what is known so far.
func (box *sandbox) idleIn() time.Duration {
	if box.running == nil || box.record.IdleTimeout == 0 {
		return longestSleep
	}
	return box.record.IdleTimeout - min(time.Since(box.running.activeAt), box.running.connections.sinceTraffic())
}

// schedule sets the alarm of a locked sandbox, and keeps the supervisor for as long as it has one.
func (s *supervisor) schedule(box *sandbox) {
	if box.alarm != nil {
		box.alarm.Stop()
	}
	if release := box.release; release != nil {
		box.release = nil
		defer release()
	}
	hasDeadline := !box.record.ExpiresAt.IsZero()
	if box.deleted || box.running == nil && (!hasDeadline || box.record.OnExpiry != driver.ExpiryDelete) {
		return
	}
	sleep := min(longestSleep, box.idleIn())
	if hasDeadline {
		sleep = min(sleep, time.Until(box.record.ExpiresAt.Round(0)))
	}
	box.release = s.work.begin()
	box.alarm = time.AfterFunc(sleep, func() { s.wake(box) })
}

// wake does what the sandbox's lifetime calls for now.
func (s *supervisor) wake(box *sandbox) {
	box.mu.Lock()
	defer box.mu.Unlock()
	if box.deleted {
		return
	}
	defer s.schedule(box)
	if box.idleIn() <= 0 {
		status, _ := box.running.status() // An agent that does not answer counts as busy.
		box.running.activeAt = time.Now().Add(-status.Idle)
	}
	idle := box.idleIn() <= 0
	expired := !box.record.ExpiresAt.IsZero() && !time.Now().Before(box.record.ExpiresAt.Round(0))
	switch {
	case !idle && !expired:
	case box.record.OnExpiry == driver.ExpiryDelete:
		if err := s.remove(box); err != nil {
			report(box.id, "deleting", err)
			box.record.ExpiresAt = time.Now().Add(longestSleep)
		}
	case box.running == nil:
	case box.record.OnExpiry == driver.ExpiryRestart && !idle:
		report(box.id, "restarting", s.restart(box))
	default:
		s.stop(box)
	}
}

// stopAll runs when the host shuts down, so that each sandbox can be resumed afterwards.
func (s *supervisor) stopAll() {
	var stopping sync.WaitGroup
	for _, id := range s.ids() {
		stopping.Go(func() {
			_ = s.change(id, func(box *sandbox) error {
				if box.running != nil {
					s.stop(box)
				}
				return nil
			})
		})
	}
	stopping.Wait()
}
