package supervisor

import (
	"cmp"
	"os"
	goruntime "runtime"

	"golang.org/x/sys/unix"
)

// Threads enter other namespaces and are then thrown away, which the first thread cannot be.
func init() {
	if len(os.Args) > 1 && os.Args[1] == Role {
		goruntime.LockOSThread()
	}
}

const (
	// openFiles is Docker's limit.
	openFiles = 1 << 20
	stackSize = 8 << 20
	// oomScore makes the kernel kill nearly anything else before the supervisor and the agents.
	oomScore = "-900"
)

// resetInheritance undoes the priority and limits of the run that started the supervisor, as far as the
// host allows, since sandboxes of every later run would inherit them. It changes only the calling
// thread, so an exec must follow.
func resetInheritance() {
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_NORMAL}, 0)
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 0)
	const ioPriorityOfProcess = 1
	_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, ioPriorityOfProcess, 0, 0)
	var processors unix.CPUSet
	processors.Fill()
	_ = unix.SchedSetaffinity(0, &processors)

	wanted := map[int]uint64{unix.RLIMIT_NOFILE: openFiles, unix.RLIMIT_STACK: stackSize}
	for _, resource := range []int{
		unix.RLIMIT_AS, unix.RLIMIT_CPU, unix.RLIMIT_DATA, unix.RLIMIT_FSIZE, unix.RLIMIT_NOFILE, unix.RLIMIT_NPROC, unix.RLIMIT_STACK,
	} {
		var own unix.Rlimit
		_ = unix.Getrlimit(resource, &own)
		soft := cmp.Or(wanted[resource], unix.RLIM_INFINITY)
		if unix.Setrlimit(resource, &unix.Rlimit{Cur: soft, Max: max(soft, own.Max)}) != nil {
			_ = unix.Setrlimit(resource, &unix.Rlimit{Cur: min(soft, own.Max), Max: own.Max})
		}
	}
	const scoreFile = "/proc/self/oom_score_adj"
	if os.WriteFile(scoreFile, []byte(oomScore), 0) != nil {
		_ = os.WriteFile(scoreFile, []byte("0"), 0)
	}
}
