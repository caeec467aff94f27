//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// probe runs a command in a sandbox, and gives its output under the sandbox's name.
func probe(name, command string) string {
	return fmt.Sprintf("\nresource \"sandbox_exec\" %q {\n sandbox_id = sandbox.%[1]s.id\n command = %q\n capture_output = true\n}\n"+
		"output %[1]q { value = sandbox_exec.%[1]s.stdout }\n", name, command)
}

// replaced lists the resources that a plan would replace.
func replaced(t *testing.T, w *testenv.Workspace) (addresses []string) {
	w.Run("plan", "-out", "tfplan")
	var plan tfjson.Plan
	require.NoError(t, json.Unmarshal([]byte(w.Run("show", "-json", "tfplan")), &plan))
	for _, change := range plan.ResourceChanges {
		if change.Change.Actions.Replace() {
			addresses = append(addresses, change.Address)
		}
	}
	return addresses
}

func TestAnEditThatChangesNoMeaningReplacesNothing(t *testing.T) {
	const source, service = "file {;path = \"/a%s\";source = %q;%s;}", "service {;name = \"a\";%s;}"
	edits := [][2]string{
		{"", "setup = []"}, {"", "variables = {}"}, {"", `allowed_egress = ["*"]`}, {`memory = null`, `isolation_class = "container"`},
		{`allowed_egress = ["A.com", "10.0.0.1"]`, `allowed_egress = ["10.0.0.1/32", "a.com"]`},
		{`workdir = "/a"`, `workdir = "/a/"`}, {`setup = ["true\r\ntrue"]`, `setup = ["true\ntrue"]`},
		{`idle_timeout = "1h"`, `idle_timeout = "60m"`},
		{fmt.Sprintf(source, "", "one", `mode = "644"`), fmt.Sprintf(source, "", "one", `mode = "0644"`)},
		{fmt.Sprintf(source, "", "one", ""), fmt.Sprintf(source, "/", "two", `exclude = ["*.log"]`)},
		{fmt.Sprintf(service, `command = "sleep 600\r\n"`), fmt.Sprintf(service, `command = "sleep 600\n"`)},
		{"public_port { number = 1 };public_port { number = 2 }", "public_port { number = 2 };public_port { number = 1 }"},
	}
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, _ := onLocal(t, cli)
		for _, name := range []string{"one/a", "two/a", "one/b"} {
			w.Write(name, "text")
		}
		w.Write("two/b", "text")
		configure := func(side int) {
			config := fmt.Sprintf("resource \"sandbox_exec\" \"a\" {;sandbox_id = sandbox.r0.id;command = \"true\";%s;}", edits[8][side])
			for index, edit := range edits {
				config += fmt.Sprintf(";resource \"sandbox\" \"r%d\" {;%s;};resource \"sandbox\" \"f%[1]d\" {;fork_of = "+
					"sandbox.r%[1]d;allowed_egress = [];}", index, edit[side])
			}
			// A source that is a file takes its name along, so this one is a change.
			config += ";resource \"sandbox\" \"renamed\" {;" + fmt.Sprintf(source, "/", []string{"one/a", "one/b"}[side], "") + ";}"
			w.Configure(strings.ReplaceAll(config, ";", "\n"))
		}
		configure(0)
		w.Apply()
		configure(1)
		require.Equal(t, []string{"sandbox.renamed"}, replaced(t, w))
		w.Apply()
		w.RequireEmptyPlan()
	})
}

func TestIsolationIsComparedWithWhatTheSandboxHas(t *testing.T) {
	t.Parallel()
	for platform, replacedByMore := range map[string]bool{"railway": false, "idyl": true} {
		w := testenv.NewWorkspace(t, testenv.Terraform, testenv.NewBackend(t, platform).Env...)
		for turn, class := range []string{"container", "microvm", "container", "microvm"} {
			w.Configure(fmt.Sprintf("resource \"sandbox\" \"a\" { isolation_class = %q }", class))
			require.Equal(t, turn == 1 && replacedByMore, strings.Contains(w.Apply(), "1 destroyed"), "%s, turn %d", platform, turn)
		}
	}
}

func TestAMissingSourceDestroysNothingAndBlocksNoDestroy(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		withSource := func(source, more string) {
			w.Configure(fmt.Sprintf("resource \"sandbox\" \"a\" {\n file {\n path = \"/a\"\n source = %q\n %s\n }\n}", source, more))
		}
		w.Write("app", "one")
		withSource("app", "")
		w.Apply()
		id := backend.Sandboxes(t)[0].ID

		withSource("ap", "")
		require.Regexp(t, "Error: The source does not exist.* set source_hash", w.Fail("plan"))
		withSource("ap", `source_hash = "later"`)
		w.Run("plan")

		withSource("app", "")
		require.NoError(t, os.Remove(filepath.Join(w.Dir, "app")))
		require.Contains(t, w.Fail("apply", "-auto-approve"), `"app" does not exist`)
		w.Run("plan", "-out", "tfplan")
		w.Write("app", "two")
		require.Contains(t, w.Fail("apply", "tfplan"), "has appeared with new contents")
		require.Equal(t, id, backend.Sandboxes(t)[0].ID)

		require.NoError(t, os.Remove(filepath.Join(w.Dir, "app")))
		w.Destroy()
		require.Empty(t, backend.Sandboxes(t))
	})
}

