//go:build linux

package local_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// world reads limits as a sandbox sees them, and the network from the store. The network tests prove its effect.
func (h host) world() drivertest.World {
	return drivertest.World{
		Image:      testenv.NewRegistry(h, "").Push(h, "app:1", v1.Config{Entrypoint: []string{"/bin/sh", "-c"}}),
		LocalImage: testenv.SaveOCI(h, testenv.Image(h, v1.Config{}, testenv.Toolbox(h))), OnlyRoot: h.onlyRoot(),
		ShortTTL: 3 * time.Second, LongWait: time.Second,
		Elapse: func(_ *testing.T, duration time.Duration) { time.Sleep(duration) },
		Inspect: func(id string) drivertest.Facts {
			record, err := store.Store(h.config.Directory).Sandbox(id)
			require.NoError(h, err)
			facts := drivertest.Facts{Private: record.PrivateAddress.IsValid(), Egress: record.AllowedEgress}
			if h.Sh(id, "test -e /usr/bin/perl || echo image") != "" {
				facts.Image = record.Image
			}
			for _, port := range record.Ports {
				facts.Ports = append(facts.Ports, port.Number)
			}
			_, _ = fmt.Sscan(h.Sh(id, "cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes 2>/dev/null || true"), &facts.Memory)
			_, _ = fmt.Sscan(h.Sh(id, "cd /sys/fs/cgroup; cat cpu.max cpu/cpu.cfs_quota_us 2>/dev/null || true"), &facts.CPU)
			facts.CPU /= 100_000
			return facts
		},
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	platform, config := testenv.Local(t)
	drivertest.Run(t, platform, hostOf(t, platform, config).world())
}

// careless drops a part of each spec.
type careless struct {
	*local.Platform
	drop func(*driver.Spec)
}

func (c careless) Create(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	c.drop(&spec)
	return c.Platform.Create(ctx, spec)
}

// CheckHost claims every limit, so that the case runs for any user.
func (careless) CheckHost(driver.Spec) driver.Problems { return nil }

func TestConformanceCatchesADriverThatIgnoresAFeature(t *testing.T) {
	const variable = "SANDBOX_TEST_CARELESS"
	t.Parallel()
	drops := map[string]func(*driver.Spec){
		"CPU":    func(spec *driver.Spec) { spec.CPU = 0 },
		"Egress": func(spec *driver.Spec) { spec.Network.AllowedEgress = nil },
		"Ports":  func(spec *driver.Spec) { spec.Network.Ports = []driver.Port{{Number: 8080}} },
		"Stop":   func(spec *driver.Spec) { spec.Lifetime.OnExpiry = driver.ExpiryDelete },
	}
	if name := os.Getenv(variable); name != "" {
		platform, config := testenv.Local(t)
		drivertest.Run(t, careless{platform, drops[name]}, hostOf(t, platform, config).world(), name)
		return
	}
	for name := range drops {
		again := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
		again.Env = append(os.Environ(), variable+"="+name, "SANDBOX_TEST_PROVIDER="+testenv.Executable(t))
		printed, _ := again.CombinedOutput()
		require.Regexp(t, `(?s)FAIL: \w+/`+name+` .*drivertest/`, string(printed))
	}
}
