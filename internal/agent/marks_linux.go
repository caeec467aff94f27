package agent

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Each command gets a mark of its own, which all that it starts inherits. It survives fork, exec, setsid and
// a cleared environment, and needs no cgroup.
const (
	highestMark = 1000
	// sharedMark identifies nothing. Commands get it while every higher value is in use.
	sharedMark = 500
	// marksPerScan keeps the values in use close together, so that size still decides what the kernel kills.
	marksPerScan = 32
)

// marker keeps marks somewhere in processes.
type marker interface {
	read(pid int) int
	beforeStart(mark int)
	afterStart(pid, mark int)
}

// marks hands out the values. The agent's lock guards it.
type marks struct {
	marker
	free   []int
	owners map[int]*session
}

// prepare chooses the mark of the session whose process starts next.
func (m *marks) prepare(next *session) {
	if len(m.free) == 0 {
		used := map[int]bool{m.read(1): true}
		for _, pid := range workloadPIDs() {
			used[m.read(pid)] = true
		}
		for mark := highestMark; mark > sharedMark && len(m.free) < marksPerScan; mark-- {
			if !used[mark] {
				m.free = append(m.free, mark)
			}
		}
	}
	if next.mark = sharedMark; len(m.free) > 0 {
		next.mark, m.free = m.free[0], m.free[1:]
	}
	m.owners[next.mark] = next
	m.beforeStart(next.mark)
}

// scoreMarker uses oom_score_adj, which survives su too, and makes the kernel pick the workload and not the agent when memory runs out.
type scoreMarker struct{}

func (scoreMarker) read(pid int) int {
	text, _ := os.ReadFile(procPath(pid, "oom_score_adj"))
	mark, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return mark
}

func (scoreMarker) beforeStart(int) {}

// afterStart also marks any process that was forked before the mark was set.
func (s scoreMarker) afterStart(started, mark int) {
	write := func(pid int) bool {
		return os.WriteFile(procPath(pid, "oom_score_adj"), []byte(strconv.Itoa(mark)), 0) == nil
	}
	write(started)
	// The file ends with the last process ID that was given out.
	load, _ := os.ReadFile("/proc/loadavg")
	for forked := !strings.HasSuffix(string(load), fmt.Sprintf(" %d\n", started)); forked; {
		forked = false
		own := s.read(1)
		for _, pid := range workloadPIDs() {
			if pid > started && s.read(pid) == own && write(pid) && mark != own {
				forked = true
			}
		}
	}
}

// limitMarker uses the soft limit on file locks, which Linux passes on and does not enforce. In a pod, oom_score_adj is the kubelet's.
type limitMarker struct{}

const limitMarkBase = 1 << 30

func (limitMarker) read(pid int) (mark int) {
	text, _ := os.ReadFile(procPath(pid, "limits"))
	_, line, _ := strings.Cut(string(text), "Max file locks")
	_, _ = fmt.Sscan(line, &mark)
	return mark - limitMarkBase
}

func (limitMarker) beforeStart(mark int) {
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(limitMarkBase + mark), Max: unix.RLIM_INFINITY})
}

func (limitMarker) afterStart(int, int) {}
