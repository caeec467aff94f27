//go:build bench && linux

// Package bench measures the provider beside its peers. Run it with "make bench".
package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/testing/testenv"
)

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// settle keeps one side's unwritten pages out of the other's time.
func settle() {
	time.Sleep(200 * time.Millisecond)
	syscall.Sync()
}

func median(samples []time.Duration) time.Duration {
	slices.Sort(samples)
	return samples[len(samples)/2]
}

func medianOf(rounds int, measure func() time.Duration) time.Duration {
	samples := make([]time.Duration, rounds)
	for round := range samples {
		samples[round] = measure()
	}
	return median(samples)
}

// sideBySide takes turns, so that both sides meet the same noise, and gives their medians.
func sideBySide(rounds int, ours, theirs func() time.Duration) (time.Duration, time.Duration) {
	var a, b []time.Duration
	for range rounds {
		a, b = append(a, ours()), append(b, theirs())
	}
	return median(a), median(b)
}

func show(duration time.Duration) string {
	switch {
	case duration >= time.Second:
		return fmt.Sprintf("%.2f s", duration.Seconds())
	case duration >= 10*time.Millisecond:
		return fmt.Sprintf("%d ms", duration.Milliseconds())
	}
	return fmt.Sprintf("%.1f ms", duration.Seconds()*1000)
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func faster(work, peer string, ours, theirs time.Duration, goal string) {
	row(work, show(ours), peer, show(theirs), fmt.Sprintf("%.1fx as fast", theirs.Seconds()/ours.Seconds()), goal)
}

func slower(work, peer string, ours, theirs time.Duration, goal string) {
	row(work, show(ours), peer, show(theirs), fmt.Sprintf("%.1fx its time", ours.Seconds()/theirs.Seconds()), goal)
}

// kilobytes adds up the fields of a /proc file whose names match.
func kilobytes(pid int, file, fields string) (total int64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	for _, match := range regexp.MustCompile(`(?m)^(?:`+fields+`):\s+(\d+) kB`).FindAllSubmatch(text, -1) {
		value, _ := strconv.ParseInt(string(match[1]), 10, 64)
		total += value
	}
	return total
}

func megabytes(kilobytes int64) string { return fmt.Sprintf("%.1f MB", float64(kilobytes)*1024/1e6) }

// watched gives the time of some work, and the provider's peak resident memory during it.
func watched(work func()) (time.Duration, string) {
	var done atomic.Bool
	result := make(chan int64)
	go func() {
		var peak int64
		for ; !done.Load(); time.Sleep(50 * time.Millisecond) {
			for _, process := range testenv.Processes(`^\.terraform/.*/terraform-provider-sandbox`) {
				peak = max(peak, kilobytes(process, "status", "VmHWM"))
			}
		}
		result <- peak
	}()
	took := timed(work)
	done.Store(true)
	return took, megabytes(<-result)
}

func eachCLI(b *testing.B, measure func(b *testing.B, cli string)) {
	for _, cli := range []string{testenv.Terraform, testenv.OpenTofu} {
		b.Run(cli, func(b *testing.B) { measure(b, cli) })
	}
}

// applyBeside times the apply and the destroy of two workspaces that each have 20 resources.
func applyBeside(cli, peer string, ours, theirs *testenv.Workspace, rounds int, applyGoal, destroyGoal string) {
	var destroys [2][]time.Duration
	cycle := func(side int, w *testenv.Workspace) func() time.Duration {
		return func() time.Duration {
			settle()
			took := timed(func() { w.Apply() })
			settle()
			destroys[side] = append(destroys[side], timed(func() { w.Destroy() }))
			return took
		}
	}
	a, z := sideBySide(rounds, cycle(0, ours), cycle(1, theirs))
	faster("`"+cli+" apply` of 20", peer, a, z, applyGoal)
	faster("`"+cli+" destroy` of 20", peer, median(destroys[0]), median(destroys[1]), destroyGoal)
}
