package provider_test

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-sandbox/internal/client/driver"
)

// anywhere is a feature that no platform refuses.
const anywhere driver.Feature = ""

func TestFindingSandboxes(t *testing.T) {
	onEachPlatformWith(t, anywhere, func(a *acceptance) {
		const made = `
resource "sandbox" "web" {
  name   = "PR #42"
  labels = { team = "web" }
}
resource "sandbox" "twin" {
  count = 2
  name  = "twin"
}
`
		found := `
data "sandbox" "by_id" { id = sandbox.web.id }
data "sandbox_list" "running" { status = "running" }
data "sandbox_list" "stopped" { status = "stopped" }
`
		checks := []resource.TestCheckFunc{
			has("data.sandbox.by_id.status", "running", "data.sandbox_list.running.sandboxes.#", "3", "data.sandbox_list.stopped.sandboxes.#", "0"),
			resource.TestCheckResourceAttrPair("data.sandbox.by_id", "scope", "sandbox.web", "scope"),
		}
		steps := []resource.TestStep{{Config: made}, {Config: made + `data "sandbox" "a" { id = "00000000-0000-4000-8000-000000000000" }`,
			ExpectError: says("id = ", "No sandbox has the id")}}
		if a.can(driver.FeatureFindByName) {
			found += `data "sandbox" "by_name" { name = "PR #42" }` + "\n"
			checks = append(checks, resource.TestCheckResourceAttrPair("data.sandbox.by_name", "id", "sandbox.web", "id"))
			steps = append(steps, resource.TestStep{
				Config: made + `data "sandbox" "a" { name = "twin" }`, ExpectError: says(`2 have the name "twin"`),
			})
		}
		if a.can(driver.FeatureFindByLabels) {
			found += `data "sandbox_list" "web" { labels = { team = "web" } }`
			checks = append(checks, has("data.sandbox_list.web.sandboxes.#", "1", "data.sandbox_list.web.sandboxes.0.labels.team", "web"))
		}
		a.run(append(steps, resource.TestStep{Config: made + found, Check: resource.ComposeAggregateTestCheckFunc(checks...)})...)
	})
}

func TestFindingCheckpoints(t *testing.T) {
	onEachPlatform(t, func(a *acceptance) {
		const made = `
resource "sandbox_template" "a" { steps = ["echo built > /word"] }
resource "sandbox" "builder" { template = sandbox_template.a }
resource "sandbox_checkpoint" "a" {
  name   = "seed"
  source = sandbox.builder
}
`
		key := `name = "seed"`
		if !a.can(driver.FeatureCheckpointName) {
			key = "id = sandbox_checkpoint.a.id"
		}
		a.run([]resource.TestStep{
			{Config: made},
			{Config: made + `data "sandbox_checkpoint" "a" { id = "missing" }`, ExpectError: says("No checkpoint has the id")},
			{
				Config: made + `
data "sandbox_checkpoint" "a" { ` + key + ` }
data "sandbox_checkpoint_list" "all" {}
resource "sandbox" "copy" { checkpoint = data.sandbox_checkpoint.a }
` + probe("copy", "cat /word"),
				Check: resource.ComposeTestCheckFunc(
					has("sandbox_exec.copy.stdout", "built\n", "data.sandbox_checkpoint_list.all.checkpoints.#", "1"),
					resource.TestCheckResourceAttrPair("data.sandbox_checkpoint_list.all", "checkpoints.0.id", "sandbox_checkpoint.a", "id")),
			},
		}...)
	})
}
