//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/testing/testenv"
)

// usePage makes a workspace of all the HCL on a page, and tells whether there is any.
func usePage(t *testing.T, w *testenv.Workspace, path string) bool {
	t.Helper()
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	var config strings.Builder
	for _, block := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		config.WriteString(block[1])
	}
	if strings.Contains(config.String(), "required_providers") {
		w.Write("main.tf", config.String())
		w.Run("init")
	} else if config.Len() > 0 {
		w.Configure(config.String())
	}
	return config.Len() > 0
}

func TestTheREADMELeadsToAURL(t *testing.T) {
	testenv.RequirePython(t)
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, _ := onLocal(t, cli)
		require.True(t, usePage(t, w, filepath.Join(testenv.Root(), "README.md")))
		w.Apply()
		require.Equal(t, "Hello from a sandbox\n", testenv.Fetch(t, w.Output("url")))
		w.Destroy()
	})
}

func TestTheGuidesConfigurations(t *testing.T) {
	t.Parallel()
	guides, err := filepath.Glob(filepath.Join(testenv.Root(), "templates", "guides", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, guides)
	for _, guide := range guides {
		w, _ := onLocal(t, testenv.Terraform)
		if usePage(t, w, guide) {
			w.Run("validate")
		}
		if filepath.Base(guide) == "getting-started.md" {
			w.Apply()
			require.Equal(t, "50000\n", w.Output("count"))
		}
	}
}
