package supervisor

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/cgroup"
	"terraform-provider-sandbox/internal/engine/idmap"
)

const (
	// readyText is what a supervisor prints once it listens. Anything else is why it cannot.
	readyText = "ready"
	// awaitLaunchFlag makes a supervisor wait for its input to end, by when it has its IDs and its cgroups.
	awaitLaunchFlag = "--await-launch"

	namespaceRemedy = "the local platform needs user, mount and PID namespaces. " +
		"As an ordinary user, have an administrator set the sysctls user.max_user_namespaces above 0 and, where they exist, " +
		"kernel.unprivileged_userns_clone=1 and kernel.apparmor_restrict_unprivileged_userns=0. " +
		"In a container, run it with --privileged. Or choose another platform"
)

// launch returns once a new supervisor listens. The caller holds the launch lock.
func (c Client) launch(ctx context.Context) error {
	if err := c.installExecutable(); err != nil {
		return fmt.Errorf("copying the provider into the store: %w", err)
	}
	log, err := os.OpenFile(c.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	// A pipe that Terraform's caller waits on must not stay open in a process that outlives it.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)

	command := exec.Command(c.Store.Executable(), Role, string(c.Store), awaitLaunchFlag)
	command.Dir, command.Env, command.Stderr = "/", []string{"PATH=" + os.Getenv("PATH")}, log
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
	unprivileged := os.Geteuid() != 0
	if unprivileged {
		command.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
	}
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := command.Start(); errors.Is(err, unix.EACCES) {
		return fmt.Errorf("%w: the local directory must be on a file system that lets programs run", err)
	} else if err != nil {
		return fmt.Errorf("%w: %s", err, namespaceRemedy)
	}
	defer func() { go func() { _ = command.Wait() }() }()
	defer context.AfterFunc(ctx, func() { _ = stdout.Close() })()
	if unprivileged {
		if err := idmap.Grant(command.Process.Pid); err != nil {
			_ = command.Process.Kill()
			return fmt.Errorf("%w: %s", err, namespaceRemedy)
		}
	}
	cgroup.Detach(ctx, command.Process.Pid)
	_ = stdin.Close()
	said, _ := io.ReadAll(stdout)
	switch {
	case string(said) == readyText:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(said) == 0:
		return fmt.Errorf("the local platform's supervisor stopped as it started: see %s", c.logPath())
	}
	return errors.New(string(said))
}

// installExecutable copies the provider into the store, since sandboxes outlive the working
// directory that holds it.
func (c Client) installExecutable() error {
	source, err := os.Open(c.Executable)
	if err != nil {
		return err
	}
	defer source.Close()
	wanted, err := source.Stat()
	if err != nil {
		return err
	}
	if installed, err := os.Stat(c.Store.Executable()); err == nil && installed.Size() == wanted.Size() &&
		installed.ModTime().Equal(wanted.ModTime()) {
		return nil
	}
	program, err := elf.NewFile(source)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(program.Progs, func(header *elf.Prog) bool { return header.Type == elf.PT_INTERP }) {
		return errors.New("it is linked dynamically, and could not run inside a sandbox: build it with CGO_ENABLED=0")
	}
	aside := c.Store.Executable() + ".new"
	defer os.Remove(aside)
	// A child forked while the copy is open for writing would keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	target, err := os.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err := errors.Join(err, target.Chmod(0o755), target.Sync(), target.Close(),
		os.Chtimes(aside, wanted.ModTime(), wanted.ModTime())); err != nil {
		return err
	}
	if err := c.installAgent(); err != nil {
		return err
	}
	c.retireExecutable()
	return os.Rename(aside, c.Store.Executable())
}

// installAgent copies the agent that came with the provider, which takes less of each sandbox's memory than the whole provider.
func (c Client) installAgent() error {
	program, err := os.ReadFile(agent.Beside(c.Executable, runtime.GOARCH))
	if err != nil {
		return os.RemoveAll(c.Store.Agent())
	}
	aside, err := os.Create(c.Store.Agent() + ".new")
	if err != nil {
		return err
	}
	_, err = aside.Write(program)
	if err := errors.Join(err, aside.Sync(), aside.Close()); err != nil {
		return err
	}
	return os.Rename(aside.Name(), c.Store.Agent())
}

// retireExecutable moves the store's copy aside while another supervisor runs: that one could not mount a deleted file into a sandbox.
func (c Client) retireExecutable() {
	prefix := c.Store.Executable() + ".retired-"
	if otherSupervisorRuns(c.Store) {
		_ = os.Rename(c.Store.Executable(), prefix+driver.RandomName(8))
		return
	}
	entries, _ := os.ReadDir(filepath.Dir(prefix))
	for _, entry := range entries {
		if path := filepath.Join(filepath.Dir(prefix), entry.Name()); strings.HasPrefix(path, prefix) {
			_ = os.Remove(path)
		}
	}
}
