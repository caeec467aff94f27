//go:build linux

package e2e

import (
	"bytes"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/testenv"
)

const (
	patience = time.Minute
	tick     = 50 * time.Millisecond
)

// eachPlatform runs a test under both CLIs on each platform that runs commands.
func eachPlatform(t *testing.T, test func(t *testing.T, w *testenv.Workspace, backend testenv.Backend)) {
	t.Helper()
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		for _, platform := range testenv.FullPlatforms {
			t.Run(platform, func(t *testing.T) {
				t.Parallel()
				backend := testenv.NewBackend(t, platform)
				test(t, testenv.NewWorkspace(t, cli, backend.Env...), backend)
			})
		}
	})
}

func onLocal(t *testing.T, cli string) (*testenv.Workspace, testenv.Backend) {
	t.Helper()
	backend := testenv.NewBackend(t, "local")
	return testenv.NewWorkspace(t, cli, backend.Env...), backend
}

// sleeping counts the sandboxes in which "sleep" runs.
func sleeping(t *testing.T, backend testenv.Backend) (count int) {
	t.Helper()
	for _, sandbox := range backend.Sandboxes(t) {
		if _, err := backend.Client.Exec(t.Context(), sandbox.ID, client.Command{
			Argv: process.Shell("cat /proc/[0-9]*/cmdline | tr '\\0' ' ' | grep -q 'slee[p] 600'"),
		}); err == nil {
			count++
		}
	}
	return count
}

func TestCtrlCLeavesNoOrphan(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		w.Configure(`
resource "sandbox_template" "slow" { steps = ["sleep 600"] }
resource "sandbox" "slow" { setup = ["sleep 600"] }
resource "sandbox" "quick" {}
resource "sandbox_exec" "slow" {
  sandbox_id = sandbox.quick.id
  command    = "sleep 600"
}`)
		apply := w.Command("apply", "-auto-approve")
		var printed bytes.Buffer
		apply.Stdout, apply.Stderr, apply.SysProcAttr = &printed, &printed, &syscall.SysProcAttr{Setpgid: true}
		require.NoError(t, apply.Start())
		require.Eventually(t, func() bool { return sleeping(t, backend) == 3 }, patience, tick)
		require.NoError(t, syscall.Kill(-apply.Process.Pid, syscall.SIGINT)) // To the whole group, as a terminal does.
		require.Error(t, apply.Wait())
		require.Contains(t, printed.String(), "The command was interrupted")
		require.NotContains(t, printed.String(), "canceled")

		require.Zero(t, sleeping(t, backend))
		require.Len(t, backend.Sandboxes(t), 2, "the template's builder is gone")
		resources := w.Resources()
		require.Len(t, resources, 2)
		require.True(t, resources["sandbox.slow"].Tainted)
		w.Destroy()
		require.Empty(t, backend.Sandboxes(t))
	})
}

func TestASavedPlanOutlastsItsOwnFileAndTheClock(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		config := `
resource "sandbox" "a" {
  ttl = "3s"
  file {
    source = "."
    path   = "/src"
  }
}`
		w.Configure(config)
		w.Run("plan", "-out", "review.bin")
		w.Run("apply", "review.bin")
		w.Run("plan", "-destroy", "-out", "later.bin")
		require.Eventually(t, func() bool { return len(backend.Sandboxes(t)) == 0 }, patience, tick, "the ttl holds with no Terraform running")
		w.Run("apply", "later.bin")
		require.Empty(t, w.Resources())
	})
}

func TestSeveralRunsShareAStoreAndABuild(t *testing.T) {
	t.Parallel()
	backend := testenv.NewBackend(t, "local")
	var workspaces []*testenv.Workspace
	for _, cli := range []string{testenv.Terraform, testenv.OpenTofu, testenv.Terraform, testenv.OpenTofu} {
		w := testenv.NewWorkspace(t, cli, backend.Env...)
		w.Configure(`
resource "sandbox_template" "a" { steps = ["sleep 1; cat /proc/sys/kernel/random/uuid > /stamp"] }
resource "sandbox" "a" { template = sandbox_template.a }
resource "sandbox_exec" "a" {
  sandbox_id     = sandbox.a.id
  command        = "cat /stamp"
  capture_output = true
}
output "stamp" { value = sandbox_exec.a.stdout }`)
		workspaces = append(workspaces, w)
	}
	together := func(command string) {
		var runs errgroup.Group
		for _, w := range workspaces {
			runs.Go(w.Command(command, "-auto-approve").Run)
		}
		require.NoError(t, runs.Wait())
	}
	together("apply")
	for _, w := range workspaces {
		require.Equal(t, workspaces[0].Output("stamp"), w.Output("stamp"))
	}
	together("destroy")
	require.Empty(t, backend.Sandboxes(t))
}

func TestAction(t *testing.T) {
	t.Parallel()
	for _, platform := range testenv.FullPlatforms {
		t.Run(platform, func(t *testing.T) {
			t.Parallel()
			backend := testenv.NewBackend(t, platform)
			w := testenv.NewWorkspace(t, testenv.Terraform, append(backend.Env, "TF_VAR_secret=hunter2")...)
			secrets := "variables_wo = { TOKEN = var.secret }"
			if !backend.Client.Supports(driver.FeatureExecSecrets) {
				secrets = `variables = { TOKEN = "***" }`
			}
			w.Configure(`
variable "secret" { ephemeral = true }
resource "sandbox" "a" {}
resource "terraform_data" "trigger" {
  lifecycle {
    action_trigger {
      events  = [before_create]
      actions = [action.sandbox_exec.greet]
    }
  }
}
action "sandbox_exec" "greet" {
  config {
    sandbox_id = sandbox.a.id
    command    = "echo one; printf 'two %s' \"$TOKEN\" >&2"
    ` + secrets + `
  }
}
action "sandbox_exec" "fail" {
  config {
    sandbox_id = sandbox.a.id
    argv       = ["false"]
  }
}`)
			for _, printed := range []string{w.Apply(), w.Apply("-invoke", "action.sandbox_exec.greet")} {
				require.Regexp(t, `sandbox_exec.greet.*: one\n`, printed)
				require.Regexp(t, `sandbox_exec.greet.*: two \*\*\*\n`, printed)
			}
			require.Contains(t, w.Fail("apply", "-auto-approve", "-invoke", "action.sandbox_exec.fail"), "exited with code 1")
		})
	}
}

func TestAMistypedReadyCommandFailsSoon(t *testing.T) {
	t.Parallel()
	w, _ := onLocal(t, testenv.OpenTofu)
	w.Configure("resource \"sandbox\" \"b\" {\n service {\n name = \"web\"\n command = \"sleep 600\"\n ready_command = \"crul " +
		"localhost\"\n }\n}")
	failure := w.Fail("apply", "-auto-approve")
	require.Contains(t, failure, `: name = "web"`)
	require.Contains(t, failure, "crul: not found")
}
