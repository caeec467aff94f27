package agent

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

const killTimeout = 5 * time.Second

// family lists the live processes that a session started, itself included.
func (a *agent) family(of *session) (pids []int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// A mark or a process ID may have passed to a later session, once this one's processes had all ended.
	ownsMark := of.mark != sharedMark && a.marks.owners[of.mark] == of
	ownsPID := of.pid > 0 && (ownsMark || a.children[of.pid] == of)
	children := map[int][]int{}
	for _, found := range workload() {
		if ownsPID && found.session == of.pid || ownsMark && a.marks.read(found.pid) == of.mark {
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
