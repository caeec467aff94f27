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
func (s Sandbox) Title() string {
	if s.Name == "" {
		return s.ID
	}
	return fmt.Sprintf("%s (%q)", s.ID, s.Name)
}

const whyTaken = "Choose another, or destroy that sandbox first. If it is the one being replaced, create_before_destroy is why, " +
	"here or on a resource that depends on this one"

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
		problems.If(peer && record.Hostname != "" && other.Hostname == record.Hostname, "hostname",
			"sandbox %s has the host name %q on the network %q. %s",
			other.Title(), record.Hostname, cmp.Or(record.Network, driver.DefaultNetwork), whyTaken)
		problems = append(problems, portConflicts(record, other)...)
	}
	return problems
}

func portConflicts(record, other Sandbox) (problems driver.Problems) {
	for index, port := range record.Ports {
		for _, held := range other.Ports {
			sameRoute := port.Route != "" && held.Route != "" && record.Ingress.Listen.Port() == other.Ingress.Listen.Port() &&
				record.Ingress.Host(port.Route) == other.Ingress.Host(held.Route)
			problems.If(sameRoute, driver.BlockPath("public_port", index, "subdomain"),
				"sandbox %s has the subdomain %q. %s", other.Title(), port.Route, whyTaken)
			problems.If(port.HostPort != 0 && port.HostPort == held.HostPort && inUse(port.HostPort),
				driver.BlockPath("public_port", index, "host_port"), "port %d on the host's loopback is in use by sandbox %s. %s",
				port.HostPort, other.Title(), whyTaken)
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
