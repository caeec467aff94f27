package sbxenv_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/formats/sbxenv"
)

const (
	minimal = "schemaVersion: \"1\"\nagent: shell\n"
	base    = `schemaVersion: "1"
agent: ${{ env.args.agent }}
args:
  agent: {default: claude, enum: [claude, codex]}
  node-version: {required: true, pattern: '\d+'}
  cpus: {default: "2"}
  extra: {default: ""}
kits:
  - source: acme/node:1@sha256:abc
    args: {version: "${{ env.args.node-version }}", flavour: slim}
  - ${{ env.args.extra }}
workspace: ./app
env:
  KEPT: 1.10
  REPLACED: old
  LITERAL: $HOME ${X} $${{ env.args.agent }}
sandboxOptions:
  cpus: ${{ env.args.cpus }}
  memory: 8g
  gpu: false
ports:
  - {sandbox: 3000, host: 3000}
secrets:
  github: {command: "touch ran"}
`
	overlay = `kits:
  - source: acme/node:1@sha256:abc
    args: {flavour: full}
env:
  REPLACED: new
  HERE: ${{ env.fileDir }} in ${{env.projectDir}}
ports:
  - sandbox: 9229
`
)

// project makes the working directory a new one, with files given as pairs of name and content.
func project(t *testing.T, files ...string) string {
	t.Helper()
	directory := t.TempDir()
	t.Chdir(directory)
	for index := 0; index < len(files); index += 2 {
		require.NoError(t, os.MkdirAll(filepath.Dir(files[index]), 0o755))
		require.NoError(t, os.WriteFile(files[index], []byte(files[index+1]), 0o644))
	}
	return directory
}

func TestLayersHoweverTheyWereSaved(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"clean": func(text string) string { return text },
		"BOM":   func(text string) string { return "\uFEFF" + text },
		"CRLF":  func(text string) string { return strings.ReplaceAll("\n"+text+"\n", "\n", "\r\n") },
	} {
		directory := project(t, "web/sbxenv.yaml", save(base), "ci/extra.yml", save(overlay),
			"args", save("# sizes\n\ncpus=4\nnode-version=20\n"))
		got, err := sbxenv.Load(sbxenv.Options{
			Paths:   []string{"web", "ci/extra.yml"},
			Args:    sbxenv.Values{Files: []string{"args"}, Given: map[string]string{"node-version": "22"}},
			KitArgs: sbxenv.Values{Given: map[string]string{"mode": "all", "node.mode": "one"}},
		})
		require.NoError(t, err, name)
		require.Equal(t, sbxenv.Environment{
			Name: "claude-app", Workspace: "web/app", CPUs: 4, Memory: 8 << 30, SecretNames: []string{"github"},
			Ports: []sbxenv.Port{{3000, 3000}, {9229, 0}},
			Kits: []sbxenv.Kit{
				{"docker.io/sbx/claude:latest", map[string]string{"mode": "all"}},
				{"acme/node@sha256:abc", map[string]string{"version": "22", "flavour": "full", "mode": "one"}},
			},
			Variables: map[string]string{
				"KEPT": "1.10", "REPLACED": "new", "LITERAL": "$HOME ${X} ${{ env.args.agent }}", "HERE": directory + "/ci in " + directory + "/web",
			},
		}, got, name)
		require.NoFileExists(t, "ran")
	}
}

func TestTheHomeLayerIsReadOnlyWithNoPaths(t *testing.T) {
	directory := project(t, "home/.sbxenv.yaml", "env: {A: home}\nworkspace: ${{ env.projectDir }}\n",
		"sbxenv.yaml", minimal, "named/.sbxenv.yaml", "name: a\n")
	got, err := sbxenv.Load(sbxenv.Options{Home: "home"})
	require.NoError(t, err)
	require.Equal(t, []any{"home", ".", "shell-" + filepath.Base(directory)}, []any{got.Variables["A"], got.Workspace, got.Name})
	got, err = sbxenv.Load(sbxenv.Options{Home: "home", Paths: []string{"."}})
	require.NoError(t, err)
	require.Empty(t, got.Variables)
	_, err = sbxenv.Load(sbxenv.Options{Home: "named"})
	require.ErrorContains(t, err, "may not set name")
}

func TestWhatCannotBeCarriedIsReportedAtOnceOrIgnored(t *testing.T) {
	project(t, "sbxenv.yaml", `schemaVersion: "1"
agent: mine
kits: [./kits/mine, "git+https://example.com/r.git#dir=kits/tool&ref=main", oci://docker.io/acme/web:1]
lifecycle: {initialize: [{command: touch ran}]}
sandboxOptions: {template: custom, cpus: 2}
workspace: {path: ., clone: true}
`)
	ignore := []string{"kits.mine", "kits.tool", "lifecycle", "sandboxOptions.template", "workspace.clone"}
	_, err := sbxenv.Load(sbxenv.Options{})
	for _, key := range ignore {
		require.ErrorContains(t, err, `add "`+key+`" to ignore`)
	}
	require.ErrorContains(t, err, "sbxenv.yaml line 4: lifecycle cannot")
	require.ErrorContains(t, err, "the agent's workload")
	got, err := sbxenv.Load(sbxenv.Options{Ignore: ignore})
	require.NoError(t, err)
	require.Equal(t, []any{2, []sbxenv.Kit{{"oci://docker.io/acme/web:1", map[string]string{}}}}, []any{got.CPUs, got.Kits})
	require.NoFileExists(t, "ran")
}

