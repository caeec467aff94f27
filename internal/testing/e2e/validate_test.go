package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/testing/testenv"
)

// badInput is a resource's body, with ";" for line ends and "!" before the line that is to be blamed.
type badInput struct{ kind, body, says string }

var badInputs = []badInput{
	{"sandbox", `!ttl = "2 hours"`, "not a duration"},
	{"sandbox", `!idle_timeout = "0s"`, "too short"},
	{"sandbox", `!memory = "512"`, "not a size"},
	{"sandbox", `!cpu = 0`, "must be between"},
	{"sandbox", `!variables = { "my-name" = "1" }`, "not a variable name"},
	{"sandbox", `!variables = { A = "\u0000" }`, "NUL"},
	{"sandbox", `!variable_references = { A = "plain" }`, "not a reference"},
	{"sandbox", `variables = { A = "1" };!variables_wo = { A = "2" }`, "in both"},
	{"sandbox", `!image = "https://Example.com/App"`, "not an image reference"},
	{"sandbox", `!workdir = "app"`, "not a path"},
	{"sandbox", `!setup = [""]`, "empty"},
	{"sandbox", `!allowed_egress = ["https://example.com"]`, "not a destination"},
	{"sandbox", `image = "debian";!checkpoint = { name = "a" }`, "exclude each other"},
	{"sandbox", `!checkpoint = {}`, "neither id nor name"},
	{"sandbox", `!template = { id = "tpl-1" }`, "whole resource"},
	{"sandbox", `file {;!path = "/a/../b";content = "";}`, "not a path"},
	{"sandbox", `file {;path = "/a";content = "";!mode = "rw";}`, "not a file mode"},
	{"sandbox", `file {;path = "/a";content = "";!source = "a";}`, "exclude each other"},
	{"sandbox", `service {;name = "a";command = "a";!argv = ["a"];}`, "exclude each other"},
	{"sandbox", `service {;name = "a";command = "a";};service {;!name = "a";command = "a";}`, "its own"},
	{"sandbox", `kit {;!ref = "./kits/tool";}`, "publish the kit"},
	{"sandbox_checkpoint", `!name = "has space"`, "not a checkpoint name"},
	{"sandbox_exec", `sandbox_id = "a";command = "a";!argv = ["a"]`, "exclude each other"},
	{"sandbox_exec", `sandbox_id = "a";command = "a";detach = true;!timeout = "1m"`, "exclude each other"},
	{"sandbox_exec", `sandbox_id = "a";command = "a";download {;!path = "/";destination = "a";}`, "whole file system"},
}

// configOf gives the configuration, and what should be said of each line that is to be blamed.
func configOf(inputs []badInput) (string, map[int]string) {
	var lines []string
	blamed := map[int]string{}
	for index, input := range inputs {
		block, kind, named := strings.Cut(input.kind, " ")
		if !named {
			block, kind = "resource", block
		}
		for line := range strings.SplitSeq(fmt.Sprintf(`%s %q "r%d" {;%s;}`, block, kind, index, input.body), ";") {
			line, marked := strings.CutPrefix(line, "!")
			if marked {
				blamed[1+len(lines)] = input.says
			}
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n"), blamed
}

func TestBadInputFailsValidationOnItsAttribute(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		w := testenv.NewWorkspace(t, cli)
		config, blamed := configOf(badInputs)
		w.Configure("")
		w.Write("bad.tf", config)
		printed, _ := w.Command("validate", "-json").Output()
		var report tfjson.ValidateOutput
		require.NoError(t, json.Unmarshal(printed, &report))
		requireBlamed(t, config, blamed, report.Diagnostics)
	})
}

func requireBlamed(t *testing.T, config string, blamed map[int]string, diagnostics []tfjson.Diagnostic) {
	t.Helper()
	lines := strings.Split(config, "\n")
	said := map[int]string{}
	for _, diagnostic := range diagnostics {
		line := 0
		if diagnostic.Range != nil {
			line = diagnostic.Range.Start.Line
		} else { // Terraform gives no place for what a plan finds in an ephemeral resource.
			line = 2 + slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "ephemeral") })
		}
		// The CLIs show an error about all blocks of a type at their resource.
		if blamed[line] == "" && blamed[line+1] != "" && strings.HasSuffix(lines[line], "{") {
			line++
		}
		said[line] += diagnostic.Detail
	}
	for line, want := range blamed {
		assert.NotEmpty(t, said[line], "line %d: %s", line, lines[line-1])
		assert.Contains(t, said[line], want, "line %d: %s", line, lines[line-1])
	}
	assert.Len(t, said, len(blamed), "%v", said)
}
