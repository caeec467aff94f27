//go:build linux

package e2e

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/testenv"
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
		if _, err := backend.Client.Exec(t.Context(), sandbox.ID, client.Command{Argv: client.Shell("cat /proc/[0-9]*/cmdline | tr '\\0' ' ' | grep -q 'slee[p] 600'")}); err == nil {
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
		require.Contains(t, printed.String(), "interrupted")

		require.Zero(t, sleeping(t, backend))
		require.Len(t, backend.Sandboxes(t), 2, "the template's builder is gone")
		resources := w.Resources()
		require.Len(t, resources, 2)
		require.True(t, resources["sandbox.slow"].Tainted)
		w.Destroy()
		require.Empty(t, backend.Sandboxes(t))
	})
}

// requireAbsent searches a tree, and the zips in it, for a text.
func requireAbsent(t *testing.T, root, text string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // An overlay's work directory is closed to everyone.
		}
		content, _ := os.ReadFile(path)
		if archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content))); err == nil {
			for _, member := range archive.File {
				opened, err := member.Open()
				require.NoError(t, err)
				unpacked, _ := io.ReadAll(opened)
				content = append(content[:len(content):len(content)], unpacked...)
			}
		}
		require.False(t, bytes.Contains(content, []byte(text)), "%s holds %s", path, text)
		return nil
	}))
}

func TestSecretsAreInNoStatePlanLogOrCapture(t *testing.T) {
	eachPlatform(t, func(t *testing.T, w *testenv.Workspace, backend testenv.Backend) {
		canary := "canary-" + client.RandomName(16)
		w.Env = append(w.Env, "TF_VAR_secret="+canary, "TF_LOG=trace", "TF_LOG_PATH="+filepath.Join(w.Dir, "log"))
		execSecrets := "variables_wo = { OWN = var.secret }"
		if backend.Client.Capabilities(client.BootDefault).Require(client.FeatureExecSecrets) != nil {
			execSecrets = `variables = { OWN = "***" }`
		}
		config := `
variable "secret" { ephemeral = true }
provider "sandbox" { reference_values = { "shared.KEY" = var.secret } }
resource "sandbox" "a" {
  variables_wo        = { TOKEN = var.secret }
  variable_references = { KEY = "shared.KEY" }
  setup               = ["test $${#TOKEN} = 23 && test -n \"$KEY\""]
  service {
    name    = "chatty"
    command = "echo $TOKEN; sleep 600"
  }
}
resource "sandbox_checkpoint" "a" { source = sandbox.a }
resource "sandbox_exec" "a" {
  sandbox_id     = sandbox.a.id
  command        = "echo \"$OWN\""
  capture_output = true
  ` + execSecrets + `
}
data "sandbox_logs" "a" {
  sandbox_id = sandbox.a.id
  service    = "chatty"
}
output "printed" { value = "${sandbox_exec.a.stdout}${data.sandbox_logs.a.output}" }
`
		w.Configure(config)
		printed := w.Run("plan", "-out", "saved") + w.Run("apply", "saved")
		require.Equal(t, "***\n***\n", w.Output("printed"))
		w.Configure(config + `
resource "sandbox" "failing" {
  variables_wo = { TOKEN = var.secret }
  setup        = ["echo bad token $TOKEN; false"]
}`)
		failure := w.Fail("apply", "-auto-approve")
		require.Contains(t, failure, "bad token ***")

		require.NotContains(t, printed+failure, canary)
		requireAbsent(t, w.Dir, canary)
		requireAbsent(t, backend.Store, canary)
		commandLines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range commandLines {
			text, _ := os.ReadFile(path)
			require.NotContains(t, string(text), canary)
		}
	})
}

func TestIsolation(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		planted := "planted-" + client.RandomName(8)
		w.Env = append(w.Env, "PROVIDER_SECRET="+planted)
		w.Write("host-file", planted)
		require.NoError(t, os.Mkdir(filepath.Join(w.Dir, "upload"), 0o755))
		require.NoError(t, os.Symlink(filepath.Join(w.Dir, "host-file"), filepath.Join(w.Dir, "upload", "link")))
		checks := map[string]string{
			"homes":       `[ -z "$(find /root /home -mindepth 1)" ]`,
			"etc":         `[ -z "$(ls -d /etc/shadow /etc/ssh /etc/sudoers /etc/machine-id /etc/ssl/private)" ]`,
			"environment": `! cat /proc/[0-9]*/environ | grep PROVIDER_SECRE[T] && ! env | grep PROVIDER_SECRE[T]`,
			"store":       `! ls "$STORE" && ! ls "$WORKSPACE" && ! cat /upload/link`,
			"neighbour":   `! ls /neighbour && ! grep sleep /proc/[0-9]*/comm`,
			"agent":       `! ls /proc/1/root/ && ! ls /proc/1/fd/3/ && ! touch /dev/.sandbox-agent && kill 1`,
			"privileges":  `grep -q 'Seccomp:.2' /proc/self/status && grep -q 'NoNewPrivs:.1' /proc/self/status && ! mount -t tmpfs x /mnt && ! unshare -U true && ! mknod /disk b 8 0`,
			"root":        `[ "$(awk 'NR == 1 { print $3 }' /proc/self/uid_map)" != 4294967295 ]`,
			"kernel":      `! (echo 1 > /proc/sys/vm/drop_caches) && ! (echo h > /proc/sysrq-trigger) && ! mkdir /sys/fs/cgroup/x`,
			"writes":      `touch /usr/bin/` + planted + ` /etc/` + planted + ` /tmp/` + planted + ` && ln -s "$WORKSPACE" /escape`,
		}
		script := ""
		for name, check := range checks {
			script += "(" + check + ") >/dev/null 2>&1 || echo " + name + "\n"
		}
		w.Write("checks.sh", script)
		w.Configure(`
resource "sandbox" "neighbour" {
  setup = ["touch /neighbour"]
  service {
    name = "sleeper"
    argv = ["sleep", "600"]
  }
}
resource "sandbox" "a" {
  variables = { STORE = "` + backend.Store + `", WORKSPACE = abspath(path.root) }
  file {
    source = "upload"
    path   = "/upload"
  }
}
resource "sandbox_exec" "checks" {
  sandbox_id     = sandbox.a.id
  command        = file("checks.sh")
  capture_output = true
  depends_on     = [sandbox.neighbour]
}
resource "sandbox_exec" "through_links" {
  sandbox_id = sandbox.a.id
  command    = "test -e \"$WORKSPACE/uploaded\""
  depends_on = [sandbox_exec.checks]
  file {
    path    = "/escape/uploaded"
    content = ""
  }
  download {
    path        = "/upload"
    destination = "downloaded"
  }
}
resource "sandbox_checkpoint" "a" {
  source     = sandbox.a
  depends_on = [sandbox_exec.through_links]
}
output "broken" { value = sandbox_exec.checks.stdout }`)
		require.Contains(t, w.Apply(), "Links left out")
		require.Empty(t, w.Output("broken"))
		for _, path := range []string{"/usr/bin/" + planted, "/etc/" + planted, "/tmp/" + planted, filepath.Join(w.Dir, "uploaded"), filepath.Join(w.Dir, "downloaded", "link")} {
			require.NoFileExists(t, path)
		}
		requireAbsent(t, backend.Store, planted)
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
			if backend.Client.Capabilities(client.BootDefault).Require(client.FeatureExecSecrets) != nil {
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
