//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/testing/testenv"
)

const commitAll = `git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test`

func reboot(t *testing.T, store string, signal syscall.Signal) {
	for _, pid := range testenv.Supervisors(store) {
		require.NoError(t, syscall.Kill(pid, signal))
	}
	require.Eventually(t, func() bool { return len(testenv.Supervisors(store)) == 0 }, patience, tick)
	testenv.Reboot(t, store)
}

// preview is the example, deployed.
type preview struct {
	*testenv.Workspace
	t       *testing.T
	address string
	commits int
	// failures are those of a visitor during the pushes that replace nothing.
	failures []error
}

const pushedInPlace = "0 added, 4 changed, 0 destroyed"

func (p *preview) push(summary, heading string, args ...string) {
	p.t.Helper()
	p.commits++
	p.Env = append(p.Env, fmt.Sprint("TF_VAR_commit=", p.commits))
	require.Contains(p.t, p.Apply(args...), summary)
	require.Equal(p.t, p.address, p.Output("url"))
	require.Contains(p.t, testenv.Fetch(p.t, p.address), heading+"</h1><ul><li>first row</li></ul>")
	p.RequireEmptyPlan()
}

// livePreview takes the example in a workspace through a pull request's pushes.
func livePreview(t *testing.T, w *testenv.Workspace, address string, registry *testenv.Registry) *preview {
	p := &preview{Workspace: w, t: t, address: address}
	w.Env = append(w.Env, testenv.PushPreviewImages(t, registry).Variable(), "TF_VAR_password=canary-first")
	testenv.Sh(t, "cd "+w.Dir+"/app && git init -q && "+commitAll)
	require.Contains(t, w.Run("plan"), `"`+address+`"`)
	w.Apply()
	w.RequireEmptyPlan()
	require.Contains(t, testenv.Fetch(t, address, "first row"), "<h1>Guest book</h1><ul><li>first row</li></ul>")

	browsing := testenv.Browse(address)
	working := strings.Replace(w.Read("app/server.py"), "</h1>", "!</h1>", 1)
	w.Write("app/server.py", working)
	p.push(pushedInPlace, "Guest book!")
	w.Env = append(w.Env, "TF_VAR_title=Visitors")
	p.push(pushedInPlace, "Visitors!")
	w.Write("app/server.py", working+"syntax error(")
	require.Regexp(t, "SyntaxError.* The previous version is back", w.Fail("apply", "-auto-approve"))
	w.Fail("apply", "-auto-approve")
	w.Write("app/server.py", working)
	w.RequireEmptyPlan()
	var served int
	served, p.failures = browsing()
	require.Greater(t, served, 10)

	w.Write("app/requirements.txt", w.Read("app/requirements.txt")+"pip\n")
	p.push("1 added, 4 changed, 1 destroyed", "Visitors!")
	w.Env = append(w.Env, "TF_VAR_password=canary-'second'", "TF_VAR_password_version=2")
	p.push("1 added, 4 changed, 1 destroyed", "Visitors!")
	p.push("2 added, 3 changed, 2 destroyed", "Visitors!", "-replace", "sandbox.db")
	require.NotContains(t, w.Read("terraform.tfstate"), "canary")
	return p
}

func TestThePreviewKeepsItsURLAndItsRows(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		if !testenv.Offline(t) {
			return
		}
		w, backend := onLocal(t, cli)
		w.UseExample("preview-environment")
		listen := testenv.FreeAddress(t)
		w.Env = append(w.Env, "TF_VAR_listen="+listen)
		p := livePreview(t, w, "http://preview.localhost"+strings.TrimPrefix(listen, "127.0.0.1"), testenv.NewRegistry(t, ""))
		require.Empty(t, p.failures)
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			reboot(t, backend.Store, signal)
			p.push(pushedInPlace, "Visitors!")
		}
		w.Destroy()
		testenv.RequireNothingLeft(t, backend.Store)
		require.Empty(t, testenv.Sh(t, "cd "+backend.Store+" && find volumes checkpoints -mindepth 1"))
	})
}

// perlServer answers each HTTP request on port 80 with what a shell command prints.
func perlServer(command string) string {
	argv, _ := json.Marshal([]string{"perl", "-MIO::Socket::INET", "-e",
		`$s = IO::Socket::INET->new(LocalPort => 80, Listen => 50, ReuseAddr => 1) or die;
while ($c = $s->accept) { while (<$c>) { last if /^\r$/ } print $c "HTTP/1.0 200 OK\r\n\r\n", qx($ARGV[0]); close $c }`, command})
	return "service {\n name = \"web\"\n ready_port = 80\n argv = " + string(argv) + "\n}\n"
}

func withIngress(address string) string {
	return fmt.Sprintf("provider \"sandbox\" {\n local {\n ingress { listen = %q }\n }\n}\n", address)
}

func TestThirtyPreviewsShareAnIngressAndNothingElse(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		const placed = "count = 30\n private_network = true\n network_name = \"pr-${count.index}\"\n allowed_egress = []\n"
		w.Configure(withIngress(testenv.FreeAddress(t)) + `
resource "sandbox" "db" {
  hostname  = "db"
  variables = { ROW = "row ${count.index}" }
  ` + placed + perlServer("echo $ROW") + `}
resource "sandbox" "web" {
  variables = { DB = sandbox.db[count.index].private_host }
  ` + placed + perlServer("curl -sS $DB") + `
  public_port {
    number    = 80
    subdomain = "pr-${count.index}"
  }
}`)
		w.Apply()
		resources, on := w.Resources(), drivertest.Driver{T: t, Client: backend.Client}
		value := func(name string, index int, attribute string) any {
			return resources[fmt.Sprintf("sandbox.%s[%d]", name, index%30)].AttributeValues[attribute]
		}
		for index := range 30 {
			urls, _ := value("web", index, "urls").(map[string]any)
			require.Equal(t, fmt.Sprintln("row", index), testenv.Fetch(t, fmt.Sprint(urls["80"])))
			reached := on.Sh(fmt.Sprint(value("web", index, "id")), fmt.Sprint("curl -s ", value("db", index+1, "private_address"), "; true"))
			require.NotEqual(t, fmt.Sprintln("row", (index+1)%30), reached)
		}
		w.Destroy()
		testenv.RequireNothingLeft(t, backend.Store)
	})
}
