//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func expiryOf(t *testing.T, w *testenv.Workspace) time.Time {
	deadline, err := time.Parse(time.RFC3339, fmt.Sprint(w.Resources()["sandbox.a"].AttributeValues["expires_at"]))
	require.NoError(t, err)
	return deadline
}

func TestARedeployOnEachPlatform(t *testing.T) {
	eachPlatform(t, func(t *testing.T, w *testenv.Workspace, backend testenv.Backend) {
		w.Configure(`
variable "mode" { default = "old" }
resource "sandbox" "a" {
  user      = "nobody"
  workdir   = "/app"
  variables = { MODE = var.mode }
  file {
    source = "app"
    path   = "/app"
  }
  redeploy { steps = ["sh -n run"] }
  service {
    name    = "web"
    command = "sh run"
  }
}`)
		w.Write("app/run", "echo one $MODE $(id -un) > served; exec sleep 600")
		w.Write("app/old", "")
		w.Apply()
		on := drivertest.Driver{T: t, Client: backend.Client}
		id := on.IDs()[0]
		w.Write("app/run", "(")
		require.Contains(t, w.Fail("apply", "-auto-approve", "-var", "mode=new"), "Syntax error")
		w.Write("app/run", "echo two $MODE $(id -un) > served; exec sleep 600")
		require.NoError(t, os.Remove(filepath.Join(w.Dir, "app", "old")))
		require.Contains(t, w.Apply("-var", "mode=new"), "0 added, 1 changed, 0 destroyed")
		require.Equal(t, "two new nobody\nrun\nserved\n", on.Sh(id, "cat served; ls"))
		w.RequireEmptyPlan("-var", "mode=new")
	})
}

func TestARedeployThatIsCutShortLeavesOneWholeVersion(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		w.Configure(withIngress(testenv.FreeAddress(t)) + `
variable "v" {}
variable "commit" { default = "" }
resource "sandbox" "a" {
  variables      = { V = var.v }
  renew_triggers = { commit = var.commit }
  file {
    path    = "/code"
    content = var.v
  }
  redeploy { steps = ["test $V != in-step || { touch /stuck; sleep 600; }", "test $V != broken"] }
  service {
    name          = "worker"
    command       = "test $V != in-service || touch /stuck; sleep 600"
    ready_command = "test $V != in-service"
  }
  ` + perlServer("cat /code; echo \" $V\"") + `
  public_port { number = 80 }
}
output "url" { value = sandbox.a.urls["80"] }`)
		w.Apply("-var", "v=old")
		on, address := drivertest.Driver{T: t, Client: backend.Client}, w.Output("url")
		id := on.IDs()[0]
		for _, stage := range []string{"in-step", "in-service"} {
			for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
				apply := w.Command("apply", "-auto-approve", "-var", "v="+stage)
				apply.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				require.NoError(t, apply.Start())
				require.Eventually(t, func() bool { return on.Sh(id, "rm /stuck 2>&1; true") == "" }, patience, tick)
				for _, pid := range append(testenv.Children(apply.Process.Pid), apply.Process.Pid) {
					_ = syscall.Kill(pid, signal)
				}
				require.Error(t, apply.Wait())
				require.Eventually(t, func() bool { return testenv.Fetch(t, address) == "old old\n" }, patience, tick, "%s, %s", stage, signal)
				w.RequireEmptyPlan("-var", "v=old")
			}
		}

		// The run dies after the commit, so its state is lost.
		state := w.Read("terraform.tfstate")
		w.Apply("-var", "v=new")
		w.Write("terraform.tfstate", state)
		require.Contains(t, w.Apply("-var", "v=old"), `"degraded" -> "running"`)
		require.Equal(t, "old old\n", testenv.Fetch(t, address))

		before := expiryOf(t, w)
		w.Fail("apply", "-auto-approve", "-var", "v=broken", "-var", "commit=2")
		require.Greater(t, expiryOf(t, w), before, "even a broken commit renews")
		require.WithinDuration(t, backend.Sandboxes(t)[0].ExpiresAt, expiryOf(t, w), time.Second)
		w.RequireEmptyPlan("-var", "v=old", "-var", "commit=2")
	})
}