func TestErrorsNameTheFileAndLine(t *testing.T) {
	bomb := "x0: &x0 [a, a, a, a, a, a, a, a]\n"
	for level := '1'; level <= '9'; level++ {
		bomb += "x" + string(level) + ": &x" + string(level) + " [" + strings.Repeat("*x"+string(level-1)+", ", 8) + "]\n"
	}
	for text, want := range map[string]string{
		"agent: shell\n":                                       `line 1: schemaVersion is ""`,
		`schemaVersion: "1"`:                                   "agent is not set",
		minimal + "sandboxOptions:\n  cpu: 2\n":                "line 4: sandboxOptions.cpu is not a known key",
		minimal + "Env: {}\n":                                  "line 3: Env is not a known key",
		minimal + "env: [A=1]\n":                               "line 3: env must be a mapping",
		minimal + "agent: twice\n":                             "line 3: agent is set twice",
		minimal + "workspace: ' '\n":                           "line 3: workspace is blank",
		minimal + "name: ${{ env.args.x }}\n":                  "line 3: ${{ env.args.x }} refers to nothing",
		minimal + "args: {a: {required: true}}\n":              "line 3: the argument a is required",
		minimal + "args: {a: {description: b}}\n":              "exactly one of default",
		minimal + "args: {a: {default: c, enum: [b]}}\n":       `the default of the argument a must be one of ["b"]`,
		minimal + "args: {a: {default: ab, pattern: 'a|c'}}\n": "must match a|c",
		minimal + "ports: [{sandbox: 53, protocol: udp}]\n":    "only TCP",
		minimal + "ports: [8080]\n":                            "ports[] must be a mapping with keys among host, hostIP, protocol, sandbox",
		minimal + "ports: [{host: 80}]\n":                      "a port needs sandbox",
		minimal + "sandboxOptions: {memory: lots}\n":           "write a size",
		minimal + "kits: [{args: {a: b}}]\n":                   "a kit needs a source",
		minimal + "---\n" + minimal:                            "a second document",
		minimal + "\tname: tab\n":                              "not valid YAML",
		minimal + bomb:                                         "aliases written out",
		minimal + "a: &a [*a]\n":                               "levels deep",
		minimal + strings.Repeat("# padding\n", 110_000):       "larger than 1 MiB",
	} {
		project(t, "sbxenv.yaml", text)
		_, err := sbxenv.Load(sbxenv.Options{})
		require.ErrorContains(t, err, "sbxenv.yaml")
		require.ErrorContains(t, err, want)
	}
	project(t, "sbxenv.yaml", minimal, "args", "\nhunter2\n")
	for want, options := range map[string]sbxenv.Options{
		"args line 2 is not NAME=VALUE":    {Args: sbxenv.Values{Files: []string{"args"}}},
		"no layer declares the argument b": {Args: sbxenv.Values{Given: map[string]string{"b": "hunter2"}}},
		"other.b is for no kit":            {KitArgs: sbxenv.Values{Given: map[string]string{"other.b": "hunter2"}}},
		"no such file":                     {Paths: []string{"missing"}},
	} {
		_, err := sbxenv.Load(options)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAnArgumentStaysText(t *testing.T) {
	project(t, "sbxenv.yaml", minimal+"args: {a: {required: true}}\nenv:\n  A: <${{ env.args.a }}>\n")
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"${{ env.fileDir }}", "$", "}}", "\n  B: 1", `"`, "#", "é"})).Draw(t,
			"value"), "")
		got, err := sbxenv.Load(sbxenv.Options{Args: sbxenv.Values{Given: map[string]string{"a": value}}})
		require.NoError(t, err)
		require.Equal(t, map[string]string{"A": "<" + value + ">"}, got.Variables)
	})
}

func FuzzLoad(f *testing.F) {
	f.Add(base, overlay, "node-version=1")
	directory := f.TempDir()
	f.Fuzz(func(t *testing.T, first, second, args string) {
		var paths []string
		for index, text := range []string{first, second, args} {
			paths = append(paths, filepath.Join(directory, string(rune('a'+index))))
			require.NoError(t, os.WriteFile(paths[index], []byte(text), 0o644))
		}
		if got, err := sbxenv.Load(sbxenv.Options{Paths: paths[:2], Args: sbxenv.Values{Files: paths[2:]}}); err == nil {
			require.NotEmpty(t, got.Name)
			require.NotEmpty(t, got.Kits)
		}
	})
}
