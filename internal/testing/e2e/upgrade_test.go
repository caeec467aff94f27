//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// releasedConfig is applied by the released provider. It sets each argument that local has.
const releasedConfig = `
variable "secret" { ephemeral = true }
provider "sandbox" { reference_values = { "shared.KEY" = var.secret } }
resource "sandbox_template" "base" {
  workdir   = "/app"
  variables = { A = "1" }
  steps     = ["echo built > built\r\n", "mkdir dir\necho two lines"]
}
resource "sandbox" "db" {
  name                 = "db"
  labels               = { team = "shop" }
  template             = sandbox_template.base
  ttl                  = "none"
  private_network      = true
  allowed_egress       = ["example.com"]
  workdir              = "/app/"
  variables            = { A = "<1>" }
  variable_references  = { KEY = "shared.KEY" }
  variables_wo         = { TOKEN = var.secret }
  variables_wo_version = 1
  setup                = ["echo row > rows"]
  file {
    path    = "/app/src"
    source  = "src"
    exclude = ["*.log"]
  }
  file {
    path    = "/app/text"
    content = "text"
    mode    = "640"
  }
  service {
    name    = "listener"
    command = "echo $TOKEN; exec perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => 80, Listen => 5); 1 while $s->accept'"
  }
  public_port { number = 80 }
}
resource "sandbox_checkpoint" "seed" { source = sandbox.db }
resource "sandbox" "copy" {
  checkpoint   = sandbox_checkpoint.seed
  on_expiry    = "stop"
  idle_timeout = "1h"
}
resource "sandbox" "fork" {
  fork_of        = sandbox.db
  allowed_egress = []
  on_expiry      = "restart"
}
resource "sandbox_exec" "once" {
  sandbox_id = sandbox.db.id
  command    = "echo once >> rows"
}
`

func TestAnUpgradeKeepsWhatTheReleasedProviderMade(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w, backend := onLocal(t, cli)
		w.Env = append(w.Env, "TF_VAR_secret=canary-0123")
		w.Write("src/a", "a")
		w.UseProvider(testenv.Released(t))
		w.Configure(releasedConfig)
		w.Apply()
		before, on := w.Resources(), drivertest.Driver{T: t, Client: backend.Client}
		id := func(address string) string { return fmt.Sprint(w.Resources()[address].AttributeValues["id"]) }
		db, copied, fork := id("sandbox.db"), id("sandbox.copy"), id("sandbox.fork")
		expire := func(id string) {
			require.NoError(t, backend.Client.Update(t.Context(), id, driver.Change{TTL: time.Hour, ExpiresAt: time.Now()}))
		}

		w.UseProvider(testenv.Executable(t))
		w.RequireEmptyPlan()

		// New sandboxes get what is new, beside the old ones and from their disks.
		config := releasedConfig + `
resource "sandbox" "new" {
  fork_of        = sandbox.db
  allowed_egress = ["*", "192.168.77.0/24"]
  ttl            = "none"
}
resource "sandbox" "peer" {
  checkpoint      = sandbox_checkpoint.seed
  private_network = true
  setup           = ["perl -MIO::Socket::INET -e 'IO::Socket::INET->new(\"${sandbox.db.private_address}:80\") or die'"]
}
resource "sandbox_checkpoint" "later" { source = sandbox.fork }
` + probe("db", "cat /app/rows; echo $TOKEN $KEY") + probe("new", "cat /app/rows; chroot / true")
		w.Configure(config)
		require.Contains(t, w.Apply(), "5 added, 0 changed, 0 destroyed")
		require.Equal(t, "row\nonce\n*** ***\nrow\nonce\n", w.Output("db")+w.Output("new"))
		require.Len(t, testenv.Supervisors(backend.Store), 2)

		// What the old supervisor would get wrong is refused.
		w.Configure(config + "resource \"sandbox\" \"idle\" {\n private_network = true\n idle_timeout = \"1h\"\n on_expiry = \"stop\"\n}")
		require.Contains(t, w.Fail("apply", "-auto-approve"), "it cannot stop an idle sandbox. Replace those peers")
		w.Configure(config)

		// The old supervisor can still restart its own, and the new one takes those that stop.
		on.Sh(fork, "touch /dev/shm/first-boot")
		expire(fork)
		expire(copied)
		require.Eventually(t, func() bool {
			_, err := on.Try(fork, client.Command{Argv: process.Shell("test ! -e /dev/shm/first-boot")})
			return err == nil && on.Status(copied) == driver.StatusStopped
		}, patience, tick)
		w.Apply()
		on.Sh(copied, "chroot / test -e /app/rows")

		// After a crash of the host, it takes them all.
		for _, pid := range testenv.Supervisors(backend.Store) {
			require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		require.Eventually(t, func() bool { return len(testenv.Supervisors(backend.Store)) == 0 }, patience, tick)
		testenv.Reboot(t, backend.Store)
		w.Apply()
		require.Equal(t, "row\nonce\n", on.Sh(db, "chroot / cat /app/rows"))
		for _, address := range []string{"sandbox.db", "sandbox.fork", "sandbox_checkpoint.seed", "sandbox_exec.once"} {
			require.Equal(t, before[address].AttributeValues["id"], id(address), address)
		}

		// A sandbox that is made anew has the hash that it had, so its copies stay.
		require.NoError(t, backend.Client.Delete(t.Context(), db))
		w.Apply("-target", "sandbox.db")
		require.Equal(t, before["sandbox.db"].AttributeValues["spec_hash"], w.Resources()["sandbox.db"].AttributeValues["spec_hash"])
		w.Destroy()
		testenv.RequireNothingLeft(t, backend.Store)
	})
}

func TestHashesAreThoseOfTheReleasedProviderOnEveryPlatform(t *testing.T) {
	t.Parallel()
	for platform, body := range map[string]string{
		"docker": "kit {\n ref = \"sbx/claude\"\n args = { a = \"1\" }\n}\nkit { ref = \"sbx/shell\" }\nvariables_wo_version = 2",
		"porter": "image = \"debian\"\nenv_groups = [\"a\"]\nsetup = []\nvariables = {}\nvariables_wo_version = 0",
		"local":  "checkpoint = { name = \"a\" }\nsetup = [\"a\\r\\nb\"]",
	} {
		w := testenv.NewWorkspace(t, testenv.OpenTofu, "SANDBOX_PLATFORM="+platform)
		w.Configure("resource \"sandbox\" \"a\" {\n" + body +
			"\n}\nresource \"sandbox\" \"b\" { fork_of = { id = \"a\" } }\nresource \"sandbox\" \"c\" {}")
		hashes := func() []string { return regexp.MustCompile(`spec_hash += "\w+"`).FindAllString(w.Run("plan"), -1) }
		present := hashes()
		require.Len(t, present, 3)
		w.UseProvider(testenv.Released(t))
		require.Equal(t, hashes(), present, platform)
	}
}