func TestSecretsChangeInPlace(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		on := drivertest.Driver{T: t, Client: backend.Client}
		for _, step := range [][2]string{
			{`variables_wo = { A = "first" }`, "5 0 0\n"},
			{`variables_wo = { A = "unannounced" }; variables = { C = "c" }`, "5 0 1\n"},
			{`variables_wo = { A = "second" }; variables_wo_version = 2`, "6 0 0\n"},
			{`variables_wo = { B = "the third" }; variables_wo_version = 2; name = "renamed"`, "0 9 0\n"},
			{`variables_wo_version = 2; name = "renamed"`, "0 0 0\n"},
		} {
			w.Configure(strings.ReplaceAll(`resource "sandbox" "a" {; on_expiry = "restart"; redeploy {}; `+step[0]+";}", ";", "\n"))
			w.Run("plan", "-out", "tfplan")
			require.Contains(t, w.Run("apply", "tfplan"), "0 destroyed")
			id := on.IDs()[0]
			on.Sh(id, "touch /dev/shm/first-boot")
			require.NoError(t, on.Update(t.Context(), id, driver.Change{TTL: time.Hour, ExpiresAt: time.Now()}))
			require.Eventually(t, func() bool {
				ran, _ := on.Try(id, client.Command{Argv: process.Shell("test -e /dev/shm/first-boot || echo ${#A} ${#B} ${#C}")})
				return ran.Stdout == step[1]
			}, patience, tick, "it has them after a restart too: %s", step[0])
		}
	})
}

func TestBadInputLeavesThePreviewAlone(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		listen := testenv.FreeAddress(t)
		busy, err := net.Listen("tcp4", "127.0.0.1:0")
		require.NoError(t, err)
		defer busy.Close()
		elsewhere, err := local.New(local.Config{Directory: backend.Store, Environment: "other", Executable: testenv.Executable(t)})
		require.NoError(t, err)
		foreign, err := elsewhere.CreateVolume(t.Context(), driver.Volume{Name: "foreign"})
		require.NoError(t, err)
		w.Write("app/a", "")
		config := withIngress(listen) + strings.ReplaceAll(`
resource "sandbox" "other" {; name = "holder"; private_network = true; hostname = "db"
  public_port {; number = 80; subdomain = "taken"; }; }
resource "sandbox" "a" {; private_network = true; hostname = "web"; redeploy {}
  file {; source = "app"; path = "/app"; }
  public_port {; number = 80; subdomain = "free"; }
  `, ";", "\n") + perlServer("echo up") + "}"
		w.Configure(config)
		w.Apply()
		ids := drivertest.Driver{T: t, Client: backend.Client}.IDs()
		edited := func(old, replacement string) {
			w.Configure(strings.Replace(config, old, strings.ReplaceAll(replacement, ";", "\n"), 1))
		}
		const spare = "redeploy {}"
		for _, c := range [][3]string{
			{spare, `user = "nobdy"`, `no user or group "nobdy"`},
			{`name = "web"`, `name = "web"; user = "nobdy"`, `no user or group "nobdy"`},
			{`path = "/app"`, `path = "/app"; owner = "root:nogrp"`, `no user or group "root:nogrp"`},
			{`hostname = "web"`, `hostname = "db"`, `("holder") has the host name "db"`},
			{`"free"`, `"taken"`, `("holder") has the subdomain "taken"`},
			{listen, busy.Addr().String(), "cannot listen on " + busy.Addr().String() + " (bind: address already in use)"},
			{spare, `mount {; volume_id = "a"; path = "/"; }`, "would hide what the sandbox needs"},
			{spare, `mount {; volume_id = "a"; path = "//proc/sys"; }`, "would hide what the sandbox needs"},
			{spare, `mount {; volume_id = "` + foreign.ID + `"; path = "/data"; }`, `is in the environment "other"`},
			{`path = "/app"`, `path = "/app"; git = "files"`, "source must be a directory in a repository"},
			{`source = "app"`, `source = "ap"`, "The source does not exist"},
			{spare, `image = "docker-archive:missing.tar"`, "missing.tar was not found"},
			{spare, `image = "oci-archive:app/a"`, "is not an archive of one image"},
		} {
			edited(c[0], c[1])
			require.Contains(t, w.Fail("plan"), c[2])
		}
		edited(spare, "lifecycle { create_before_destroy = true }")
		require.Regexp(t, `has the host name "web".* create_before_destroy is why`, w.Fail("apply", "-auto-approve", "-replace", "sandbox.a"))
		edited(spare, `service { name = "own" }`)
		require.Contains(t, w.Fail("apply", "-auto-approve"), "has no ENTRYPOINT or CMD")
		require.Equal(t, ids, drivertest.Driver{T: t, Client: backend.Client}.IDs())

		// The ingress itself moves in place.
		moved := testenv.FreeAddress(t)
		edited(listen, moved)
		require.Contains(t, w.Apply(), "0 added, 2 changed, 0 destroyed")
		require.Equal(t, "up\n", testenv.Fetch(t, "http://free.localhost"+strings.TrimPrefix(moved, "127.0.0.1")))
		_, err = testenv.Request("http://free.localhost" + strings.TrimPrefix(listen, "127.0.0.1"))
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		w.RequireEmptyPlan()
	})
}

