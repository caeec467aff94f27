package mock

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/support/output"
)

// Disk is a captured disk. The zero one is the vendor's base image, for which the host stands in.
type Disk string

// machine is the local sandbox behind a mock one.
type machine struct {
	mu    sync.Mutex
	disk  Disk
	id    string // Empty until the first command.
	ended bool
}

func (m *machine) ensure(ctx context.Context, platform *local.Platform, box *Sandbox) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ended {
		return "", driver.ErrNotRunning
	}
	if m.id != "" {
		return m.id, nil
	}
	spec := driver.Spec{
		Variables: driver.Variables{Plain: box.Variables}, Network: box.Network, Mounts: box.Mounts,
		// A backstop, should the mock be killed.
		Lifetime: driver.Lifetime{TTL: 24 * time.Hour, OnExpiry: driver.ExpiryDelete},
	}
	if m.disk != "" {
		spec.Boot = driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: driver.CheckpointRef{ID: string(m.disk)}}
	}
	sandbox, err := platform.Create(ctx, spec)
	if m.id = sandbox.ID; err == nil {
		err = platform.Confirm(ctx, m.id, spec.Lifetime)
	}
	return m.id, err
}

func (m *machine) capture(ctx context.Context, platform *local.Platform) (Disk, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.id == "" {
		return m.disk, nil
	}
	checkpoint, err := platform.Capture(ctx, m.id, driver.RandomName(16), nil)
	return Disk(checkpoint.ID), err
}

func (m *machine) reset(platform *local.Platform, disk Disk, forGood bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.id != "" {
		_ = platform.Delete(context.Background(), m.id)
	}
	m.id, m.disk, m.ended = "", disk, forGood
}

// Command is a process to start.
type Command struct {
	Argv      []string
	Workdir   string
	Variables map[string]string
	Stdin     io.Reader
}

// Process is a command that runs, or has run, in a sandbox.
type Process struct {
	Log       *output.Log
	StartedAt time.Time
	handle    driver.Handle
	done      chan struct{}
	code      int
	lost      bool
}

// retainedOutput is about what Railway's durable sessions keep.
const retainedOutput = 8 << 20

// Start runs a command. The follower has its output from the start, and must be closed.
// The caller does not hold the lock.
func (c *Core) Start(box *Sandbox, command Command) (*Process, *output.Follower, error) {
	ctx := context.Background()
	id, err := box.machine.ensure(ctx, c.machines, box)
	if err != nil {
		return nil, nil, err
	}
	handle, err := c.machines.Start(ctx, id, driver.Process{
		Session: driver.RandomName(16), Argv: command.Argv, Workdir: command.Workdir,
		Variables: driver.Variables{Plain: command.Variables}, Stdin: command.Stdin,
	})
	if err != nil {
		return nil, nil, err
	}
	process := &Process{Log: output.NewLog(retainedOutput), StartedAt: c.Now(), handle: handle, done: make(chan struct{})}
	follower := process.Log.Follow()
	go func() {
		exit, err := handle.Wait(ctx, process.Log.Writer(false), process.Log.Writer(true))
		process.code, process.lost = exit.Code, err != nil
		close(process.done)
		process.Log.Close()
		_ = handle.Close()
	}()
	return process, follower, nil
}

// Exit gives the exit code once the process has ended. Lost means that its sandbox went first.
func (p *Process) Exit() (code int, ended, lost bool) {
	select {
	case <-p.done:
		return p.code, true, p.lost
	default:
		return 0, false, false
	}
}

// Signal sends to the process's group.
func (p *Process) Signal(name string) error {
	return p.handle.Signal(context.Background(), driver.Signal(name))
}

// Outcome is a command's whole result.
type Outcome struct {
	Stdout, Stderr []byte
	Code           int
}

// Run waits for a command, and kills it if ctx ends. The caller does not hold the lock.
func (c *Core) Run(ctx context.Context, box *Sandbox, command Command) (Outcome, error) {
	process, follower, err := c.Start(box, command)
	if err != nil {
		return Outcome{}, err
	}
	defer follower.Close()
	var stdout, stderr bytes.Buffer
	if err := follower.Copy(ctx, func(chunk output.Chunk) error {
		if chunk.Stderr {
			stderr.Write(chunk.Data)
		} else {
			stdout.Write(chunk.Data)
		}
		return nil
	}); err != nil {
		return Outcome{}, errors.Join(err, process.Signal("KILL"))
	}
	code, _, lost := process.Exit()
	if lost {
		return Outcome{}, driver.ErrNotRunning
	}
	return Outcome{stdout.Bytes(), stderr.Bytes(), code}, nil
}

// Shell runs a script with arguments, and makes its failure an error that holds what it said.
func (c *Core) Shell(ctx context.Context, box *Sandbox, stdin io.Reader, script string, args ...string) ([]byte, error) {
	outcome, err := c.Run(ctx, box, Command{Argv: append([]string{"sh", "-c", script, "sh"}, args...), Workdir: "/", Stdin: stdin})
	if err == nil && outcome.Code != 0 {
		err = errors.New(string(bytes.ToLower(bytes.TrimSpace(outcome.Stderr))))
	}
	return outcome.Stdout, err
}

// Dial connects to a port in a sandbox. The caller does not hold the lock.
func (c *Core) Dial(ctx context.Context, box *Sandbox, port int) (driver.Stream, error) {
	id, err := box.machine.ensure(ctx, c.machines, box)
	if err != nil {
		return nil, err
	}
	return c.machines.Dial(ctx, id, port)
}
