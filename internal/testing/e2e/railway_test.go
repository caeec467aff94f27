//go:build linux

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestRailwaySDKAndTheProviderShareTheMock(t *testing.T) {
	t.Parallel()
	_, _, backend := testenv.Railway(t)
	id := testenv.RailwaySDK(t, backend, "check.mjs")
	w := testenv.NewWorkspace(t, testenv.Terraform, backend.Env...)
	w.Configure(`
import {
  to = sandbox.theirs
  id = "` + id + `"
}
resource "sandbox" "theirs" {}
resource "sandbox" "copy" { checkpoint = { name = "from-the-sdk" } }
resource "sandbox_exec" "read" {
  for_each       = { theirs = sandbox.theirs.id, copy = sandbox.copy.id }
  sandbox_id     = each.value
  command        = "cat /built"
  capture_output = true
}
output "read" { value = "${sandbox.theirs.region} ${sandbox_exec.read["theirs"].stdout}${sandbox_exec.read["copy"].stdout}" }`)
	require.Contains(t, w.Apply(), "0 destroyed")
	require.Equal(t, "us-west2 built\nbuilt\n", w.Output("read"))
}

func TestRailwayHasOnlyAnIdleTimer(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		server, _, backend := testenv.Railway(t)
		w := testenv.NewWorkspace(t, cli, backend.Env...)
		config := func(ttl string) string {
			return `
resource "sandbox" "default" {}
resource "sandbox" "brief" { ttl = "` + ttl + `" }
output "lifetimes" { value = jsonencode([sandbox.default.ttl, sandbox.default.expires_at, sandbox.brief.ttl_enforcement]) }`
		}
		w.Configure(config("1s"))
		w.Apply()
		require.Equal(t, `[null,null,"idle"]`, w.Output("lifetimes"))
		time.Sleep(time.Second)
		require.Contains(t, w.Run("plan"), "sandbox.brief must be replaced")

		w.Configure(config("100m"))
		require.Contains(t, w.Apply(), "1 added, 0 changed, 1 destroyed")
		server.Advance(31 * time.Minute)
		require.Contains(t, w.Apply(), "1 added, 0 changed, 0 destroyed")
		w.Configure(config("none"))
		require.Contains(t, w.Apply(), "1 added, 0 changed, 1 destroyed")
	})
}
