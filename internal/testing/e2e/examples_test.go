//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestDemo(t *testing.T) {
	eachPlatform(t, func(t *testing.T, w *testenv.Workspace, backend testenv.Backend) {
		w.UseExample("demo")
		w.Apply()
		require.Contains(t, w.Output("report"), "copy-2:  50001 numbers, the largest 60002\n")
		w.RequireEmptyPlan()
		w.Destroy()
		require.Empty(t, backend.Sandboxes(t))
	})
}

// The reference pages show these examples.
func TestReferenceExamples(t *testing.T) {
	examples, err := filepath.Glob(filepath.Join(testenv.Root(), "examples", "*", "*", "*.tf"))
	require.NoError(t, err)
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		for _, path := range examples {
			name, _ := filepath.Rel(filepath.Join(testenv.Root(), "examples"), filepath.Dir(path))
			kind, _, _ := strings.Cut(name, "/")
			if filepath.Base(path) != strings.TrimSuffix(kind, "s")+".tf" || kind == "actions" && cli == testenv.OpenTofu {
				continue
			}
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				w, backend := onLocal(t, cli)
				w.Env = append(w.Env, "TF_VAR_api_token=example")
				w.CopyExample(name)
				if name == "functions/idyl_decode" {
					image := testenv.NewRegistry(t, "").Push(t, "debian:13", v1.Config{}, nil)
					w.Write("sandbox.yaml", strings.Replace(w.Read("sandbox.yaml"), "debian:13", image, 1))
				}
				if imports := filepath.Join(w.Dir, "import-by-identity.tf"); strings.HasPrefix(name, "resources/") {
					if cli == testenv.Terraform { // OpenTofu 1.11 imports only by ID.
						w.Run("init")
						w.Run("validate")
					}
					require.NoError(t, os.RemoveAll(imports))
				}
				w.Run("init")
				w.Apply()
				w.RequireEmptyPlan()
				w.Destroy()
				require.Empty(t, backend.Sandboxes(t))
			})
		}
	})
}

func TestAnEnvironmentFileOnDocker(t *testing.T) {
	t.Parallel()
	server, _, backend := testenv.Docker(t)
	w := testenv.NewWorkspace(t, testenv.OpenTofu, backend.Env...)
	w.UseExample("data-sources/sandbox_sbxenv")
	w.Apply("-var", "use_kits=true")
	require.Equal(t, "oci://docker.io/sbx/shell:latest", server.Specs()[0].Kits[0].Ref)
	require.Contains(t, server.Specs()[0].DisplayName, "shell-app")
}

// The plans have no credentials, and no endpoint that could answer.
func TestSpecReview(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w := testenv.NewWorkspace(t, cli, "HTTPS_PROXY=http://127.0.0.1:1")
		w.UseExample("spec-review")
		review := func(args ...string) (string, error) {
			w.Run(append([]string{"plan", "-out=tfplan"}, args...)...)
			w.Write("plan.json", w.Run("show", "-json", "tfplan"))
			conftest := exec.Command(testenv.Tool(t, "conftest"), "test", "--no-color", "plan.json")
			conftest.Dir = w.Dir
			printed, err := conftest.CombinedOutput()
			return string(printed), err
		}
		printed, err := review()
		require.NoError(t, err, printed)

		w.Write("more.tf", `
provider "sandbox" {
  alias    = "runner"
  platform = "local"
}
resource "sandbox" "weak" {
  provider     = sandbox.runner
  on_expiry    = "restart"
  variables_wo = { AWS_KEY = "a" }
}
resource "sandbox" "late" { ttl = sandbox.weak.id }
resource "sandbox_template" "a" {
  steps               = ["true"]
  variable_references = { KEY = "shared.KEY" }
}`)
		printed, err = review("-var=ttl=none", "-var=ports=[8080,5432]", "-var=database=Production.DATABASE_URL")
		require.Error(t, err)
		for _, denial := range []string{
			"sandbox.web: ttl is none", "sandbox.web: its lifetime is enforced by none", "port 5432 may not",
			"may not refer to Production.DATABASE_URL", "may not refer to shared.KEY",
			"sandbox.weak: the isolation class container", "never ends", "the secret AWS_KEY", "sandbox.late: ttl is not known", " 10 failures",
		} {
			require.Contains(t, printed, denial)
		}
	})
}

func TestTestingAModule(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		w.UseExample("module-test")
		require.Contains(t, w.Run("test"), "2 passed, 0 failed")
		require.Empty(t, backend.Sandboxes(t))
	})
}

func TestPipeline(t *testing.T) {
	t.Parallel()
	backend := testenv.NewBackend(t, testenv.Platforms()[0])
	w := testenv.NewWorkspace(t, testenv.OpenTofu, backend.Env...)
	w.UseExample("pipeline")
	w.Apply()
	require.Equal(t, "ok 1 - tests/count.sh\nok 2 - tests/sorted.sh\n1..2\n", w.Read("reports/shard-0.tap"))

	w.Write("project/tests/last.sh", "false")
	require.Contains(t, w.Fail("apply", "-auto-approve"), "exited with code 1")
	require.Equal(t, "not ok 1 - tests/last.sh\n1..1\n", w.Read("reports/shard-2.tap"))
	w.Destroy()
	require.Empty(t, backend.Sandboxes(t))
}
