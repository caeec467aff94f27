package provider_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/testing/mock"
	idylmock "terraform-provider-sandbox/internal/testing/mock/idyl"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestDockerKitsAndLifetimes(t *testing.T) {
	t.Parallel()
	server, _, backend := testenv.Docker(t)
	a := &acceptance{T: t, Backend: backend}
	config := func(ttl, theme string) string {
		return fmt.Sprintf(`
resource "sandbox" "a" {
  ttl                = %q
  on_expiry          = "stop"
  cpu                = 4
  service_secrets_wo = { github = "ghp_canary" }
  kit {
    ref  = "acme/web-ui"
    args = { theme = %q }
  }
  kit { ref = "sbx/claude" }
  public_port { number = 8080 }
}`, ttl, theme)
	}
	a.run(
		resource.TestStep{
			Config: config("1h", "dark"),
			Check:  has("sandbox.a.secret_names.0", "service:github", "sandbox.a.urls.%", "1", "sandbox.a.isolation_class", "microvm"),
		},
		resource.TestStep{Config: config("2h", "dark"), ConfigPlanChecks: plans(actions{"sandbox.a": update})},
		resource.TestStep{Config: config("90m", "dark"), ConfigPlanChecks: plans(actions{"sandbox.a": replace})},
		resource.TestStep{Config: config("90m", "light"), ConfigPlanChecks: plans(actions{"sandbox.a": replace})},
		resource.TestStep{
			PreConfig: func() {
				server.Advance(91 * time.Minute)
				server.Inject(mock.Fault{Operation: "putFile", Kind: mock.Unavailable, Times: 7, RetryAfter: time.Millisecond})
			},
			Config: config("90m", "light"), ExpectError: says("Cannot update sandbox", "HTTP 503"),
		},
		resource.TestStep{
			Config:           config("90m", "light"), // It runs, without its variables.
			ConfigPlanChecks: plans(actions{"sandbox.a": update}), Check: has("sandbox.a.status", "running"),
		},
	)
	require.Equal(t, "ghp_canary", server.Specs()[0].Bindings.Credentials[0].Secret.Token.Value)
}

func TestPorterEnvGroupsAndLifetimes(t *testing.T) {
	a := on(t, "porter")
	config := func(ttl string) string {
		return fmt.Sprintf("resource \"sandbox\" \"a\" {\n name = \"fixed\"\n ttl = %q\n env_groups = [\"shared\"]\n}\n", ttl) +
			probe("a", "echo $FROM_GROUP")
	}
	a.run(
		resource.TestStep{Config: config("1h"), Check: has("sandbox_exec.a.stdout", "mock-group-value\n")},
		resource.TestStep{Config: config("2h"), ConfigPlanChecks: plans(actions{"sandbox.a": replace})},
		resource.TestStep{
			PreConfig: func() { a.Mock.Advance(3 * time.Hour) }, Config: config("2h"), ConfigPlanChecks: plans(actions{"sandbox.a": create}),
		},
	)
}

func TestIDYLCreatesExpiresAndDestroys(t *testing.T) {
	t.Parallel()
	standIn, _, backend := testenv.IDYL(t)
	a := &acceptance{T: t, Backend: backend}
	const config = `
resource "sandbox" "a" {
  name            = "review"
  image           = "debian:13"
  ttl             = "45m"
  isolation_class = "microvm"
  service {
    name = "main"
    argv = ["sleep", "infinity"]
  }
}`
	a.run(
		resource.TestStep{Config: config, Check: has("sandbox.a.status", "running", "sandbox.a.scope", idylmock.Namespace+"/"+idylmock.Subnet)},
		resource.TestStep{
			PreConfig: func() { require.NoError(t, standIn.Set(idylmock.ClockAhead, "46m")) }, Config: config,
			ConfigPlanChecks: plans(actions{"sandbox.a": create}),
			Check: func(*terraform.State) error {
				require.Len(t, a.Sandboxes(t), 1)
				return nil
			},
		},
	)
}
