package agent

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/local/wire"
)

// settleTimeout bounds the wait for a process that is stuck in the kernel.
const settleTimeout = 5 * time.Second

// pauser stops the workload with signals, since an ordinary user has no freezer cgroup.
type pauser struct {
	// changes is read-locked by whatever the agent does that a pause must wait for.
	changes sync.RWMutex
	mu      sync.Mutex
	holders int
}

// holdFor keeps the workload stopped until the caller hangs up, even by dying.
func (p *pauser) holdFor(conn *wire.Conn) error {
	p.pause()
	defer p.resume()
	if err := wire.Put(conn, done{}); err != nil {
		return err
	}
	conn.AwaitClose()
	return nil
}

func (p *pauser) pause() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holders++; p.holders > 1 {
		return
	}
	p.changes.Lock()
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if unix.Kill(-1, unix.SIGSTOP) != nil || allStopped() {
			return
		}
	}
}

func (p *pauser) resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holders--; p.holders == 0 {
		_ = unix.Kill(-1, unix.SIGCONT)
		p.changes.Unlock()
	}
}

func allStopped() bool {
	threads, _ := filepath.Glob("/proc/[0-9]*/task/*/stat")
	for _, thread := range threads {
		stat, err := os.ReadFile(thread)
		if err != nil || strings.HasPrefix(thread, "/proc/1/") {
			continue
		}
		// The state follows the program's name, which is in parentheses.
		if state := bytes.LastIndexByte(stat, ')') + 2; state < len(stat) && !strings.ContainsRune("TtZX", rune(stat[state])) {
			return false
		}
	}
	return true
}
