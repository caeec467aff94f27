//go:build linux

package e2e

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// fetch dials loopback itself, since not every resolver knows "*.localhost".
func fetch(t *testing.T, address string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	response, err := http.Get("http://127.0.0.1:" + parsed.Port())
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(page)
}

func TestPreviewEnvironment(t *testing.T) {
	testenv.RequirePostgreSQL(t)
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		if !testenv.InNamespaces(t) {
			return
		}
		w, backend := onLocal(t, cli)
		w.UseExample("preview-environment")
		w.Apply()
		address := w.Output("url")
		require.Contains(t, fetch(t, address), "<h1>Products</h1><ul><li>Enamel mug: 12.00</li>")
		w.RequireEmptyPlan()

		working := w.Read("app/server.py")
		w.Write("app/server.py", working+"syntax error(")
		require.Contains(t, w.Fail("apply", "-auto-approve"), "died at start")
		w.Write("app/server.py", working)
		w.Apply()

		w.Write("app/server.py", strings.Replace(working, `"Products"`, `"New products"`, 1))
		require.Contains(t, w.Apply(), "1 added, 0 changed, 1 destroyed")
		require.Contains(t, fetch(t, address), "<h1>New products</h1>")

		testenv.Sh(t, `echo 'kill -9 $(cat /run/web.pid)' | `+w.Output("connect_command"))
		require.Contains(t, w.Apply(), `"degraded" -> "running"`)
		require.Contains(t, fetch(t, address), "<h1>New products</h1>")

		w.Write("inspect.tf", `
data "sandbox_logs" "web" {
  sandbox_id = sandbox.web.id
  service    = "web"
}
output "logs" { value = data.sandbox_logs.web.output }
ephemeral "sandbox_tunnel" "database" {
  sandbox_id = sandbox.database[0].id
  port       = 5432
}
resource "terraform_data" "query" {
  provisioner "local-exec" {
    command = "psql postgresql://postgres@${ephemeral.sandbox_tunnel.database.address} -Atc 'select count(*) from orders' > count"
  }
}`)
		w.Apply()
		require.Contains(t, w.Output("logs"), `"GET / HTTP/1.1" 200`)
		require.Equal(t, "100000\n", w.Read("count"))

		second := testenv.NewWorkspace(t, cli, append(backend.Env, "TF_VAR_name=pr-2", "TF_VAR_seed_checkpoint="+w.Output("seed_checkpoint"))...)
		second.UseExample("preview-environment")
		require.NotContains(t, second.Apply(), "seeder")
		require.Contains(t, fetch(t, second.Output("url")), "Enamel mug")

		second.Destroy()
		w.Destroy()
		require.Empty(t, backend.Sandboxes(t))
		require.Empty(t, testenv.Sh(t, "ls "+backend.Store+"/checkpoints"))
	})
}

func TestPreviewEnvironmentOnRailway(t *testing.T) {
	testenv.RequirePostgreSQL(t)
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		if !testenv.InNamespaces(t) {
			return
		}
		server, _, backend := testenv.Railway(t)
		// A sandbox beside the mock's own stands for Railway's database service.
		machines, err := local.New(local.Config{Directory: backend.Store, Executable: testenv.Executable(t), Runtime: testenv.Tool(t, "runc")})
		require.NoError(t, err)
		service, err := client.New(machines, client.ReferenceValues{}).Create(t.Context(), driver.Spec{
			Network: driver.Network{Private: true}, Workdir: "/tmp",
			Setup: []string{`su postgres -c 'PATH=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1):$PATH; initdb -A trust db && ` +
				`echo host all all samenet trust >> db/pg_hba.conf && pg_ctl -D db -l log -o "-h 0.0.0.0 -k /tmp" start'`},
		})
		require.NoError(t, err)
		server.Variables["Postgres.DATABASE_URL"] = "postgresql://postgres@" + service.PrivateAddress

		w := testenv.NewWorkspace(t, cli, append(backend.Env, "TF_VAR_name=pr-7", "TF_VAR_database_reference=Postgres.DATABASE_URL")...)
		w.UseExample("preview-environment")
		w.Write("inspect.tf", `
ephemeral "sandbox_tunnel" "web" {
  sandbox_id = sandbox.web.id
  port       = 8080
}
resource "terraform_data" "fetch" {
  provisioner "local-exec" { command = "curl -s ${ephemeral.sandbox_tunnel.web.address} > page" }
}`)
		w.Apply()
		require.Regexp(t, `^https://pr-7-\w+\.up\.railway\.app$`, w.Output("url"))
		require.Contains(t, w.Read("page"), "Enamel mug")
		require.NotContains(t, w.Read("terraform.tfstate"), service.PrivateAddress)
		w.RequireEmptyPlan()
		w.Destroy()
		require.Empty(t, backend.Sandboxes(t))
	})
}

func TestPipeline(t *testing.T) {
	t.Parallel()
	w, backend := onLocal(t, testenv.OpenTofu)
	w.UseExample("pipeline")
	w.Apply()
	require.Equal(t, "ok 1 - tests/count.sh\nok 2 - tests/sorted.sh\n1..2\n", w.Read("reports/shard-0.tap"))

	w.Write("project/tests/last.sh", "false")
	require.Contains(t, w.Fail("apply", "-auto-approve"), "exited with code 1")
	require.Equal(t, "not ok 1 - tests/last.sh\n1..1\n", w.Read("reports/shard-2.tap"))
	w.Destroy()
	require.Empty(t, backend.Sandboxes(t))
}
