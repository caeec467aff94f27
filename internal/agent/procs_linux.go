package agent

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// proc is a process of the workload, as /proc shows it.
type proc struct {
	pid, parent, session int
	state                byte
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// workloadPIDs lists every process but the agent.
func workloadPIDs() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids
}

func readStat(path string) (found proc, ok bool) {
	stat, _ := os.ReadFile(path)
	// The fields follow the program's name, which is in parentheses and may hold anything.
	var group int
	_, err := fmt.Sscanf(string(stat[bytes.LastIndexByte(stat, ')')+1:]), " %c %d %d %d", &found.state, &found.parent, &group, &found.session)
	return found, err == nil
}

// threadsAreIn reports whether each thread of a process is in one of some states.
func threadsAreIn(pid int, states string) bool {
	threads, _ := os.ReadDir(procPath(pid, "task"))
	return !slices.ContainsFunc(threads, func(thread fs.DirEntry) bool {
		found, ok := readStat(procPath(pid, "task/"+thread.Name()+"/stat"))
		return ok && strings.IndexByte(states, found.state) < 0
	})
}

// workload lists the processes that have not ended, less those that were started from outside, such as a relay.
func workload() (procs []proc) {
	for _, pid := range workloadPIDs() {
		if found, ok := readStat(procPath(pid, "stat")); ok && found.parent != 0 && (found.state != 'Z' || !threadsAreIn(pid, "ZX")) {
			found.pid = pid
			procs = append(procs, found)
		}
	}
	return procs
}

// pollUntil calls done at growing intervals, and reports whether it became true in time.
func pollUntil(timeout time.Duration, done func() bool) bool {
	deadline := time.Now().Add(timeout)
	for pause := 200 * time.Microsecond; !done(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// servesPeers reports whether another host has a connection open to a port that the sandbox listens on.
func servesPeers() bool {
	const established, listening = "01", "0A"
	ports, connected := map[string]bool{}, []string{}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			var slot, local, remote, state string
			_, _ = fmt.Sscan(line, &slot, &local, &remote, &state)
			address, port, _ := strings.Cut(local, ":")
			ports[port] = ports[port] || state == listening
			if state == established && !strings.HasPrefix(remote, address) {
				connected = append(connected, port)
			}
		}
	}
	return slices.ContainsFunc(connected, func(port string) bool { return ports[port] })
}
