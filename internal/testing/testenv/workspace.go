package testenv

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/require"
)

// The CLIs that the provider is tested under.
const (
	Terraform = "terraform"
	OpenTofu  = "tofu"
)

// EachCLI runs a test in parallel under both CLIs.
func EachCLI(t *testing.T, test func(t *testing.T, cli string)) {
	t.Helper()
	t.Parallel()
	for _, cli := range []string{Terraform, OpenTofu} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			test(t, cli)
		})
	}
}

// Workspace is a directory in which a real CLI runs the provider's real binary, with an
// environment that holds no credentials but those added to Env.
type Workspace struct {
	Dir string
	Env []string
	t   testing.TB
	cli string
	// plugin is the provider in the workspace's mirror.
	plugin string
}

const requiredProviders = `terraform {
  required_providers {
    sandbox = { source = "terraform.local/local/sandbox" }
  }
}
`

// NewWorkspace makes an empty workspace, whose "init" finds the provider and nothing else.
func NewWorkspace(t testing.TB, cli string, env ...string) *Workspace {
	t.Helper()
	home := t.TempDir()
	mirror := filepath.Join(home, "mirror")
	plugin := filepath.Join(mirror, "terraform.local/local/sandbox/0.0.1", runtime.GOOS+"_"+runtime.GOARCH)
	require.NoError(t, os.MkdirAll(plugin, 0o755))
	require.NoError(t, os.Symlink(Executable(t), filepath.Join(plugin, "terraform-provider-sandbox")))
	settings := filepath.Join(home, "cli.tfrc")
	require.NoError(t,
		os.WriteFile(settings, []byte("provider_installation {\n  filesystem_mirror {\n    path = \""+mirror+"\"\n  }\n}\n"), 0o644))
	return &Workspace{Dir: t.TempDir(), t: t, plugin: filepath.Join(plugin, "terraform-provider-sandbox"),
		cli: Tool(t, cli), Env: append([]string{
			"HOME=" + home, "PATH=" + filepath.Dir(Tool(t, "runc")) + ":" + os.Getenv("PATH"),
			"TF_CLI_CONFIG_FILE=" + settings, "CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
		}, env...)}
}

// UseProvider puts another build of the provider in the mirror, as an upgrade does.
func (w *Workspace) UseProvider(executable string) {
	w.t.Helper()
	require.NoError(w.t, errors.Join(os.Remove(w.plugin), os.Symlink(executable, w.plugin)))
	if os.Remove(filepath.Join(w.Dir, ".terraform.lock.hcl")) == nil {
		w.Run("init")
	}
}

// Write puts a file in the workspace.
func (w *Workspace) Write(name, content string) {
	w.t.Helper()
	require.NoError(w.t, os.MkdirAll(filepath.Dir(filepath.Join(w.Dir, name)), 0o755))
	require.NoError(w.t, os.WriteFile(filepath.Join(w.Dir, name), []byte(content), 0o644))
}

// Read gives a file of the workspace.
func (w *Workspace) Read(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.Dir, name))
	require.NoError(w.t, err)
	return string(content)
}

// Configure replaces the configuration, and runs "init" the first time.
func (w *Workspace) Configure(config string) {
	w.t.Helper()
	w.Write("main.tf", requiredProviders+config)
	if _, err := os.Stat(filepath.Join(w.Dir, ".terraform")); err != nil {
		w.Run("init")
	}
}

// UseExample is CopyExample and "init".
func (w *Workspace) UseExample(name string) {
	w.t.Helper()
	w.CopyExample(name)
	w.Run("init")
}

// CopyExample copies a directory under examples into the workspace.
func (w *Workspace) CopyExample(name string) {
	w.t.Helper()
	require.NoError(w.t, os.CopyFS(w.Dir, os.DirFS(filepath.Join(Root(), "examples", name))))
	if _, err := os.Stat(filepath.Join(w.Dir, "main.tf")); err != nil {
		w.Write("main.tf", requiredProviders)
	}
}

// Command prepares a run of the CLI.
func (w *Workspace) Command(args ...string) *exec.Cmd {
	command := exec.Command(w.cli, args...)
	command.Dir, command.Env = w.Dir, w.Env
	return command
}

// Run requires the CLI to succeed, and gives all that it printed.
func (w *Workspace) Run(args ...string) string {
	w.t.Helper()
	printed, err := w.Command(args...).CombinedOutput()
	require.NoError(w.t, err, "%v:\n%s", args, printed)
	return string(printed)
}

// Fail requires the CLI to fail, and gives what it printed with its wrapping undone.
func (w *Workspace) Fail(args ...string) string {
	w.t.Helper()
	printed, err := w.Command(args...).CombinedOutput()
	require.Error(w.t, err, "%v:\n%s", args, printed)
	return strings.Join(strings.Fields(string(printed)), " ")
}

// Apply runs "apply".
func (w *Workspace) Apply(args ...string) string {
	w.t.Helper()
	return w.Run(append([]string{"apply", "-auto-approve"}, args...)...)
}

// Destroy runs "destroy".
func (w *Workspace) Destroy(args ...string) string {
	w.t.Helper()
	return w.Run(append([]string{"destroy", "-auto-approve"}, args...)...)
}

// RequireEmptyPlan requires that an apply would change nothing.
func (w *Workspace) RequireEmptyPlan(args ...string) {
	w.t.Helper()
	w.Run(append([]string{"plan", "-detailed-exitcode"}, args...)...)
}

// Output gives an output that is text.
func (w *Workspace) Output(name string) string {
	w.t.Helper()
	var state struct {
		Outputs map[string]struct{ Value json.RawMessage }
	}
	require.NoError(w.t, json.Unmarshal([]byte(w.Read("terraform.tfstate")), &state))
	var text string
	require.NoError(w.t, json.Unmarshal(state.Outputs[name].Value, &text), "output %s", name)
	return text
}

// Resources gives the root module's resources by address.
func (w *Workspace) Resources() map[string]*tfjson.StateResource {
	w.t.Helper()
	var state tfjson.State
	require.NoError(w.t, json.Unmarshal([]byte(w.Run("show", "-json")), &state))
	resources := map[string]*tfjson.StateResource{}
	if state.Values != nil {
		for _, resource := range state.Values.RootModule.Resources {
			resources[resource.Address] = resource
		}
	}
	return resources
}
