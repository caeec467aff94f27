package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/cgroup"
	"terraform-provider-sandbox/internal/engine/disk"
	"terraform-provider-sandbox/internal/engine/runtime"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/process"
)

const (
	// agentTimeout bounds a call to an agent, which the workload can starve.
	agentTimeout = 30 * time.Second
	// restartTimeout is how long the services have to get ready after a restart. It is the default for a create.
	restartTimeout = 20 * time.Minute
)

const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// running is what a sandbox has while it runs.
type running struct {
	instance    runtime.Instance
	mounts      disk.Mounts
	connections *connections
	// creation is kept for a restart.
	creation Creation

	// activeAt is the latest moment at which the agent is known to have been busy.
	activeAt time.Time
}

// runtimeFor returns the weakest runtime that is strong enough.
func (s *supervisor) runtimeFor(requested driver.Isolation) (runtime.Runtime, error) {
	for _, candidate := range s.runtimes {
		if candidate.Isolation().Satisfies(requested) {
			return candidate, nil
		}
	}
	return nil, driver.AttributeErrorf("isolation_class", "the local platform's supervisor cannot %s", isolationCapability(requested))
}

// boot starts a sandbox for a create, a resume or a restart, and saves its record with a fresh lifetime.
func (s *supervisor) boot(box *sandbox, record store.Sandbox, creation Creation, services []driver.Service, start time.Time) error {
	record.ExpiresAt = record.Lifetime().Deadline(start)
	run, err := s.startInstance(record, creation)
	if err != nil {
		return err
	}
	// The network is made, and the record written, while the agent starts up.
	if run.connections, err = s.connect(&record, run.instance, !start.Equal(record.CreatedAt)); err == nil {
		err = s.save(box, record)
	}
	if err == nil {
		err = run.configure(record, services)
	}
	if err != nil {
		run.kill()
		run.mounts.Unmount()
		return err
	}
	box.running = run
	go func() {
		<-run.instance.Done()
		_ = s.change(box.id, func(*sandbox) error {
			if box.running == run {
				s.stop(box) // Something other than the supervisor ended it.
			}
			return nil
		})
	}()
	return nil
}

func (s *supervisor) startInstance(record store.Sandbox, creation Creation) (*running, error) {
	chosen, err := s.runtimeFor(record.Isolation)
	if err != nil {
		return nil, err
	}
	mounts, err := s.disks.Mount(record, creation.Disposable)
	if err != nil {
		return nil, err
	}
	defer mounts.Detach()
	instance, err := chosen.Start(runtime.Config{
		ID: record.ID, Hostname: record.Hostname, Program: record.Runtime, Socket: s.store.AgentSocket(record.ID), Mounts: mounts,
		Limits: cgroup.Limits{CPU: record.CPU, Memory: record.Memory}, Caller: creation.Caller,
	})
	if err != nil {
		mounts.Unmount()
		return nil, err
	}
	return &running{instance: instance, mounts: mounts, creation: creation, activeAt: time.Now()}, nil
}

func (r *running) configure(record store.Sandbox, services []driver.Service) error {
	config := agent.Config{
		Settings: agent.Settings{Variables: r.creation.Variables, Secrets: r.creation.Secrets, Services: services},
		Env:      append([]string{defaultPath}, record.Disk.Env...), Workdir: cmp.Or(record.Workdir, record.Disk.Workdir),
		User: record.User, Memory: record.Memory,
	}
	for _, bind := range r.mounts.Binds {
		config.Unowned = append(config.Unowned, bind.Unowned...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), agentTimeout)
	defer cancel()
	err := r.instance.Agent().Configure(ctx, config)
	if errors.Is(err, driver.ErrNotRunning) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the sandbox's first process did not start; if cpu or memory is set, raise it: %s", err.Error())
	}
	return err
}

func (r *running) status() (agent.Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), agentTimeout)
	defer cancel()
	return r.instance.Agent().Status(ctx)
}

// kill ends the sandbox's processes at once.
func (r *running) kill() {
	r.connections.close()
	r.instance.Stop()
}

// letEnd gives the sandbox's processes their time to end by themselves, and returns the settings that it had by then.
func (r *running) letEnd() (agent.Settings, error) {
	status, _ := r.status()
	ctx, cancel := context.WithTimeout(context.Background(), agentTimeout+time.Duration(len(status.Sessions))*process.StopGrace)
	defer cancel()
	return r.instance.Agent().Shutdown(ctx)
}

func (s *supervisor) shutDown(box *sandbox) (agent.Settings, error) {
	run := box.running
	settings, err := run.letEnd()
	run.kill()
	run.mounts.Unmount()
	box.running = nil
	return settings, err
}

// stop ends a sandbox's processes and puts its files on disk, to outlast a reboot.
func (s *supervisor) stop(box *sandbox) {
	if box.running != nil {
		_, _ = s.shutDown(box)
	}
	report(box.id, "stopping", s.saveSynced(box, box.record))
}

// restart boots a sandbox again with its variables, and starts its services as a create does.
func (s *supervisor) restart(box *sandbox) error {
	creation := box.running.creation
	settings, err := s.shutDown(box)
	if err == nil {
		creation.Variables, creation.Secrets = settings.Variables, settings.Secrets
		err = s.boot(box, box.record, creation, settings.Services, time.Now())
	}
	if err != nil {
		s.stop(box)
		return err
	}

	instance := box.running.instance

	ctx, cancel := context.WithTimeout(context.Background(), restartTimeout)
	go func() {
		<-instance.Done()
		cancel()
	}()
	go func() {
		// The error would quote the service's output, which belongs in no file.
		if instance.Agent().Runner().StartServices(ctx, settings.Services, nil) != nil {
			report(box.id, "restarting", errors.New("a service did not get ready"))
		}
	}()
	return nil
}
