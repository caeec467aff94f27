package testenv

import (
	"testing"
	"time"

	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/testing/mock"
)

// MockWorld returns a mock as the conformance suite sees it.
func MockWorld(core *mock.Core, shortTTL time.Duration) drivertest.World {
	return drivertest.World{
		Image: "debian:13", ShortTTL: shortTTL, LongWait: 48 * time.Hour,
		Elapse: func(t *testing.T, duration time.Duration) {
			core.Advance(duration)
			t.Cleanup(func() { core.Advance(-duration) })
		},
		Inspect: func(id string) drivertest.Facts {
			box := core.Find(id)
			return drivertest.Facts{
				Image: box.Image, Isolation: box.Isolation, CPU: box.CPU, Memory: box.Memory,
				Private: box.Network.Private, Egress: box.Network.AllowedEgress, Ports: box.Ports, MainArgv: box.MainArgv,
			}
		},
	}
}
