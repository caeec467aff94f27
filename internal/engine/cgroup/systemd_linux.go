package cgroup

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
)

// StopSignal is what systemd sends to each process of the scope to stop it. Programs ignore it by default,
// which leaves the supervisor to stop the services in order.
const StopSignal = unix.SIGWINCH

const systemdTimeout = 10 * time.Second

// serviceManager is the system's systemd for root, and the user's own for anyone else.
type serviceManager struct{ socket, cgroup string }

func findSystemd() (manager serviceManager, found bool) {
	manager = serviceManager{"/run/systemd/private", mountRoot}
	if uid := os.Geteuid(); uid != 0 {
		manager.socket = fmt.Sprintf("/run/user/%d/systemd/private", uid)
		manager.cgroup = fmt.Sprintf("%s/user.slice/user-%d.slice/user@%[2]d.service", mountRoot, uid)
	}
	// From another PID namespace, systemd would take our process IDs for those of others.
	return manager, exists(manager.socket) && slices.Equal(read("/proc/1", "comm"), []string{"systemd"})
}

// startScope gives a process a unit of its own, whose cgroup is delegated to it.
func (m serviceManager) startScope(ctx context.Context, pid int) error {
	ctx, cancel := context.WithTimeout(ctx, systemdTimeout)
	defer cancel()
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) {
		bus, err := dbus.Dial("unix:path="+m.socket, dbus.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		return bus, bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))})
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	result := make(chan string, 1)
	if _, err := conn.StartTransientUnitContext(ctx, homeName+"-"+driver.RandomName(8)+".scope", "fail", []systemd.Property{
		systemd.PropDescription("Local sandboxes of terraform-provider-sandbox"),
		systemd.PropPids(uint32(pid)),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "KillSignal", Value: dbus.MakeVariant(int32(StopSignal))},
		{Name: "TasksMax", Value: dbus.MakeVariant(uint64(math.MaxUint64))},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}, result); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case outcome := <-result:
		if outcome != "done" {
			return fmt.Errorf("starting a scope: %s", outcome)
		}
		return nil
	}
}
