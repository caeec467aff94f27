package agent

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Each command gets an oom_score_adj of its own, close to the maximum. That makes the kernel pick the
// workload and not the agent when memory runs out. It also marks all that the command starts: the value
// survives fork, exec, setsid, su and a cleared environment, and needs no cgroup.
const (
	highestMark = 1000
	// sharedMark identifies nothing. Commands get it while every higher value is in use.
	sharedMark = 500
	// marksPerScan keeps the values in use close together, so that size still decides what the kernel kills.
	marksPerScan = 32
	killTimeout  = 5 * time.Second
)

// marks hands out the values. The agent's lock guards it.
type marks struct {
	own    int
	free   []int
	owners map[int]*session
}

func readMark(pid int) int {
	text, _ := os.ReadFile(procPath(pid, "oom_score_adj"))
	mark, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return mark
}

func (m *marks) next() int {
	if len(m.free) == 0 {
		used := map[int]bool{m.own: true}
		for _, pid := range workloadPIDs() {
			used[readMark(pid)] = true
		}
		for mark := highestMark; mark > sharedMark && len(m.free) < marksPerScan; mark-- {
			if !used[mark] {
				m.free = append(m.free, mark)
			}
		}
	}
	if len(m.free) == 0 {
		return sharedMark
	}
	mark := m.free[0]
	m.free = m.free[1:]
	return mark
}

// assign marks a process that has just started, and any that it forked before the mark was set.
func (m *marks) assign(started *session) {
	started.mark = m.next()
	m.owners[started.mark] = started
	write := func(pid int) bool {
		return os.WriteFile(procPath(pid, "oom_score_adj"), []byte(strconv.Itoa(started.mark)), 0) == nil
	}
	write(started.pid)
	// The file ends with the last process ID that was given out.
	load, _ := os.ReadFile("/proc/loadavg")
	for forked := !strings.HasSuffix(string(load), fmt.Sprintf(" %d\n", started.pid)); forked; {
		forked = false
		for _, pid := range workloadPIDs() {
			if pid > started.pid && readMark(pid) == m.own && write(pid) && started.mark != m.own {
				forked = true
			}
		}
	}
}

// family lists the live processes that a session started, itself included.
func (a *agent) family(of *session) (pids []int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// A mark or a process ID may have passed to a later session, once this one's processes had all ended.
	ownsMark := of.mark != sharedMark && a.marks.owners[of.mark] == of
	ownsPID := of.pid > 0 && (ownsMark || a.children[of.pid] == of)
	children := map[int][]int{}
	for _, found := range workload() {
		if ownsPID && found.session == of.pid || ownsMark && readMark(found.pid) == of.mark {
			pids = append(pids, found.pid)
		} else {
			children[found.parent] = append(children[found.parent], found.pid)
		}
	}
	for index := 0; index < len(pids); index++ {
		pids = append(pids, children[pids[index]]...)
	}
	return pids
}

// signalFamily reports whether there was a process to signal.
func (a *agent) signalFamily(of *session, signal unix.Signal) bool {
	pids := a.family(of)
	for _, pid := range pids {
		_ = unix.Kill(pid, signal)
	}
	return len(pids) > 0
}

// killFamily returns once none of a session's processes is left.
func (a *agent) killFamily(of *session) error {
	if !pollUntil(killTimeout, func() bool { return !a.signalFamily(of, unix.SIGKILL) }) {
		return errors.New("some of the command's processes would not end")
	}
	return nil
}

func (a *agent) signal(call signalRequest) error {
	number := unix.SignalNum("SIG" + string(call.Signal))
	if number == 0 {
		return fmt.Errorf("there is no signal %s", call.Signal)
	}
	found, err := a.find(call.Session)
	switch {
	case err != nil:
		return err
	case number == unix.SIGKILL:
		return a.killFamily(found)
	}
	a.signalFamily(found, number)
	return nil
}
