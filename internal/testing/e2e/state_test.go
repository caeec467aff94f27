package e2e

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/testing/testenv"
)

// A fixture never changes once its version is released.
func TestStateOfVersion1OpensWholeAndPlansNothing(t *testing.T) {
	config, err := os.ReadFile("testdata/state-v1.tf")
	require.NoError(t, err)
	state, err := os.ReadFile("testdata/state-v1.json")
	require.NoError(t, err)
	var stored struct {
		Resources []struct {
			Type, Name string
			Instances  []struct{ Attributes map[string]any }
		}
	}
	require.NoError(t, json.Unmarshal(state, &stored))
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w := testenv.NewWorkspace(t, cli)
		w.Configure(string(config))
		w.Write("terraform.tfstate", string(state))
		w.RequireEmptyPlan("-refresh=false")
		opened := w.Resources()
		require.Len(t, opened, 6)
		for _, resource := range stored.Resources {
			requireHolds(t, opened[resource.Type+"."+resource.Name].AttributeValues, resource.Instances[0].Attributes, resource.Name)
		}
	})
}

func TestStatePassesBetweenTheCLIs(t *testing.T) {
	t.Parallel()
	env, state := testenv.NewBackend(t, "railway").Env, ""
	for turn, cli := range []string{testenv.OpenTofu, testenv.Terraform, testenv.OpenTofu} {
		w := testenv.NewWorkspace(t, cli, env...)
		w.Configure("resource \"sandbox\" \"a\" {}\nresource \"sandbox_checkpoint\" \"a\" { source = sandbox.a }")
		if turn > 0 {
			w.Write("terraform.tfstate", state)
			w.RequireEmptyPlan()
		}
		w.Apply()
		state = w.Read("terraform.tfstate")
	}
}

// requireHolds requires a JSON value to have all that a stored one has. Its objects may have more keys.
func requireHolds(t *testing.T, opened, stored any, at string) {
	t.Helper()
	switch stored := stored.(type) {
	case map[string]any:
		object, _ := opened.(map[string]any)
		for key, value := range stored {
			require.Contains(t, object, key, at)
			requireHolds(t, object[key], value, at+"."+key)
		}
	case []any:
		list, _ := opened.([]any)
		require.Len(t, list, len(stored), at)
		for index, value := range stored {
			requireHolds(t, list[index], value, at)
		}
	default:
		require.Equal(t, stored, opened, at)
	}
}
