package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/locker"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/local/disk"
	"terraform-provider-sandbox/internal/client/local/idmap"
	"terraform-provider-sandbox/internal/client/local/network"
	"terraform-provider-sandbox/internal/client/local/store"
	"terraform-provider-sandbox/internal/client/local/wire"
)

// scratch is covered with a tmpfs, in the supervisor's own mount namespace. A sandbox's root
// must reach its mounts through it, so it cannot be in the store; and this directory exists on
// every host and hides nothing that the supervisor needs.
const scratch = "/dev/pts"

var agentExecutable = filepath.Join(scratch, "agent")

type supervisor struct {
	store   store.Store
	ids     idmap.Map
	disks   *disk.Manager
	network network.Switch
	work    *workload
	locks   *locker.Locker

	mu        sync.Mutex
	sandboxes map[string]*sandbox
	// checkpointing orders the changes to checkpoint records, and boots from them.
	checkpointing sync.Mutex
}

// Threads enter other namespaces and are then thrown away, which the first thread cannot be.
func init() {
	if len(os.Args) > 1 && os.Args[1] == RoleSupervisor {
		runtime.LockOSThread()
	}
}

// Main runs a store's supervisor. Its arguments are the store, and flags from launch.
func Main(args []string) error {
	if len(args) == 0 || os.Getpid() != 1 {
		return errors.New("the provider starts the supervisor by itself")
	}
	if slices.Contains(args, awaitIDsFlag) {
		// Capabilities come only with an exec after the IDs are mapped.
		_, _ = io.Copy(io.Discard, os.Stdin)
		return unix.Exec("/proc/self/exe", os.Args[:len(os.Args)-1], os.Environ())
	}
	s := &supervisor{store: store.Store(args[0]), work: newWorkload(), locks: locker.New(), sandboxes: map[string]*sandbox{}}
	// The supervisor before this one may still be on its way out.
	owner := flock.New(lockPath(s.store))
	if err := owner.Lock(); err != nil {
		return err
	}
	defer owner.Close()
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, unix.SIGTERM, unix.SIGINT)
	signal.Ignore(unix.SIGPIPE)
	// The call that launched it is on its way.
	firstCall := sync.OnceFunc(s.work.begin())
	time.AfterFunc(10*time.Second, firstCall)
	if err := s.start(firstCall); err != nil {
		fmt.Print(err)
		return err
	}
	fmt.Print(readyText)
	_ = unix.Dup3(unix.Stderr, unix.Stdout, 0)

	select {
	case <-s.work.over:
	case <-terminated:
		s.stopAll()
	}
	return os.Remove(socketPath(s.store))
}

func (s *supervisor) start(onCall func()) (err error) {
	unix.Umask(0o022)
	if err := s.prepareMounts(); err != nil {
		return fmt.Errorf("%w: %s", err, namespaceRemedy)
	}
	if s.ids, err = idmap.Current(); err != nil {
		return err
	}
	if s.disks, err = disk.NewManager(s.store, s.ids, filepath.Join(scratch, "disks"), s.work.begin); err != nil {
		return err
	}
	if err := s.recover(); err != nil {
		return err
	}
	listener, err := wire.Listen(socketPath(s.store))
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
	// Sandboxes share this binary, so none may write to it.
	if err := errors.Join(os.WriteFile(agentExecutable, nil, 0o755), mount(s.store.Executable(), agentExecutable, "", unix.MS_BIND, "")); err != nil {
		return err
	}
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(unix.AT_FDCWD, agentExecutable, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
}

func (s *supervisor) serve(conn *wire.Conn, onCall func()) {
	defer conn.Close()
	done, accepted := s.work.tryBegin()
	if !accepted {
		return
	}
	defer done()
	onCall()
	if wire.Put(conn, greeting{}) != nil {
		return
	}
	call, err := wire.Get[request](conn)
	if err != nil {
		return
	}
	if call.Lock != "" {
		s.locks.Lock(call.Lock)
		defer func() { _ = s.locks.Unlock(call.Lock) }()
		defer conn.AwaitClose()
	}
	if answer, err := s.dispatch(conn, call); err != nil {
		conn.Fail(err)
	} else {
		_ = wire.Put(conn, answer)
	}
}

func (s *supervisor) dispatch(conn *wire.Conn, call request) (answer reply, err error) {
	switch {
	case call.Create != nil:
		answer.Sandbox, err = s.create(*call.Create)
	case call.Resume != nil:
		err = s.resume(*call.Resume)
	case call.Update != nil:
		err = s.update(*call.Update)
	case call.Delete != "":
		err = s.delete(call.Delete)
	case call.Capture != nil:
		answer.Checkpoint, err = s.capture(*call.Capture)
	case call.Rename != nil:
		err = s.renameCheckpoint(*call.Rename)
	case call.DeleteCheckpoint != "":
		err = s.deleteCheckpoint(call.DeleteCheckpoint)
	case call.ImportLayer != "":
		err = s.disks.Import(call.ImportLayer, conn.Body())
	case call.Clean:
		err = s.disks.DropCaches()
	case call.Lock == "":
		err = wire.ErrUnknownCall
	}
	return answer, err
}