func TestANewBuildOfALocalImageIsAChange(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		archive := filepath.Join(w.Dir, "app.tar")
		build := func(version string) {
			testenv.SaveDocker(t, archive, testenv.Image(t, v1.Config{Env: []string{"V=" + version}}, testenv.Toolbox(t)))
		}
		w.Configure(`
resource "sandbox" "a" { image = "docker-archive:app.tar" }
resource "sandbox_template" "a" {
  image = "docker-archive:app.tar"
  steps = ["echo $V > /built"]
  file {
    source = "lock"
    path   = "/"
  }
}
resource "sandbox" "b" { template = sandbox_template.a }` + probe("a", "echo $V") + probe("b", "cat /built /lock"))
		w.Write("lock", "locked")
		for _, version := range []string{"one", "two"} {
			build(version)
			w.Apply()
			require.Equal(t, version+"\n"+version+"\nlocked", w.Output("a")+w.Output("b"))
			build(version)
			w.RequireEmptyPlan()
		}
		require.NoError(t, errors.Join(os.Remove(archive), os.Remove(filepath.Join(w.Dir, "lock"))))
		require.Regexp(t, "(?s)No changes.*Warning: Cannot read the image", w.Run("plan"))
		w.Destroy()
		testenv.RequireNothingLeft(t, backend.Store)
	})
}

func TestVolumesAndDefaultLabels(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		w.Configure(`
variable "team" { default = "shop" }
variable "name" { default = "data" }
provider "sandbox" { default_labels = { team = var.team, tier = "default" } }
resource "sandbox_volume" "a" {
  name   = var.name
  labels = { tier = "own" }
}
data "sandbox_volume" "a" { name = sandbox_volume.a.name }
resource "sandbox" "a" {
  labels = { tier = "own" }
  mount {
    volume_id = sandbox_volume.a.id
    path      = "/data"
  }
}
output "found" {
  value = jsonencode([data.sandbox_volume.a.labels, data.sandbox_volume.a.id == sandbox_volume.a.id, sandbox.a.all_labels])
}`)
		w.Apply()
		w.Env = append(w.Env, "TF_VAR_team=bank", "TF_VAR_name=renamed")
		require.Contains(t, w.Apply(), "0 added, 2 changed, 0 destroyed")
		require.JSONEq(t, `[{"team":"bank","tier":"own"},true,{"team":"bank","tier":"own"}]`, w.Output("found"))
		require.Equal(t, "bank", backend.Sandboxes(t)[0].Labels["team"])

		w.Run("state", "rm", "sandbox_volume.a", "sandbox.a")
		require.Contains(t, w.Fail("apply", "-auto-approve"), `a volume named "renamed" exists`)
		w.Run("import", "sandbox_volume.a", "renamed")
		require.Contains(t, w.Fail("destroy", "-auto-approve"), "mounts it: destroy that first")
		w.Run("import", "sandbox.a", backend.Sandboxes(t)[0].ID)
		require.Contains(t, w.Apply(), "0 added, 1 changed, 0 destroyed")
		w.RequireEmptyPlan()

		here := w.Env
		w.Env = append(slices.Clone(here), testenv.NewBackend(t, "local").Env...)
		require.Contains(t, w.Fail("plan", "-target", "sandbox_volume.a"), "this resource lives on local (")
		w.Env = here
		w.Destroy()
		require.Empty(t, testenv.Sh(t, "ls "+backend.Store+"/volumes"))
	})
}
