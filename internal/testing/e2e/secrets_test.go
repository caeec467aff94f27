//go:build linux

package e2e

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/docker"
	"terraform-provider-sandbox/internal/testing/testenv"
)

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
		canary := "canary-" + driver.RandomName(16)
		w.Env = append(w.Env, "TF_VAR_secret="+canary, "TF_LOG=trace", "TF_LOG_PATH="+filepath.Join(w.Dir, "log"))
		execSecrets := "variables_wo = { OWN = var.secret }"
		if !backend.Client.Supports(driver.FeatureExecSecrets) {
			execSecrets = `variables = { OWN = "***" }`
		}
		serviceSecrets := "null"
		if backend.Client.Supports(docker.FeatureServiceSecrets) {
			serviceSecrets = "{ github = var.secret }"
		}
		config := `
variable "secret" { ephemeral = true }
provider "sandbox" { reference_values = { "shared.KEY" = var.secret } }
resource "sandbox" "a" {
  variables_wo        = { TOKEN = var.secret }
  service_secrets_wo  = ` + serviceSecrets + `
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

		requireAbsent(t, backend.Store, canary)
		require.Empty(t, testenv.Processes(canary))
		// The mocks' tokens are canaries too, and each JWT starts alike.
		secrets := []string{canary, "eyJhbGciOi"}
		for _, credential := range regexp.MustCompile(`(?m)^\w+_(?:TOKEN|PAT|KEY)=(.+)`).FindAllStringSubmatch(strings.Join(backend.Env, "\n"),
			-1) {
			secrets = append(secrets, credential[1])
		}
		for _, secret := range secrets {
			require.NotContains(t, printed+failure, secret)
			requireAbsent(t, w.Dir, secret)
		}
		if backend.Mock != nil {
			require.Regexp(t, `Platform request:.* duration_ms=\d+`, w.Read("log"))
		}
		if backend.Client.Name() == "docker" {
			require.Regexp(t, `Platform request:.* trace_id=req-`, w.Read("log"))
		}
	})
}

func TestIsolation(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		planted := "planted-" + driver.RandomName(8)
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
			"privileges": `grep -q 'Seccomp:.2' /proc/self/status && grep -q 'NoNewPrivs:.1' /proc/self/status && ` +
				`! mount -t tmpfs x /mnt && ! unshare -U true && ! mknod /disk b 8 0`,
			"root":   `[ "$(awk 'NR == 1 { print $3 }' /proc/self/uid_map)" != 4294967295 ]`,
			"kernel": `! (echo 1 > /proc/sys/vm/drop_caches) && ! (echo h > /proc/sysrq-trigger) && ! mkdir /sys/fs/cgroup/x`,
			"writes": `touch /usr/bin/` + planted + ` /etc/` + planted + ` /tmp/` + planted + ` && ln -s "$WORKSPACE" /escape`,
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
		for _, path := range []string{"/usr/bin/" + planted, "/etc/" + planted,
			"/tmp/" + planted, filepath.Join(w.Dir, "uploaded"), filepath.Join(w.Dir, "downloaded", "link")} {
			require.NoFileExists(t, path)
		}
		requireAbsent(t, backend.Store, planted)
	})
}
