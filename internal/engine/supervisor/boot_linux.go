package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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

var defaultEnv = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"}

// running is what a sandbox has while it runs.
type running struct {
	instance    runtime.Instance
	mounts      disk.Mounts
	connections *connections
	// creation holds the variables, which are only ever in memory, for a restart.
	creation  Creation
	confirmed bool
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

// boot starts a sandbox for a create, a resume or a restart, with a lifetime that begins at start.
func (s *supervisor) boot(box *sandbox, creation Creation, services []driver.OrderedService, start time.Time) error {
	record := box.record
	record.ExpiresAt = record.Lifetime().Deadline(start)
	run, err := s.startInstance(record, creation)
	if err != nil {
		return err
	}
	// The network is made, and the record written, while the agent starts up.
	if run.connections, err = s.connect(&record, run.instance); err == nil {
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
	mounts, err := s.disks.Mount(record.ID, record.Disk, creation.Disposable)
	if err != nil {
		return nil, err
	}
	defer mounts.Detach()
	instance, err := chosen.Start(runtime.Config{
		ID: record.ID, Program: record.Runtime, Socket: s.store.AgentSocket(record.ID), Mounts: mounts,
		Limits: cgroup.Limits{CPU: record.CPU, Memory: record.Memory}, Caller: creation.Caller,
	})
	if err != nil {
		mounts.Unmount()
		return nil, err
	}
	return &running{instance: instance, mounts: mounts, creation: creation, activeAt: time.Now()}, nil
}

func (r *running) configure(record store.Sandbox, services []driver.OrderedService) error {
	config := agent.Config{
		Env: slices.Concat(defaultEnv, record.Disk.Env), Workdir: cmp.Or(record.Workdir, record.Disk.Workdir, "/root"),
		Secrets: r.creation.Secrets, Services: services, Memory: record.Memory,
	}
	for name, value := range r.creation.Variables {
		config.Env = append(config.Env, name+"="+value)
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

// shutDown lets the sandbox's processes end by themselves, and returns the services that it had.
func (s *supervisor) shutDown(box *sandbox) []driver.OrderedService {
	run := box.running
	status, _ := run.status()
	ctx, cancel := context.WithTimeout(context.Background(), agentTimeout+time.Duration(len(status.Services))*agent.StopGrace)
	defer cancel()
	_ = run.instance.Agent().Shutdown(ctx)
	run.kill()
	run.mounts.Unmount()
	box.running = nil
	return status.Services
}

// stop ends a sandbox's processes and puts its files on disk, to outlast a reboot.
func (s *supervisor) stop(box *sandbox) {
	if box.running != nil {
		s.shutDown(box)
	}
	report(box.id, "stopping", s.saveSynced(box, box.record))
}

// restart boots a sandbox again with its variables, and starts its services as a create does.
func (s *supervisor) restart(box *sandbox) error {
	creation := box.running.creation
	ordered := s.shutDown(box)
	if err := s.boot(box, creation, ordered, time.Now()); err != nil {
		s.stop(box)
		return err
	}
	var services []driver.Service
	for _, service := range ordered {
		services = append(services, service.Service)
	}
	instance := box.running.instance
	runner := process.Runner{Processes: agent.Locator(func(string) (agent.Client, error) { return instance.Agent(), nil })}
	ctx, cancel := context.WithTimeout(context.Background(), restartTimeout)
	go func() {
		<-instance.Done()
		cancel()
	}()
	go func() {
		// The error would quote the service's output, which belongs in no file.
		if runner.StartServices(ctx, services, nil) != nil {
			report(box.id, "restarting", errors.New("a service did not get ready"))
		}
	}()
	return nil
}
