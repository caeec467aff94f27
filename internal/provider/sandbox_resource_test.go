package provider_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestSandboxLifecycle(t *testing.T) {
	onEachPlatform(t, func(a *acceptance) {
		source := a.TempDir()
		writeSource := func(content string) func() {
			return func() { require.NoError(a, os.WriteFile(filepath.Join(source, "version"), []byte(content), 0o644)) }
		}
		config := func(name string) string {
			return fmt.Sprintf(`
resource "sandbox" "a" {
  name      = %q
  labels    = { team = %[1]q }
  workdir   = "/app"
  variables = { TEXT = %[2]s, UNSET = null }
  setup     = ["cat version text > from-setup"]
  file {
    path   = "/app"
    source = %[3]q
  }
  file {
    path    = "/app/text"
    content = %[2]s
  }
  service {
    name          = "clock"
    command       = "touch up; sleep 600"
    ready_command = "test -e up"
  }
}`, name, quote(drivertest.AwkwardText), source) + "\n" + probe("a", `cat up from-setup; printf %s "$TEXT${UNSET+set}"`)
		}
		twice := drivertest.AwkwardText + drivertest.AwkwardText
		a.run(
			resource.TestStep{
				PreConfig: writeSource("1"), Config: config("first"),
				Check: has("sandbox_exec.a.stdout", "1"+twice, "sandbox.a.status", "running", "sandbox.a.platform", a.Client.Name(),
					"sandbox.a.on_expiry", "delete"),
			},
			resource.TestStep{Config: config("renamed"), ConfigPlanChecks: plans(actions{"sandbox.a": update, "sandbox_exec.a": noop})},
			resource.TestStep{
				PreConfig: writeSource("2"), Config: config("renamed"),
				ConfigPlanChecks: plans(actions{"sandbox.a": replace, "sandbox_exec.a": replace}), Check: has("sandbox_exec.a.stdout", "2"+twice),
			},
			resource.TestStep{
				PreConfig: a.expire("sandbox.a"), Config: config("renamed"),
				ConfigPlanChecks: plans(actions{"sandbox.a": create, "sandbox_exec.a": replace}),
			},
		)
	})
}

func TestFailedSetupTaints(t *testing.T) {
	onEachPlatform(t, func(a *acceptance) {
		const config = `resource "sandbox" "a" { setup = ["true", "echo no such table; exit %d"] }`
		a.run(
			resource.TestStep{Config: fmt.Sprintf(config, 3), ExpectError: says("setup = ", "Step 2 of 2", "exited with code 3", "no such table")},
			resource.TestStep{
				PreConfig: func() { require.Len(a, a.Sandboxes(a), 1) },
				Config:    fmt.Sprintf(config, 0), ConfigPlanChecks: plans(actions{"sandbox.a": replace}),
			},
		)
	})
}

func TestLifetimes(t *testing.T) {
	a := on(t, "local")
	config := func(ttl string) string {
		return `
resource "sandbox" "a" {
  ttl       = ` + ttl + `
  on_expiry = "stop"
  service {
    name          = "counter"
    command       = "echo $$ > /pid; echo start >> /starts; exec sleep 600"
    ready_command = "grep -q sleep /proc/$(cat /pid)/comm"
  }
}`
	}
	lives := func(want time.Duration) resource.TestCheckFunc {
		return func(*terraform.State) error {
			created, _ := time.Parse(time.RFC3339, a.latest["sandbox.a"]["created_at"])
			expires, _ := time.Parse(time.RFC3339, a.latest["sandbox.a"]["expires_at"])
			require.Equal(a, want, expires.Sub(created))
			require.WithinDuration(a, expires, a.Sandboxes(a)[0].ExpiresAt, time.Millisecond)
			return nil
		}
	}
	inPlace := plans(actions{"sandbox.a": update})
	awaitStatus := func(want driver.Status) {
		require.Eventually(a, func() bool {
			sandbox, _ := a.Client.Refresh(a.Context(), a.id("sandbox.a"), client.Expectation{Services: []string{"counter"}})
			return sandbox.Status == want
		}, patience, tick)
	}
	a.run(
		resource.TestStep{Config: config("null"), Check: lives(time.Hour), ConfigPlanChecks: plans(nil,
			plancheck.ExpectKnownValue("sandbox.a", tfjsonpath.New("ttl"), knownvalue.StringExact("1h")),
			plancheck.ExpectKnownValue("sandbox.a", tfjsonpath.New("ttl_enforcement"), knownvalue.StringExact("deadline")),
			plancheck.ExpectKnownValue("sandbox.a", tfjsonpath.New("isolation_class"), knownvalue.StringExact("container")),
			plancheck.ExpectKnownValue("sandbox.a", tfjsonpath.New("region"), knownvalue.Null()))},
		resource.TestStep{Config: config(`"none"`), ConfigPlanChecks: inPlace, Check: has("sandbox.a.ttl_enforcement", "none")},
		resource.TestStep{Config: config(`"1H30M"`), ConfigPlanChecks: inPlace, Check: lives(90 * time.Minute)},
		resource.TestStep{
			PreConfig: func() {
				require.NoError(a, a.Client.Update(a.Context(), a.id("sandbox.a"), driver.Change{TTL: time.Hour, ExpiresAt: time.Now()}))
				awaitStatus(driver.StatusStopped)
			},
			Config: config(`"90m"`), ConfigPlanChecks: inPlace,
		},
		resource.TestStep{
			PreConfig: func() {
				_, err := a.Client.Exec(a.Context(), a.id("sandbox.a"), client.Command{Argv: process.Shell("kill $(cat /pid)")})
				require.NoError(a, err)
				awaitStatus(driver.StatusDegraded)
			},
			Config: config(`"90m"`) + "\n" + probe("a", "cat /starts"), ConfigPlanChecks: inPlace,
			Check: has("sandbox_exec.a.stdout", "start\nstart\nstart\n"),
		},
	)
}

