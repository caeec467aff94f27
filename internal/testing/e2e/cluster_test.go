//go:build cluster && linux

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestThePreviewMovesToAClusterWithItsProviderBlock(t *testing.T) {
	t.Parallel()
	_, backend := testenv.Kubernetes(t, nil)
	w := testenv.NewWorkspace(t, testenv.OpenTofu)
	w.UseExample("preview-environment")
	w.Write("main.tf", regexp.MustCompile(`(?s)  local \{.*?\n  \}\n`).ReplaceAllLiteralString(w.Read("main.tf"), backend.Settings))
	for _, failure := range livePreview(t, w, "http://preview.localhost:8080", testenv.InClusterRegistry()).failures {
		require.ErrorContains(t, failure, "nginx", "only a peer may find the API down while it restarts")
	}
	nodes := testenv.Kubectl(t, "get pods -o jsonpath={..nodeName} -l terraform-provider-sandbox/environment="+backend.Environment)
	require.Subset(t, strings.Fields(nodes), []string{"node-1", "node-2"})
	w.Destroy()
	testenv.RequireEmptyEnvironment(t, backend.Environment)
	checkpoints, err := backend.Client.ListCheckpoints(t.Context())
	require.NoError(t, err)
	require.Empty(t, checkpoints)
}

func TestARefreshOfManyOnAClusterMakesFewRequests(t *testing.T) {
	t.Parallel()
	_, backend := testenv.Kubernetes(t, nil)
	w := testenv.NewWorkspace(t, testenv.Terraform, backend.Env...)
	w.Configure("resource \"sandbox\" \"a\" {\n count = 8\n service {\n name = \"a\"\n command = \"sleep 600\"\n }\n}")
	w.Apply()
	testenv.Kubectl(t, "wait --for condition=Ready pods -l terraform-provider-sandbox/environment="+backend.Environment)
	w.Env = append(w.Env, "TF_LOG_PROVIDER=debug")
	require.Contains(t, []int{2, 3, 4, 5}, strings.Count(w.Run("plan", "-detailed-exitcode"), "Platform request"))
	w.Destroy()
}
