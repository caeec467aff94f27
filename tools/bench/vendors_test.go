//go:build bench && linux

package bench

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/mock/railway"
	"terraform-provider-sandbox/internal/testing/testenv"
)

const bootTime = 2 * time.Second

// life counts the requests of an apply, a refresh and a destroy, and of the refresh alone.
func life(b *testing.B, cli string, backend testenv.Backend, count int) (all, refresh int) {
	w := testenv.NewWorkspace(b, cli, backend.Env...)
	w.Configure(fmt.Sprintf(`resource "sandbox" "a" { count = %d }`, count))
	w.Apply()
	before := backend.Mock.Calls()
	w.RequireEmptyPlan()
	refresh = backend.Mock.Calls() - before
	w.Destroy()
	return backend.Mock.Calls(), refresh
}

func BenchmarkRailway(b *testing.B) {
	mock := func(plan railway.Plan) testenv.Backend {
		server, _, backend := testenv.Railway(b)
		server.Plan, server.BootTime = plan, bootTime
		return backend
	}
	for _, count := range []int{30, 100} {
		sdk := mock(railway.Pro)
		first, _ := strconv.Atoi(testenv.RailwaySDK(b, sdk, "bench.mjs", strconv.Itoa(count)))
		for _, cli := range []string{testenv.Terraform, testenv.OpenTofu} {
			ours, refresh := life(b, cli, mock(railway.Pro), count)
			row(fmt.Sprintf("Requests to create, refresh and destroy %d, %s", count, cli), fmt.Sprintf("%d (the refresh: %d)", ours, refresh),
				"Railway's SDK", strconv.Itoa(sdk.Mock.Calls()), fmt.Sprintf("%.2f of its requests",
					float64(ours)/float64(sdk.Mock.Calls())), "a third")
		}
		row("The SDK notices a boot after", show(time.Duration(first)*time.Millisecond-bootTime))
	}
	free, _ := life(b, testenv.Terraform, mock(railway.Free), 10)
	row("Requests for the life of 10 on the Free plan", strconv.Itoa(free), "at most 50")
}

func BenchmarkMocks(b *testing.B) {
	for _, platform := range testenv.FullPlatforms[1:] {
		backend := testenv.NewBackend(b, platform)
		var delays []time.Duration
		for round := range 7 {
			boot := bootTime + time.Duration(round)*70*time.Millisecond
			backend.Mock.Change(func() { backend.Mock.BootTime = boot })
			delays = append(delays, timed(func() {
				_, err := backend.Client.Create(b.Context(), driver.Spec{})
				require.NoError(b, err)
			})-boot)
		}
		_, refresh := life(b, testenv.Terraform, testenv.NewBackend(b, platform), 100)
		row(platform, "a boot is noticed after "+show(median(delays))+", at worst "+show(slices.Max(delays)),
			fmt.Sprintf("a refresh of 100 takes %d requests", refresh))
	}
}
