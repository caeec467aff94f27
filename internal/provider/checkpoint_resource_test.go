package provider_test

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
)

func TestCheckpointsAndForksFollowContentsAndNotExpiry(t *testing.T) {
	onEachPlatform(t, func(a *acceptance) {
		config := func(word, name string) string {
			return fmt.Sprintf(`
resource "sandbox" "builder" {
  variables = { WORD = %q }
  setup     = ["echo $WORD > /word"]
}
resource "sandbox_checkpoint" "a" {
  name   = %q
  source = sandbox.builder
}
resource "sandbox" "copy" { checkpoint = sandbox_checkpoint.a }
resource "sandbox" "fork" { fork_of = sandbox.builder }
`, word, name) + probe("copy", `cat /word; echo "[$WORD]"`) + probe("fork", `cat /word; echo "[$WORD]"`)
		}
		copiesHold := func(word string) resource.TestCheckFunc {
			return has("sandbox_exec.copy.stdout", word+"\n[]\n", "sandbox_exec.fork.stdout", word+"\n[]\n")
		}
		first, renamed, ofCopy := "", "renamed", update
		steps := []resource.TestStep{{Config: config("one", "seed"), Check: copiesHold("one")}}
		if !a.can(driver.FeatureRename) {
			steps = append(steps, resource.TestStep{Config: config("one", renamed), ExpectError: says("name ", "does not support name changes")})
			renamed, ofCopy = "seed", noop
		}
		a.run(append(steps,
			resource.TestStep{
				PreConfig: func() { first = a.id("sandbox_checkpoint.a"); a.expire("sandbox.builder")() },
				Config:    config("one", renamed),
				ConfigPlanChecks: plans(actions{
					"sandbox.builder": create, "sandbox_checkpoint.a": update, "sandbox.copy": ofCopy, "sandbox.fork": update,
					"sandbox_exec.copy": noop, "sandbox_exec.fork": noop,
				}),
				Check: resource.TestCheckResourceAttrPtr("sandbox_checkpoint.a", "id", &first),
			},
			resource.TestStep{
				Config: config("two", "renamed"),
				ConfigPlanChecks: plans(actions{
					"sandbox.builder": replace, "sandbox_checkpoint.a": update, "sandbox.copy": replace, "sandbox.fork": replace,
				}),
				Check: resource.ComposeTestCheckFunc(copiesHold("two"), func(*terraform.State) error {
					require.Len(a, a.checkpoints(), 1)
					require.NotEqual(a, first, a.id("sandbox_checkpoint.a"))
					return nil
				}),
			},
		)...)
		require.Empty(a, a.checkpoints())
	})
}

func (a *acceptance) checkpoints() []driver.Checkpoint {
	checkpoints, err := a.Client.ListCheckpoints(a.Context())
	require.NoError(a, err)
	return checkpoints
}

func TestCheckpointThatSomeoneElseOverwrote(t *testing.T) {
	onEachPlatformWith(t, driver.FeatureCheckpointName, func(a *acceptance) {
		config := func(overwrite bool) string {
			return fmt.Sprintf(`
resource "sandbox" "a" {}
resource "sandbox_checkpoint" "a" {
  name      = "shared"
  source    = sandbox.a
  overwrite = %t
}`, overwrite)
		}
		var theirs driver.Checkpoint
		usurp := func() {
			var err error
			theirs, err = a.Client.Capture(a.Context(), a.id("sandbox.a"), client.Naming{Name: "shared", Overwrite: true}, nil)
			require.NoError(a, err)
		}
		a.run(
			resource.TestStep{Config: config(false)},
			resource.TestStep{PreConfig: usurp, Config: config(false), ExpectError: says(`named "shared" exists`, "overwrite = true")},
			resource.TestStep{Config: config(true), ConfigPlanChecks: plans(actions{"sandbox_checkpoint.a": create})},
			resource.TestStep{PreConfig: usurp, Config: `resource "sandbox" "a" {}`},
		)
		require.Equal(a, []driver.Checkpoint{theirs}, a.checkpoints())
	})
}

func TestCheckpointTriggersAndRemovedSource(t *testing.T) {
	a := on(t, "local")
	withSource := func(trigger int) string {
		return fmt.Sprintf(`
resource "sandbox" "builder" { setup = ["echo kept > /word"] }
resource "sandbox_checkpoint" "a" {
  source   = { id = sandbox.builder.id }
  triggers = { version = %d }
}
resource "sandbox" "copy" { checkpoint = sandbox_checkpoint.a }`, trigger)
	}
	deleteBehindItsBack := func() { require.NoError(t, a.Client.DeleteCheckpoint(t.Context(), a.checkpoints()[0].Ref())) }
	a.run(
		resource.TestStep{Config: `resource "sandbox_checkpoint" "a" {}`, ExpectError: says("Nothing to capture")},
		resource.TestStep{Config: withSource(1)},
		resource.TestStep{Config: withSource(2), ConfigPlanChecks: plans(actions{"sandbox_checkpoint.a": update, "sandbox.copy": replace})},
		resource.TestStep{
			Config: `
resource "sandbox_checkpoint" "a" {}
resource "sandbox" "copy" { checkpoint = sandbox_checkpoint.a }
resource "sandbox" "named" { checkpoint = { name = sandbox_checkpoint.a.name } }
` + probe("named", "cat /word"),
			ConfigPlanChecks: plans(actions{"sandbox.copy": noop}), Check: has("sandbox_exec.named.stdout", "kept\n"),
		},
		resource.TestStep{
			PreConfig:        deleteBehindItsBack,
			Config:           "resource \"sandbox_checkpoint\" \"a\" {}\nresource \"sandbox\" \"copy\" { checkpoint = sandbox_checkpoint.a }",
			ConfigPlanChecks: plans(actions{"sandbox.copy": noop}),
		},
		resource.TestStep{Config: withSource(2), ConfigPlanChecks: plans(actions{"sandbox.copy": replace})},
	)
}