func stopNow(t *testing.T, backend testenv.Backend) {
	id := backend.Sandboxes(t)[0].ID
	require.NoError(t, backend.Client.Update(t.Context(), id, driver.Change{TTL: time.Hour, ExpiresAt: time.Now()}))
	require.Eventually(t, func() bool { return backend.Sandboxes(t)[0].Status == driver.StatusStopped }, patience, tick)
}

func TestAnUpdateRunsWhatThePlanShowed(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		w.Configure(`
variable "word" { default = "old" }
variable "ttl" { default = "1h" }
variable "secrets" {
  type      = map(string)
  default   = { A = "first" }
  ephemeral = true
}
resource "sandbox" "a" {
  ttl          = var.ttl
  on_expiry    = "stop"
  variables    = { WORD = var.word }
  variables_wo = var.secrets
  service {
    name    = "web"
    command = "echo ${var.word} $WORD $${#A} >> /log; sleep 600"
  }
  lifecycle { ignore_changes = [variables, service] }
}`)
		w.Apply()
		on := drivertest.Driver{T: t, Client: backend.Client}
		stopNow(t, backend)
		w.Apply("-var", "word=new", "-var", `secrets={A="second"}`)

		// The sandbox stops between this plan and its apply.
		w.Run("plan", "-out", "tfplan", "-var", "ttl=2h", "-var", `secrets={A="x"}`)
		stopNow(t, backend)
		w.Run("apply", "-var", `secrets={A="the third"}`, "tfplan")
		require.Equal(t, "old old 5\nold old 6\nold old 9\n", on.Sh(on.IDs()[0], "cat /log"))

		w.Run("plan", "-out", "tfplan", "-var", "ttl=3h", "-var", `secrets={A="x"}`)
		failure := w.Fail("apply", "-var", `secrets={A="x",B="y"}`, "tfplan")
		require.Contains(t, failure, "have other names than the plan showed")
		require.NotContains(t, failure, "inconsistent")
		require.Contains(t, w.Run("plan", "-var", "ttl=3h", "-var", `secrets={A="x",B="y"}`), "must be replaced")
	})
}

func TestAForkOfARestrictedSandboxStatesItsEgress(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, _ := onLocal(t, cli)
		fork := func(body string) {
			w.Configure("resource \"sandbox\" \"a\" { allowed_egress = [] }\nresource \"sandbox\" \"b\" {\n" + body + "\n}")
		}
		fork("fork_of = sandbox.a")
		require.Contains(t, w.Fail("plan"), "give the fork its own allowed_egress")
		fork("fork_of = { id = sandbox.a.id }")
		require.Contains(t, w.Fail("apply", "-auto-approve"), "give the fork its own allowed_egress")
		fork("fork_of = sandbox.a\nallowed_egress = [\"*\"]")
		w.Apply()
	})
}

func TestReplacingATemplateBuildsItAgain(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		w.Configure(`
resource "sandbox_template" "a" { steps = ["cat /proc/sys/kernel/random/uuid > /stamp"] }
resource "sandbox" "a" {
  template = sandbox_template.a
  lifecycle { create_before_destroy = true }
}` + probe("a", "cat /stamp"))
		w.Apply()
		first := w.Output("a")
		w.Run("plan", "-out", "tfplan", "-replace", "sandbox_template.a", "-replace", "sandbox.a")
		w.Run("apply", "tfplan")
		second := w.Output("a")
		require.NotEqual(t, first, second)
		w.Apply("-replace", "sandbox.a")
		require.Equal(t, second, w.Output("a"), "the new build stays in the cache")
		w.Destroy()
		testenv.RequireNothingLeft(t, backend.Store)
	})
}

func TestWhatCanBeMadeAgainBlocksNoRunElsewhere(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		w.Configure(`
resource "sandbox_template" "a" { steps = ["true"] }
resource "sandbox" "a" {
  template = sandbox_template.a
  ttl      = "none"
}
resource "sandbox_checkpoint" "a" { source = sandbox.a }`)
		w.Apply()
		host, err := os.Hostname()
		require.NoError(t, err)
		w.Write("terraform.tfstate", strings.ReplaceAll(w.Read("terraform.tfstate"), `"`+host+":", `"earlier-name:`))
		require.NotRegexp(t, `sandbox(_checkpoint)?\.a (will|must) be (created|replaced)`, w.Apply())
		require.Len(t, backend.Sandboxes(t), 1)

		w.Env = append(w.Env, testenv.NewBackend(t, "local").Env...)
		require.Contains(t, w.Fail("destroy", "-auto-approve"), "this resource lives on local (")
		w.Run("state", "rm", "sandbox.a")
		require.Contains(t, w.Run("plan"), "The provider points elsewhere")
		w.Destroy()
		require.Empty(t, w.Resources())
	})
}