func TestSecretsAndReferences(t *testing.T) {
	a := on(t, "local")
	config := func(references, secret string, version int) string {
		return fmt.Sprintf(`
provider "sandbox" {
  %s
  reference_values = %s
}
resource "sandbox" "a" {
  variable_references  = { URL = "pg://$${{ Postgres.HOST }}/app" }
  variables_wo         = { TOKEN = %q }
  variables_wo_version = %d
}
`, a.Settings, references, secret, version) + probe("a", `echo $URL $TOKEN | tr a-z A-Z; echo $URL $TOKEN`)
	}
	const values = `{ "Postgres.HOST" = "db" }`
	a.run(
		resource.TestStep{Config: config("{}", "one", 1), ExpectError: says("URL refers to Postgres.HOST", "reference_values")},
		resource.TestStep{
			Config: config(values, "one", 1), Check: has("sandbox_exec.a.stdout", "PG://DB/APP ONE\n*** ***\n",
				"sandbox.a.secret_names.0", "TOKEN", "sandbox.a.secret_names.1", "URL"),
		},
		resource.TestStep{Config: config(values, "two", 1), ConfigPlanChecks: plans(actions{"sandbox.a": noop})},
		resource.TestStep{
			Config: config(values, "two", 2), ConfigPlanChecks: plans(actions{"sandbox.a": replace}),
			Check: has("sandbox_exec.a.stdout", "PG://DB/APP TWO\n*** ***\n"),
		},
	)
}

func TestImage(t *testing.T) {
	a := on(t, "local")
	registry := testenv.NewRegistry(t, "")
	image := registry.Push(t, "app:1", v1.Config{}, []testenv.Member{testenv.File("greeting", "from the image")})
	config := func(image string) string {
		return fmt.Sprintf("resource \"sandbox\" \"a\" { image = %q }\n", image) + probe("a", "cat /greeting")
	}
	a.run(
		resource.TestStep{Config: config(registry.Host + "/app:2"), ExpectError: says("image = ", "no such image")},
		resource.TestStep{
			Config: config(image), ConfigPlanChecks: plans(actions{"sandbox.a": create}), Check: has("sandbox_exec.a.stdout", "from the image"),
		},
	)
}

func TestValuesThatAreUnknownAtPlanTime(t *testing.T) {
	a := on(t, "local")
	built := filepath.Join(t.TempDir(), "built")
	a.run(resource.TestStep{
		Config: fmt.Sprintf(`
resource "sandbox" "builder" {}
resource "sandbox_exec" "build" {
  sandbox_id = sandbox.builder.id
  command    = "echo built > /out"
  download {
    path        = "/out"
    destination = %q
  }
}
resource "terraform_data" "late" {
  input      = { ttl = "5m", secret = false, variables = { A = "1" }, names = ["x"] }
  depends_on = [sandbox_exec.build]
}
resource "sandbox" "a" {
  ttl       = terraform_data.late.output.ttl
  variables = terraform_data.late.output.variables
  variables_wo = { MAYBE = terraform_data.late.output.secret ? "1" : null }
  file {
    path   = "/in"
    source = %[1]q
  }
  dynamic "service" {
    for_each = terraform_data.late.output.names
    content {
      name = service.value
      argv = ["sleep", "600"]
    }
  }
}
`, built) + probe("a", "cat /in; echo $A"),
		ConfigPlanChecks: plans(nil, plancheck.ExpectUnknownValue("sandbox.a", tfjsonpath.New("spec_hash"))),
		Check:            has("sandbox_exec.a.stdout", "built\n1\n"),
	})
}
