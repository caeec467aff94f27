package provider_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/platforms"
	"terraform-provider-sandbox/internal/provider"
	"terraform-provider-sandbox/internal/testing/testenv"
)

const (
	patience = 30 * time.Second
	tick     = 50 * time.Millisecond
)

// cli is the CLI that this run of the package tests. "make test" runs it under both.
var cli = cmp.Or(os.Getenv("SANDBOX_TEST_CLI"), testenv.Terraform)

func TestMain(m *testing.M) {
	path, err := testenv.FindTool(cli)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	testenv.ForgetCredentials()
	os.Setenv("TF_ACC", "1") // These tests cost nothing and reach nothing, so they always run.
	os.Setenv("TF_ACC_TERRAFORM_PATH", path)
	os.Setenv("TF_CLI_CONFIG_FILE", os.DevNull)
	os.Setenv("CHECKPOINT_DISABLE", "1")
	if cli == testenv.OpenTofu {
		os.Setenv("TF_ACC_PROVIDER_HOST", "registry.opentofu.org")
		os.Setenv("TF_ACC_PROVIDER_NAMESPACE", "hashicorp")
	}
	m.Run()
}

// acceptance is one test on one platform.
type acceptance struct {
	*testing.T
	testenv.Backend
	// latest holds the attributes of each resource after the last step.
	latest map[string]map[string]string
}

func on(t *testing.T, platform string) *acceptance {
	t.Helper()
	t.Parallel()
	return &acceptance{T: t, Backend: testenv.NewBackend(t, platform)}
}

// onEachPlatform runs a test on each platform that runs commands.
func onEachPlatform(t *testing.T, test func(a *acceptance)) {
	t.Helper()
	onEachPlatformWith(t, driver.FeatureExec, test)
}

func onEachPlatformWith(t *testing.T, feature driver.Feature, test func(a *acceptance)) {
	t.Helper()
	t.Parallel()
	names := testenv.Platforms(feature)
	if feature == anywhere {
		names = testenv.Platforms()
	}
	for _, platform := range names {
		t.Run(platform, func(t *testing.T) { test(on(t, platform)) })
	}
}

func (a *acceptance) can(feature driver.Feature) bool {
	return a.Client.Supports(feature)
}

// run adds the provider block to each step that lacks one, and requires destroy to leave nothing.
func (a *acceptance) run(steps ...resource.TestStep) {
	a.Helper()
	for index := range steps {
		step := &steps[index]
		if step.Config != "" && !strings.Contains(step.Config, `provider "sandbox"`) {
			step.Config += "\nprovider \"sandbox\" {\n" + a.Settings + "}\n"
		}
		check := step.Check
		step.Check = func(state *terraform.State) error {
			a.latest = map[string]map[string]string{}
			for address, found := range state.RootModule().Resources {
				a.latest[address] = found.Primary.Attributes
			}
			if check == nil {
				return nil
			}
			return check(state)
		}
	}
	resource.Test(a.T, resource.TestCase{
		ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){
			"sandbox": func() (tfprotov6.ProviderServer, error) {
				return provider.NewServer(platforms.Options{Version: "test", Executable: testenv.Executable(a)}), nil
			},
		},
		Steps: steps,
	})
	require.Empty(a, a.Sandboxes(a))
}

func (a *acceptance) id(address string) string { return a.latest[address]["id"] }

// expire deletes a sandbox behind Terraform's back.
func (a *acceptance) expire(address string) func() {
	return func() { require.NoError(a, a.Client.Delete(a.Context(), a.id(address))) }
}

// has checks attributes, given as pairs of "address.attribute" and value.
func has(pairs ...string) resource.TestCheckFunc {
	var checks []resource.TestCheckFunc
	for index := 0; index < len(pairs); index += 2 {
		address := regexp.MustCompile(`^(data\.)?\w+\.\w+`).FindString(pairs[index])
		checks = append(checks, resource.TestCheckResourceAttr(address, pairs[index][len(address)+1:], pairs[index+1]))
	}
	return resource.ComposeAggregateTestCheckFunc(checks...)
}

type actions map[string]plancheck.ResourceActionType

const (
	noop    = plancheck.ResourceActionNoop
	create  = plancheck.ResourceActionCreate
	update  = plancheck.ResourceActionUpdate
	replace = plancheck.ResourceActionReplace
)

func plans(expected actions, more ...plancheck.PlanCheck) resource.ConfigPlanChecks {
	for address, action := range expected {
		more = append(more, plancheck.ExpectResourceAction(address, action))
	}
	return resource.ConfigPlanChecks{PreApply: more}
}

// says matches an error that holds each phrase in order, however the CLI wraps it.
func says(phrases ...string) *regexp.Regexp {
	for index, phrase := range phrases {
		phrases[index] = strings.ReplaceAll(regexp.QuoteMeta(phrase), " ", `\s+`)
	}
	return regexp.MustCompile("(?s)" + strings.Join(phrases, ".*"))
}

// quote writes text as an HCL string.
func quote(text string) string {
	encoded, _ := json.Marshal(text)
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(string(encoded))
}

// probe runs a command in a sandbox, as sandbox_exec.NAME.
func probe(name, command string) string {
	return fmt.Sprintf("resource \"sandbox_exec\" %q {\n sandbox_id = sandbox.%[1]s.id\n command = %s\n capture_output = true\n}\n",
		name, quote(command))
}

func TestStateIsBoundToWhereItLives(t *testing.T) {
	a := on(t, "local")
	const config = `resource "sandbox" "a" {}`
	elsewhere := "\nprovider \"sandbox\" {\n" + strings.Replace(a.Settings, "{", "{\n environment = \"other\"", 1) + "}"
	a.run(
		resource.TestStep{Config: config},
		resource.TestStep{Config: config + elsewhere, ExpectError: says("lives on local (", "#default", "#other", "state rm")},
		resource.TestStep{Config: config, ConfigPlanChecks: plans(actions{"sandbox.a": noop})},
	)
}

func TestUnknownSettingsKeepState(t *testing.T) {
	a := on(t, "local")
	config := func(version int) string {
		return fmt.Sprintf(`
resource "terraform_data" "environment" {
  input            = "late"
  triggers_replace = %d
}
provider "sandbox" {
  %s
}
resource "sandbox" "a" {}`, version, strings.Replace(a.Settings, "{", "{\n environment = terraform_data.environment.output", 1))
	}
	a.run(resource.TestStep{Config: config(1)}, resource.TestStep{Config: config(2), ConfigPlanChecks: plans(actions{"sandbox.a": noop})})
}
