package agent

import (
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	// retainedOutput is how much of its output each session keeps.
	retainedOutput = 1 << 20
	// retainedTotal is how much all ended sessions keep together, and memoryShare the most of a memory limit that is.
	retainedTotal = 64 << 20
	memoryShare   = 8
	// sessionOverhead makes a session with no output count for the memory that it takes.
	sessionOverhead = 1 << 10
)

func (a *agent) find(name string) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if found := a.sessions[name]; found != nil {
		return found, nil
	}
	return nil, driver.ErrNotFound
}

// retire counts an ended session's output toward the total, and makes room for it. Sessions that were read go
// first. One that nobody has read keeps its exit code whatever happens, and at worst reads as truncated.
func (a *agent) retire(ended *session) {
	a.mu.Lock()
	defer a.mu.Unlock()
	ended.retained = ended.log.Size() + sessionOverhead
	a.ended, a.retained = append(a.ended, ended), a.retained+ended.retained
	limit := retainedTotal
	if a.config.Memory > 0 {
		limit = min(limit, int(a.config.Memory/memoryShare))
	}
	if a.retained <= limit {
		return
	}
	for _, onlyRead := range []bool{true, false} {
		a.ended = slices.DeleteFunc(a.ended, func(old *session) bool {
			needed := !old.read || a.runs[old.Service] == old
			if a.retained <= limit*3/4 || needed && onlyRead || old == ended {
				return false
			}
			a.retained -= old.retained
			if old.log.DropOutput(); !needed {
				delete(a.sessions, old.Name)
			}
			return true
		})
	}
}

func (a *agent) status() Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	var status Status
	if a.busy == 0 {
		status.Idle = time.Since(a.lastActive)
	}
	for _, run := range a.runs {
		status.Sessions = append(status.Sessions, run.Session)
	}
	for _, child := range a.children {
		if child.Name != "" && child.Service == "" {
			status.Sessions = append(status.Sessions, child.Session)
		}
	}
	return status
}
