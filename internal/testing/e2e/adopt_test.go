//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// madeElsewhere makes a sandbox, and a checkpoint where the platform has them, behind Terraform's back.
func madeElsewhere(t *testing.T, backend testenv.Backend) (sandboxID, checkpointID string) {
	t.Helper()
	capabilities := backend.Client.Capabilities(driver.BootDefault)
	spec := driver.Spec{Name: "theirs", Labels: map[string]string{"team": "web"}}
	if capabilities.Require(driver.FeaturePublicPort) == nil {
		spec.Network = driver.Network{Private: capabilities.Require(driver.FeaturePrivateNetwork) == nil, Ports: []driver.Port{{Number: 8080}}}
	}
	sandbox, err := backend.Client.Create(t.Context(), spec)
	require.NoError(t, err)
	if capabilities.Require(driver.FeatureCheckpoint) != nil {
		return sandbox.ID, ""
	}
	checkpoint, err := backend.Client.Capture(t.Context(), sandbox.ID, client.Naming{Name: "theirs"}, nil)
	require.NoError(t, err)
	return sandbox.ID, checkpoint.ID
}

func requireAdopted(t *testing.T, w *testenv.Workspace, backend testenv.Backend, id string) {
	t.Helper()
	require.Regexp(t, `[12] imported, 0 added, \d changed, 0 destroyed`, w.Apply())
	w.RequireEmptyPlan()
	require.Equal(t, id, backend.Sandboxes(t)[0].ID)
	w.Destroy()
	require.Empty(t, backend.Sandboxes(t))
}

func TestGeneratedConfigurationReplacesNothing(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		for _, platform := range testenv.Platforms() {
			t.Run(platform, func(t *testing.T) {
				t.Parallel()
				backend := testenv.NewBackend(t, platform)
				id, checkpointID := madeElsewhere(t, backend)
				config := fmt.Sprintf("import {\n to = sandbox.theirs\n id = %q\n}\n", id)
				if checkpointID != "" {
					config += fmt.Sprintf("import {\n to = sandbox_checkpoint.theirs\n id = %q\n}\n", checkpointID)
				}
				w := testenv.NewWorkspace(t, cli, backend.Env...)
				w.Configure(config + `provider "sandbox" {}`)
				w.Run("plan", "-generate-config-out=generated.tf")
				requireAdopted(t, w, backend, id)
			})
		}
	})
}

// What a query writes imports by identity.
func TestQueryWritesConfigurationThatReplacesNothing(t *testing.T) {
	t.Parallel()
	for _, platform := range testenv.Platforms() {
		t.Run(platform, func(t *testing.T) {
			t.Parallel()
			backend := testenv.NewBackend(t, platform)
			id, checkpointID := madeElsewhere(t, backend)
			w := testenv.NewWorkspace(t, testenv.Terraform, backend.Env...)
			w.Configure(`provider "sandbox" {}`)
			for name, wanted := range map[string]bool{"sandbox": true, "sandbox_checkpoint": checkpointID != ""} {
				if example, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "list-resources", name, "list-resource.tfquery.hcl")); wanted {
					require.NoError(t, err)
					w.Write(name+".tfquery.hcl", string(example))
				}
			}
			require.Contains(t, w.Run("query", "-generate-config-out=generated.tf"), id)
			require.Contains(t, w.Read("generated.tf"), "identity = {")
			requireAdopted(t, w, backend, id)
		})
	}
}

func TestImportAdoptsWhatCannotBeReadBackAndRunsNothing(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		id, _ := madeElsewhere(t, backend)
		config := func(private bool) string {
			return fmt.Sprintf("import {\n to = sandbox.a\n id = %q\n}\nresource \"sandbox\" \"a\" {\n private_network = %t\n setup = "+
				"[\"exit 1\"]\n ttl = \"1s\"\n}\n", id, private) +
				"import {\n to = sandbox_checkpoint.a\n id = \"theirs\"\n}\nresource \"sandbox_checkpoint\" \"a\" { source = sandbox.a }"
		}
		w.Configure(config(false))
		require.Contains(t, w.Fail("plan"), "has private_network = true, which an import does not change")
		w.Configure(config(true))
		requireAdopted(t, w, backend, id)
	})
}

func TestAnImportKeepsItsImageAndCountsANewTTLFromCreation(t *testing.T) {
	t.Parallel()
	w, backend := onLocal(t, testenv.Terraform)
	image := testenv.NewRegistry(t, "").Push(t, "app:latest", v1.Config{})
	theirs, err := backend.Client.Create(t.Context(), driver.Spec{
		Boot: driver.Boot{Kind: driver.BootImage, Image: image}, Lifetime: driver.Lifetime{TTL: 10 * time.Minute},
	})
	require.NoError(t, err)
	configure := func(image, ttl string) {
		w.Configure(fmt.Sprintf("import {\n to = sandbox.a\n id = %q\n}\nresource \"sandbox\" \"a\" {\n image = %q\n ttl = %q\n}",
			theirs.ID, image, ttl))
	}
	configure("other", "8h")
	require.Contains(t, w.Fail("plan"), "has image = ")
	for _, ttl := range []string{"8h", "4h"} {
		configure(strings.TrimSuffix(image, ":latest"), ttl)
		w.Apply()
	}
	require.WithinDuration(t, theirs.CreatedAt.Add(4*time.Hour), backend.Sandboxes(t)[0].ExpiresAt, time.Second)
}

func TestListsPageToTheEnd(t *testing.T) {
	t.Parallel()
	const count = 1000
	for name, start := range map[string]func(*testing.T) testenv.Backend{
		"docker": func(t *testing.T) testenv.Backend { return testenv.NewBackend(t, "docker") },
		"porter": func(t *testing.T) testenv.Backend { return testenv.NewBackend(t, "porter") },
		"railway": func(t *testing.T) testenv.Backend {
			server, _, backend := testenv.Railway(t)
			server.Plan.Sandboxes = count
			return backend
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend := start(t)
			var group errgroup.Group
			group.SetLimit(250)
			for range count {
				group.Go(func() error {
					_, err := backend.Client.Create(t.Context(), driver.Spec{})
					return err
				})
			}
			require.NoError(t, group.Wait())
			w := testenv.NewWorkspace(t, testenv.Terraform, backend.Env...)
			w.Configure("data \"sandbox_list\" \"all\" {}\noutput \"count\" { value = " +
				"tostring(length(distinct(data.sandbox_list.all.sandboxes[*].id))) }")
			w.Apply()
			require.Equal(t, "1000", w.Output("count"))
			w.Write("all.tfquery.hcl", "list \"sandbox\" \"all\" {\n provider = sandbox\n limit = 2000\n}\n")
			require.Equal(t, count, strings.Count(w.Run("query"), "list.sandbox.all"))
		})
	}
}
