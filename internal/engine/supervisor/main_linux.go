package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/engine/cgroup"
	"terraform-provider-sandbox/internal/engine/disk"
	"terraform-provider-sandbox/internal/engine/idmap"
	"terraform-provider-sandbox/internal/engine/ingress"
	"terraform-provider-sandbox/internal/engine/network"
	"terraform-provider-sandbox/internal/engine/runtime"
	"terraform-provider-sandbox/internal/engine/runtime/container"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/support/keylock"
	"terraform-provider-sandbox/internal/support/wire"
)

// scratch is covered with a tmpfs, in the supervisor's own mount namespace. A sandbox's root
// must reach its mounts through it, so it cannot be in the store; and this directory exists on
// every host and hides nothing that the supervisor needs.
const scratch = "/dev/pts"

var agentExecutable = filepath.Join(scratch, "agent")

type supervisor struct {
	store    store.Store
	runtimes []runtime.Runtime // Weakest first.
	cgroups  *cgroup.Manager
	disks    *disk.Manager
	network  network.Switch
	ingress  ingress.Router
	work     *workload
	locks    keylock.Set

	mu        sync.Mutex
	sandboxes map[string]*sandbox
	// claiming guards claims, which are the records that are about to be saved, and the records of volumes.
	claiming sync.Mutex
	claims   map[string]store.Sandbox

	// checkpointing orders the changes to checkpoint records, and boots from them.
	checkpointing        sync.Mutex
	adopting, unmounting sync.Mutex
	// flushing means that a flush is scheduled.
	flushing atomic.Bool
}

// Main runs a store's supervisor. Its arguments are the store, and flags from launch.
func Main(args []string) error {
	if len(args) == 0 || os.Getpid() != 1 {
		return errors.New("the provider starts the supervisor by itself")
	}
	if slices.Contains(args, awaitLaunchFlag) {
		// Capabilities come only with an exec after the IDs are mapped.
		_, _ = io.Copy(io.Discard, os.Stdin)
		resetInheritance()
		return unix.Exec("/proc/self/exe", os.Args[:len(os.Args)-1], os.Environ())
	}
	s := &supervisor{store: store.Store(args[0]), work: newWorkload(), sandboxes: map[string]*sandbox{}}
	s.claims = map[string]store.Sandbox{}
	// The supervisor before this one may still be on its way out.
	owner := flock.New(lockPath(s.store, Version))
	if err := owner.Lock(); err != nil {
		return err
	}
	defer owner.Close()
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, cgroup.StopSignal)
	signal.Ignore(unix.SIGPIPE)
	// The call that launched it is on its way.
	firstCall := sync.OnceFunc(s.work.begin())
	time.AfterFunc(10*time.Second, firstCall)
	s.cgroups = cgroup.NewManager()
	defer s.cgroups.Close()
	if err := s.start(firstCall); err != nil {
		fmt.Print(err)
		return err
	}
	fmt.Print(readyText)
	_ = unix.Dup3(unix.Stderr, unix.Stdout, 0)

	select {
	case <-s.work.over:
	case <-terminated:
		s.work.end()
		s.stopAll()
	}
	return os.Remove(socketPath(s.store, Version))
}

func (s *supervisor) start(onCall func()) (err error) {
	unix.Umask(0o022)
	if err := s.prepareMounts(); err != nil {
		return fmt.Errorf("%w: %s", err, namespaceRemedy)
	}
	ids, err := idmap.Current()
	if err != nil {
		return err
	}
	s.runtimes = []runtime.Runtime{container.Runtime{Scratch: scratch, Agent: agentExecutable, IDs: ids, Cgroups: s.cgroups}}
	if s.disks, err = disk.NewManager(s.store, ids, disk.Options{
		Scratch: filepath.Join(scratch, "disks"), Version: Version, Busy: s.work.begin,
		Alone: func() bool { return !otherSupervisorRuns(s.store) },
	}); err != nil {
		return err
	}
	if err := s.recover(); err != nil {
		return err
	}
	listener, err := wire.Listen(socketPath(s.store, Version))
	if err != nil {
		return err
	}
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				time.Sleep(10 * time.Millisecond) // Out of descriptors, for now.
				continue
			}
			go s.serve(wire.NewConn(socket), onCall)
		}
	}()
	return nil
}

func (s *supervisor) prepareMounts() error {
	mount := func(source, target, kind string, flags uintptr, options string) error {
		return os.NewSyscallError("mounting "+target, unix.Mount(source, target, kind, flags, options))
	}
	// Nothing else may be mounted unless this holds.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	if err := errors.Join(
		mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""),
		mount("tmpfs", scratch, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=711"),
	); err != nil {
		return err
	}
	source := agentExecutable
	program, err := os.ReadFile(s.store.Agent())
	if err != nil {
		source = s.store.Executable()
	}
	// Sandboxes share this binary, so none may write to it.
	if err := errors.Join(os.WriteFile(agentExecutable, program, 0o755), os.Chmod(agentExecutable, 0o755),
		mount(source, agentExecutable, "", unix.MS_BIND, "")); err != nil {
		return err
	}
	return os.NewSyscallError("mount_setattr",
		unix.MountSetattr(unix.AT_FDCWD, agentExecutable, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
}
