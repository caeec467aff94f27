package store

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/forward"
)

// HasClaims reports whether a record names something that another sandbox can hold, or that must exist.
func (s Sandbox) HasClaims() bool {
	return s.Hostname != "" || len(s.Mounts) > 0 ||
		slices.ContainsFunc(s.Ports, func(port Port) bool { return port.Route != "" || port.HostPort != 0 })
}

// Title names a sandbox in a message.
func (s Sandbox) Title() string { return driver.Title(s.ID, s.Name) }

// Conflicts returns what a record asks for that is missing, or that other sandboxes hold. private means that it is on its network.
func (s Store) Conflicts(record Sandbox, private bool, others []Sandbox) (problems driver.Problems) {
	for index, mount := range record.Mounts {
		at := driver.BlockPath("mount", index, "volume_id")
		volume, err := s.Volume(mount.VolumeID)
		problems.If(err != nil && mount.VolumeID != "", at,
			"the store %s has no volume %q: give the id of a sandbox_volume that has the same provider settings", s, mount.VolumeID)
		problems.If(err == nil && volume.Environment != record.Environment, at,
			"volume %s is in the environment %q, and this sandbox in %q: mount a volume of its own environment",
			mount.VolumeID, volume.Environment, record.Environment)
	}
	for _, other := range others {
		if expired := other.OnExpiry == driver.ExpiryDelete && !other.ExpiresAt.IsZero() &&
			other.ExpiresAt.Before(time.Now()); other.ID == record.ID || expired {
			continue
		}
		peer := private && other.PrivateAddress.IsValid() && other.Environment == record.Environment && other.Network == record.Network
		if peer && record.Hostname != "" && other.Hostname == record.Hostname {
			problems = append(problems, driver.NameTaken("hostname", other.Title(),
				fmt.Sprintf("the host name %q on the network %q", record.Hostname, cmp.Or(record.Network, driver.DefaultNetwork))))
		}
		problems = append(problems, portConflicts(record, other)...)
	}
	return problems
}

func portConflicts(record, other Sandbox) (problems driver.Problems) {
	for index, port := range record.Ports {
		for _, held := range other.Ports {
			sameRoute := port.Route != "" && held.Route != "" && record.Ingress.Listen.Port() == other.Ingress.Listen.Port() &&
				record.Ingress.Host(port.Route) == other.Ingress.Host(held.Route)
			if sameRoute {
				problems = append(problems,
					driver.NameTaken(driver.BlockPath("public_port", index, "subdomain"), other.Title(), fmt.Sprintf("the subdomain %q", port.Route)))
			}
			if port.HostPort != 0 && port.HostPort == held.HostPort && inUse(port.HostPort) {
				problems = append(problems, driver.NameTaken(driver.BlockPath("public_port", index, "host_port"), other.Title(),
					fmt.Sprintf("port %d on the host's loopback", port.HostPort)))
			}
		}
	}
	return problems
}

// inUse tells a port that a sandbox holds from one that it had before it stopped.
func inUse(port int) bool {
	listener, err := forward.Listen(port)
	if err == nil {
		listener.Close()
	}
	return err != nil
}
