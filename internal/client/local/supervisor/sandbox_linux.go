package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local/agent"
	"terraform-provider-sandbox/internal/client/local/container"
	"terraform-provider-sandbox/internal/client/local/store"
	"terraform-provider-sandbox/internal/client/local/wire"
)

// agentTimeout bounds a call to an agent, which the workload can starve.
const agentTimeout = 30 * time.Second

var defaultEnv = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"}

type sandbox struct {
	// mu is read-locked for a capture, and locked for anything else.
	mu          sync.RWMutex
	record      store.Sandbox
	variables   map[string]string    // Only ever in memory.
	container   *container.Container // Nil unless it runs.
	connections connections
	deleted     bool
	alarm       *time.Timer
	// release gives up the sandbox's claim on the supervisor's staying.
	release func()
}

func (s *supervisor) agent(id string) agent.Client { return agent.Client(s.store.AgentSocket(id)) }

func (s *supervisor) find(id string) *sandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sandboxes[id]
}

// change calls do with a sandbox locked, and then sets its alarm.
func (s *supervisor) change(id string, do func(*sandbox) error) error {
	box := s.find(id)
	if box == nil {
		return client.ErrNotFound
	}
	box.mu.Lock()
	defer box.mu.Unlock()
	if box.deleted {
		return client.ErrNotFound
	}
	defer s.schedule(box, box.record.IdleTimeout)
	return do(box)
}

func (s *supervisor) add(box *sandbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sandboxes[box.record.ID] = box
}

func (s *supervisor) create(creation Creation) (record store.Sandbox, err error) {
	box := &sandbox{record: creation.Record, variables: creation.Variables}
	if box.record.Disk, err = s.bootDisk(creation); err != nil {
		return record, err
	}
	if err := os.Mkdir(s.store.SandboxDir(box.record.ID), 0o700); err != nil {
		s.disks.Release(box.record.Disk)
		return record, err
	}
	box.record.CreatedAt = time.Now()
	if creation.Private {
		box.record.PrivateAddress = s.network.Reserve(netip.Addr{})
	}
	s.add(box)
	err = s.change(box.record.ID, func(*sandbox) error {
		if err := s.boot(box, box.record.CreatedAt); err != nil {
			return errors.Join(err, s.remove(box))
		}
		record = box.record
		return nil
	})
	return record, err
}

// bootDisk gives the disk that a creation asks for, retained.
func (s *supervisor) bootDisk(creation Creation) (store.Disk, error) {
	switch {
	case creation.ForkOf != "":
		_, copied, err := s.snapshot(creation.ForkOf)
		return copied, client.Blame(string(client.BootFork), err)
	case creation.Checkpoint != "":
		return s.checkpointDisk(creation.Checkpoint)
	case len(creation.Record.Disk.Layers) > 0:
		s.disks.Retain(creation.Record.Disk)
		return creation.Record.Disk, nil
	}
	return s.disks.HostBase(creation.Hidden)
}

// boot starts a sandbox's container, with a lifetime that begins at start.
func (s *supervisor) boot(box *sandbox, start time.Time) error {
	started, err := s.startContainer(box.record)
	if err != nil {
		return err
	}
	booted := box.record
	booted.ExpiresAt, booted.UnsyncedInBoot = client.Lifetime{TTL: booted.TTL}.Deadline(start), store.HostBoot()
	// The network is made, and the record written, while the agent starts up.
	made, err := s.connect(&booted, started.PID())
	if err == nil {
		err = s.store.SaveSandbox(booted)
	}
	if err == nil {
		box.record = booted
		err = s.configure(box)
	}
	if err != nil {
		made.close()
		started.Kill()
		return err
	}
	box.container, box.connections = started, made
	go func() {
		<-started.Stopped()
		_ = s.change(booted.ID, func(*sandbox) error {
			if box.container == started {
				s.stop(box) // Something other than the supervisor ended it.
			}
			return nil
		})
	}()
	return nil
}

func (s *supervisor) startContainer(record store.Sandbox) (*container.Container, error) {
	listener, err := wire.Listen(s.store.AgentSocket(record.ID))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	mounts, err := s.disks.Mount(record.ID, record.Disk)
	if err != nil {
		return nil, err
	}
	defer mounts.Detach()
	return container.Start(container.Config{
		ID: record.ID, Runtime: record.Runtime, Scratch: scratch, Agent: []string{agentExecutable, RoleAgent},
		Mounts: mounts, IDs: s.ids, CPU: record.CPU, Memory: record.Memory,
	}, socket)
}

func (s *supervisor) configure(box *sandbox) error {
	config := agent.Config{
		Env:     slices.Concat(defaultEnv, box.record.Disk.Env),
		Workdir: cmp.Or(box.record.Workdir, box.record.Disk.Workdir, "/root"),
	}
	for name, value := range box.variables {
		config.Env = append(config.Env, name+"="+value)
	}
	ctx, cancel := context.WithTimeout(context.Background(), agentTimeout)
	defer cancel()
	err := s.agent(box.record.ID).Configure(ctx, config)
	if errors.Is(err, client.ErrNotRunning) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the sandbox's first process did not start; if cpu or memory is set, raise it: %s", err.Error())
	}
	return err
}

func (s *supervisor) resume(creation Creation) error {
	return s.change(creation.Record.ID, func(box *sandbox) error {
		if box.container != nil {
			return nil
		}
		box.variables, box.record.TTL, box.record.Runtime = creation.Variables, creation.Record.TTL, creation.Record.Runtime
		return s.boot(box, time.Now())
	})
}

func (s *supervisor) update(update Update) error {
	return s.change(update.ID, func(box *sandbox) error {
		updated := box.record
		updated.Name, updated.Labels = update.Name, update.Labels
		if update.TTL != 0 {
			updated.TTL, updated.ExpiresAt = update.TTL, update.ExpiresAt
		}
		err := s.store.SaveSandbox(updated)
		if err == nil {
			box.record = updated
		}
		return err
	})
}

func (s *supervisor) delete(id string) error {
	if err := s.change(id, s.remove); !errors.Is(err, client.ErrNotFound) {
		return err
	}
	return nil
}

// kill ends a sandbox's processes.
func (s *supervisor) kill(box *sandbox) {
	if box.container != nil {
		box.connections.close()
		box.container.Kill()
		box.container = nil
	}
}

// stop ends a sandbox's processes and puts its files on disk, to outlast a reboot.
func (s *supervisor) stop(box *sandbox) {
	s.kill(box)
	box.variables = nil
	err := s.disks.Sync()
	if err == nil {
		box.record.UnsyncedInBoot = ""
		err = s.store.SaveSandbox(box.record)
	}
	report(box, "stopping", err)
}

func (s *supervisor) remove(box *sandbox) error {
	s.kill(box)
	if err := s.disks.Discard(s.store.SandboxDir(box.record.ID)); err != nil {
		return err
	}
	box.deleted = true
	s.network.Free(box.record.PrivateAddress)
	s.disks.Release(box.record.Disk)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sandboxes, box.record.ID)
	return nil
}
