package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Processes lists those whose command line, with NUL after each argument, matches.
func Processes(pattern string) (pids []int) {
	matcher := regexp.MustCompile(pattern)
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if text, _ := os.ReadFile(path); matcher.Match(text) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// Children lists the children of some processes.
func Children(parents ...int) (pids []int) {
	for _, parent := range parents {
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			for field := range strings.FieldsSeq(string(text)) {
				pid, _ := strconv.Atoi(field)
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// Supervisors lists the supervisors of a store: at most one of each version.
func Supervisors(store string) []int {
	return Processes(`\x00supervisor\x00` + regexp.QuoteMeta(store) + `\x00$`)
}

// RequireNothingLeft requires a store to have no process, mount, sandbox or captured layer.
func RequireNothingLeft(t testing.TB, store string) {
	t.Helper()
	require.Eventually(t, func() bool { return len(Supervisors(store)) == 0 }, 30*time.Second, 20*time.Millisecond, "the supervisor leaves")
	for _, pattern := range []string{"sandboxes/*", "trash/*", "layers/[cs]*"} {
		left, err := filepath.Glob(filepath.Join(store, pattern))
		require.NoError(t, err)
		require.Empty(t, left)
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	require.NoError(t, err)
	require.NotContains(t, string(mounts), store+"/")
}

// Reboot makes a store's records date from an earlier boot of the host. Its supervisor must have ended.
func Reboot(t testing.TB, store string) {
	t.Helper()
	records, _ := filepath.Glob(filepath.Join(store, "sandboxes", "*", "record.json"))
	for _, path := range records {
		record, err := os.ReadFile(path)
		require.NoError(t, err)
		record = regexp.MustCompile(`("unsynced_in_boot":")[^"]+`).ReplaceAll(record, []byte("${1}earlier"))
		require.NoError(t, os.WriteFile(path, record, 0o600))
	}
}
