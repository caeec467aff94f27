// Package mock is what the vendors' mocks share: lifecycles, a clock that tests move, a log of
// requests and injected faults. Each vendor's package adds only its wire format.
//
// Commands really run, in a local sandbox that starts at the first one, so idle mock sandboxes cost nothing.
package mock

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
)

// Core is one mock's state. Its lock also guards the vendor's own state, and Serve holds it for a handler.
type Core struct {
	sync.Mutex
	Faults
	// BootTime is how long a new sandbox stays Booting.
	BootTime time.Duration
	// Latency delays each request. Set it before the mock serves.
	Latency time.Duration
	// FailBoots makes new sandboxes end their boot Failed.
	FailBoots bool

	machines *local.Platform
	offset   atomic.Int64
	active   []*Sandbox
	ending   sync.WaitGroup
}

// New runs commands on a local platform.
func New(machines *local.Platform) *Core { return &Core{machines: machines} }

// Now reads the mock's clock.
func (c *Core) Now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())).UTC() }

// Advance moves the mock's clock.
func (c *Core) Advance(by time.Duration) {
	c.offset.Add(int64(by))
	c.Change(func() {})
}

// Change calls do with the lock held, once time has taken effect.
func (c *Core) Change(do func()) {
	c.Lock()
	defer c.Unlock()
	c.Settle()
	do()
}

// Unlocked calls slow work without the lock, which the caller holds.
func (c *Core) Unlocked(do func()) {
	c.Unlock()
	defer c.Lock()
	do()
}

// Close waits for the machines that are being deleted.
func (c *Core) Close() { c.ending.Wait() }

// State is where a sandbox is in its life.
type State int

// The states of a sandbox.
const (
	Booting State = iota
	Running
	Stopped
	Failed
	Gone
)

// Sandbox is a vendor's sandbox, less its wire format.
type Sandbox struct {
	State     State
	CreatedAt time.Time
	ReadyAt   time.Time
	Deadline  time.Time // Zero is none.
	OnExpiry  driver.ExpiryAction
	TTL       time.Duration // What a restart sets the deadline by.
	Idle      time.Duration // Zero is none.
	ActiveAt  time.Time
	Variables map[string]string
	Network   driver.Network
	Mounts    []driver.Mount
	// These are what the sandbox was given. The machine that runs its commands does not enforce them.
	ID        string
	Image     string
	Isolation driver.Isolation
	CPU       float64
	Memory    int64
	Ports     []int
	MainArgv  []string

	fails   bool
	machine machine
}

// Add boots a sandbox from a disk. The caller holds the lock.
func (c *Core) Add(disk Disk, variables map[string]string) *Sandbox {
	now := c.Now()
	box := &Sandbox{CreatedAt: now, ReadyAt: now.Add(c.BootTime), ActiveAt: now.Add(c.BootTime), Variables: variables, fails: c.FailBoots}
	box.machine.disk = disk
	c.active = append(c.active, box)
	return box
}

// Find returns a sandbox that is not gone.
func (c *Core) Find(id string) (found *Sandbox) {
	c.Change(func() { found = c.active[slices.IndexFunc(c.active, func(box *Sandbox) bool { return box.ID == id })] })
	return found
}

// Live counts the sandboxes that are booting or running. The caller holds the lock.
func (c *Core) Live() (count int) {
	for _, box := range c.active {
		if box.State == Booting || box.State == Running {
			count++
		}
	}
	return count
}

// Settle lets time take effect. The caller holds the lock.
func (c *Core) Settle() {
	now := c.Now()
	for _, box := range c.active {
		if box.State == Booting && !now.Before(box.ReadyAt) {
			if box.State = Running; box.fails {
				box.State = Failed
			}
		}
		expired := !box.Deadline.IsZero() && now.After(box.Deadline)
		switch {
		case box.State != Running:
		case expired && box.OnExpiry == driver.ExpiryStop:
			c.Stop(box)
		case expired && box.OnExpiry == driver.ExpiryRestart:
			box.Deadline = now.Add(box.TTL)
		case expired, box.Idle > 0 && now.Sub(box.ActiveAt) > box.Idle:
			c.End(box)
		}
	}
	c.active = slices.DeleteFunc(c.active, func(box *Sandbox) bool { return box.State == Gone })
}

// Stop ends a sandbox's processes and keeps its files. The caller holds the lock.
func (c *Core) Stop(box *Sandbox) {
	if disk, err := box.machine.capture(context.Background(), c.machines); err == nil {
		box.machine.reset(c.machines, disk, false)
	}
	box.State = Stopped
}

// End deletes a sandbox. The caller holds the lock.
func (c *Core) End(box *Sandbox) {
	box.State = Gone
	c.ending.Go(func() { box.machine.reset(c.machines, "", true) })
}

// NewVolume returns the ID of a volume that sandboxes can have among their Mounts. The caller holds the lock.
func (c *Core) NewVolume() (string, error) {
	volume, err := c.machines.CreateVolume(context.Background(), driver.Volume{Name: driver.RandomName(16)})
	return volume.ID, err
}

// Capture copies a sandbox's disk. The caller holds the lock, which is released meanwhile.
func (c *Core) Capture(box *Sandbox) (disk Disk, err error) {
	c.Unlocked(func() { disk, err = box.machine.capture(context.Background(), c.machines) })
	return disk, err
}
