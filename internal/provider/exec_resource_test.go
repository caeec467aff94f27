package provider_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/drivertest"
)

func TestExec(t *testing.T) {
	onEachPlatform(t, func(a *acceptance) {
		config := func(trigger int) string {
			return fmt.Sprintf(`
resource "sandbox" "a" {}
resource "sandbox_exec" "text" {
  sandbox_id         = sandbox.a.id
  argv               = ["sh", "-c", "cat; printf %%s \"$0$TEXT\"; echo run >> /runs; cat /runs >&2; exit 2", %[1]s]
  stdin              = %[1]s
  variables          = { TEXT = %[1]s }
  allowed_exit_codes = [2]
  capture_output     = true
  triggers           = { version = %[2]d }
}
resource "sandbox_exec" "started" {
  sandbox_id = sandbox.a.id
  command    = "echo detached"
  detach     = true
}
resource "sandbox_exec" "followed" {
  sandbox_id     = sandbox.a.id
  session        = sandbox_exec.started.session
  capture_output = true
}`, quote(drivertest.AwkwardText+"${{a.B}}"), trigger)
		}
		a.run(
			resource.TestStep{Config: config(1), Check: has(
				"sandbox_exec.text.stdout", strings.Repeat(drivertest.AwkwardText+"${{a.B}}", 3), "sandbox_exec.text.exit_code", "2",
				"sandbox_exec.text.truncated", "false", "sandbox_exec.followed.stdout", "detached\n")},
			resource.TestStep{
				Config: config(2), Check: has("sandbox_exec.text.stderr", "run\nrun\n"),
				ConfigPlanChecks: plans(actions{"sandbox_exec.text": replace, "sandbox_exec.started": noop, "sandbox_exec.followed": noop}),
			},
		)
	})
}

func TestExecFailuresReadDifferently(t *testing.T) {
	a := on(t, "local")
	report := filepath.Join(t.TempDir(), "report")
	config := func(arguments string) string {
		return "resource \"sandbox\" \"a\" {}\nresource \"sandbox_exec\" \"a\" {\n" + arguments + "\n}\n"
	}
	const here = "sandbox_id = sandbox.a.id\n"
	a.run(
		resource.TestStep{
			Config: config(here + "command = \"echo 2 failed | tee /report; exit 3\"\ndownload {\n path = \"/report\"\n destination = " +
				quote(report) + "\n}"),
			ExpectError: says("The command failed", "exited with code 3", "2 failed"),
		},
		resource.TestStep{
			Config:      config(here + "command = \"(trap '' TERM; sleep 600) & sleep 600\"\ntimeout = \"1s\""),
			ExpectError: says("The command timed out", "within 1s"),
		},
		resource.TestStep{Config: config("sandbox_id = \"sbx-gone\"\ncommand = \"true\""), ExpectError: says("The sandbox is not running")},
		resource.TestStep{
			Config: "resource \"sandbox\" \"a\" {}\n" +
				probe("a", "cat /proc/[0-9]*/comm | grep -c sleep; head -c 2000000 /dev/zero | tr '\\0' x >&2"),
			Check: has("sandbox_exec.a.stdout", "0\n", "sandbox_exec.a.truncated", "true", "sandbox_exec.a.stderr", strings.Repeat("x", 1<<20)),
		},
		resource.TestStep{
			Config:      "resource \"sandbox\" \"brief\" { ttl = \"6s\" }\n" + probe("brief", "sleep 600"),
			ExpectError: says("outcome is unknown", "not run a second time"),
		},
	)
	require.FileExists(t, report)
}
