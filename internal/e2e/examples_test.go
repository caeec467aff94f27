//go:build linux

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/testenv"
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
				w.UseExample(name)
				w.Apply()
				w.RequireEmptyPlan()
				w.Destroy()
				require.Empty(t, backend.Sandboxes(t))
			})
		}
	})
}
