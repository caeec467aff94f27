package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
)

const (
	// adoptInterval is how often a supervisor looks whether one of another version has ended.
	adoptInterval = time.Second
	// exitTimeout is how long a supervisor that no longer answers has to end.
	exitTimeout = time.Minute
)

// recover takes over from the supervisors before, however they ended.
func (s *supervisor) recover() error {
	shared := otherSupervisorRuns(s.store)
	if err := s.adoptAll(!shared); err != nil {
		return err
	}
	if shared {
		go func() {
			for otherSupervisorRuns(s.store) {
				time.Sleep(adoptInterval)
			}
			if done, accepted := s.work.tryBegin(); accepted {
				defer done()
				report("of another supervisor", "taking over", s.adoptAll(false))
			}
		}()
	}
	return errors.Join(s.dropCachedSteps(stepLife), s.disks.Sweep())
}

// adoptAll takes each sandbox whose supervisor has ended. With no create under way, it can also discard those that have no record.
func (s *supervisor) adoptAll(discardUnrecorded bool) error {
	directories, err := os.ReadDir(s.store.Path("sandboxes"))
	for _, directory := range directories {
		record, readErr := s.store.Sandbox(directory.Name())
		switch version := record.SupervisorVersion(); {
		case errors.Is(readErr, driver.ErrNotFound) && discardUnrecorded:
			s.cgroups.Remove(directory.Name())
			err = errors.Join(err, s.disks.Discard(s.store.SandboxDir(directory.Name()), nil))
		case readErr != nil:
			err = errors.Join(err, driver.IgnoreNotFound(readErr))
		case version == Version || version < Version && !isLocked(lockPath(s.store, version)):
			err = errors.Join(err, s.adopt(record.ID))
		}
	}
	return err
}

// adopt takes a sandbox that does not run, unless this supervisor has it or a newer one has had it.
func (s *supervisor) adopt(id string) error {
	s.adopting.Lock()
	defer s.adopting.Unlock()
	if s.find(id) != nil {
		return nil
	}
	record, err := s.store.Sandbox(id)
	if err != nil {
		return driver.IgnoreNotFound(err)
	}
	if record.SupervisorVersion() > Version {
		return fmt.Errorf("a newer version of the provider made sandbox %s: upgrade this one", id)
	}
	if record.Supervisor != Version {
		record.Supervisor = Version
		if err := s.store.SaveSandbox(record); err != nil {
			return err
		}
	}
	s.cgroups.Remove(id)
	if record.PrivateAddress.IsValid() {
		s.network.Reserve(placeOf(record), record.Hostname)
	}
	box := &sandbox{id: id, record: record}
	s.add(box)
	if record.Provisional {
		return s.delete(id)
	}
	s.wake(box)
	return nil
}

// adoptOrphan takes a sandbox whose own supervisor has not answered a caller, once that one has ended.
func (s *supervisor) adoptOrphan(id string) error {
	record, err := s.store.Sandbox(id)
	if err != nil || record.SupervisorVersion() == Version {
		return driver.IgnoreNotFound(err)
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), exitTimeout,
		errors.New("another version's supervisor holds the sandbox and does not answer"))
	defer cancel()
	if err := wait.Poll(ctx, func() (bool, error) { return !isLocked(lockPath(s.store, record.SupervisorVersion())), nil }); err != nil {
		return err
	}
	return s.adopt(id)
}
