package provider_test

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"
)

func TestTemplates(t *testing.T) {
	onEachPlatform(t, func(a *acceptance) {
		config := func(name, word string) string {
			return fmt.Sprintf(`
resource "sandbox_template" "a" {
  name      = %q
  workdir   = "/built"
  variables = { WORD = %q }
  steps     = ["test $WORD != broken", "echo $WORD > word"]
}
resource "sandbox" "a" { template = sandbox_template.a }
`, name, word) + probe("a", `cat word; echo "[$WORD]"`)
		}
		a.run(
			resource.TestStep{Config: config("first", "broken"), ExpectError: says("Cannot build the template", "steps")},
			resource.TestStep{
				Config: config("first", "one"), Check: has("sandbox_exec.a.stdout", "one\n[]\n"),
				ConfigPlanChecks: plans(actions{"sandbox_template.a": create},
					plancheck.ExpectKnownValue("sandbox.a", tfjsonpath.New("spec_hash"), knownvalue.NotNull())),
			},
			resource.TestStep{Config: config("renamed", "one"), ConfigPlanChecks: plans(actions{"sandbox_template.a": update, "sandbox.a": noop})},
			resource.TestStep{
				Config: config("renamed", "two"), Check: has("sandbox_exec.a.stdout", "two\n[]\n"),
				ConfigPlanChecks: plans(actions{"sandbox_template.a": update, "sandbox.a": replace}),
			},
		)
	})
}
