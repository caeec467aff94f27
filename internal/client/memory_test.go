package client_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
)

// memory is a platform in memory, which logs its calls. A command prints its last argument; one that holds
// "fail" exits with 1, and one that holds "hang" runs until it is signalled.
type memory struct {
	features []driver.Feature
	// before is called ahead of each call that is logged.
	before func(call string)

	mu          sync.Mutex
	calls       []string
	sandboxes   map[string]*driver.Sandbox
	sessions    map[string][]driver.Session
	secrets     map[string][]string
	checkpoints []driver.Checkpoint
	made        int
}

func newMemory() (*memory, *client.Client) {
	m := &memory{
		features: slices.DeleteFunc(driver.Features(), func(feature driver.Feature) bool { return feature == driver.FeatureNativeReferences }),
		before:   func(string) {}, sandboxes: map[string]*driver.Sandbox{}, sessions: map[string][]driver.Session{},
		secrets: map[string][]string{},
	}
	return m, client.New(m, client.ReferenceValues{})
}

// log notes a call, and locks the platform until its result is called.
func (m *memory) log(call string) (unlock func()) {
	m.before(call)
	m.mu.Lock()
	m.calls = append(m.calls, call)
	return m.mu.Unlock
}

// takeCalls returns the calls since the last time, less the reads.
func (m *memory) takeCalls() (calls []string) {
	calls, m.calls = slices.DeleteFunc(m.calls, func(call string) bool { return call == "read" }), nil
	return calls
}

func (m *memory) Capabilities(driver.BootKind) driver.Capabilities {
	return driver.Capabilities{Platform: "memory", Features: m.features, DefaultTTL: time.Hour}
}

func (m *memory) Scope(context.Context) (string, error) { return "here", nil }

func (m *memory) Create(_ context.Context, spec driver.Spec) (driver.Sandbox, error) {
	defer m.log("create")()
	if _, err := spec.Boot.Checkpoint.Find(m.checkpoints); err != nil && spec.Boot.Kind == driver.BootCheckpoint {
		return driver.Sandbox{}, err
	}
	m.made++
	sandbox := driver.Sandbox{ID: fmt.Sprint("sbx-", m.made), Status: driver.StatusRunning, EgressRestricted: spec.Network.Restricted()}
	m.sandboxes[sandbox.ID], m.secrets[sandbox.ID] = &sandbox, spec.Variables.SecretValues()
	return sandbox, nil
}

func (m *memory) Confirm(context.Context, string, driver.Lifetime) error {
	defer m.log("confirm")()
	return nil
}

func (m *memory) Get(_ context.Context, id string) (driver.Sandbox, error) {
	defer m.log("read")()
	if sandbox := m.sandboxes[id]; sandbox != nil {
		return *sandbox, nil
	}
	return driver.Sandbox{}, driver.ErrNotFound
}

func (m *memory) List(context.Context, driver.Filter) (all []driver.Sandbox, _ error) {
	defer m.log("read")()
	for _, sandbox := range m.sandboxes {
		all = append(all, *sandbox)
	}
	return all, nil
}

func (m *memory) Delete(_ context.Context, id string) error {
	defer m.log("delete")()
	delete(m.sandboxes, id)
	return nil
}

func (m *memory) Update(_ context.Context, _ string, change driver.Change) error {
	defer m.log(fmt.Sprint("update ttl=", change.TTL))()
	return nil
}

func (m *memory) stop(id string) { m.sandboxes[id].Status, m.sessions[id] = driver.StatusStopped, nil }

func (m *memory) Resume(_ context.Context, id string, _ driver.Spec) (string, error) {
	defer m.log("resume")()
	m.sandboxes[id].Status = driver.StatusRunning
	return "", nil
}

func (m *memory) Upload(_ context.Context, _ string, tar io.Reader) error {
	defer m.log("upload")()
	_, err := io.Copy(io.Discard, tar)
	return err
}

func (m *memory) Download(context.Context, string, string, io.Writer) error {
	return driver.ErrNotRunning
}

func (m *memory) Start(_ context.Context, id string, process driver.Process) (driver.Handle, error) {
	text := process.Argv[len(process.Argv)-1]
	defer m.log("run " + text)()
	if process.Service != nil {
		m.sessions[id] = append(m.sessions[id], driver.Session{Name: process.Session, Service: process.Service.Name, Running: true})
	}
	ended, end := context.WithCancel(context.Background())
	if !strings.Contains(text, "hang") {
		end()
	}
	return memoryHandle{text, ended.Done(), end}, nil
}

func (m *memory) Attach(context.Context, string, string) (driver.Handle, error) {
	return nil, driver.ErrNotFound
}
func (m *memory) Output(context.Context, string, string, io.Writer) error { return driver.ErrNotFound }

func (m *memory) Sessions(_ context.Context, id string) ([]driver.Session, error) {
	defer m.log("read")()
	return slices.Clone(m.sessions[id]), nil
}

func (m *memory) Secrets(_ context.Context, id string) (driver.Secrets, error) {
	defer m.log("secrets")()
	return driver.Secrets{Values: m.secrets[id]}, nil
}

type memoryHandle struct {
	text  string
	ended <-chan struct{}
	end   func()
}

func (h memoryHandle) Wait(ctx context.Context, stdout, _ io.Writer) (driver.Exit, error) {
	_, _ = io.WriteString(stdout, h.text+"\n")
	select {
	case <-ctx.Done():
		return driver.Exit{}, context.Cause(ctx)
	case <-h.ended:
		return driver.Exit{Code: strings.Count(h.text, "fail")}, nil
	}
}

func (h memoryHandle) Signal(context.Context, driver.Signal) error {
	h.end()
	return nil
}

func (memoryHandle) Close() error { return nil }

func (m *memory) Capture(_ context.Context, _, name string, replaces *driver.Checkpoint) (driver.Checkpoint, error) {
	defer m.log("capture")()
	m.made++
	m.checkpoints = slices.DeleteFunc(m.checkpoints, func(old driver.Checkpoint) bool { return replaces != nil && old == *replaces })
	m.checkpoints = append(m.checkpoints, driver.Checkpoint{ID: fmt.Sprint("ckpt-", m.made), Name: name})
	return m.checkpoints[len(m.checkpoints)-1], nil
}

func (m *memory) Checkpoint(_ context.Context, ref driver.CheckpointRef) (driver.Checkpoint, error) {
	defer m.log("read")()
	return ref.Find(m.checkpoints)
}

func (m *memory) ListCheckpoints(context.Context) ([]driver.Checkpoint, error) {
	defer m.log("read")()
	return slices.Clone(m.checkpoints), nil
}

func (m *memory) DeleteCheckpoint(_ context.Context, checkpoint driver.Checkpoint) error {
	defer m.log("delete checkpoint")()
	m.checkpoints = slices.DeleteFunc(m.checkpoints, func(old driver.Checkpoint) bool { return old == checkpoint })
	return nil
}
