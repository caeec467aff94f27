package e2e

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/docker"
	"terraform-provider-sandbox/internal/client/drivers/porter"
	"terraform-provider-sandbox/internal/platforms"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// asks holds, for each feature, a resource that asks for it and no other.
var asks = map[driver.Feature]badInput{
	driver.FeatureImage:          {kind: "sandbox", body: `!image = "debian:13"`},
	driver.FeatureTemplate:       {kind: "sandbox_template", body: `!steps = ["true"]`},
	driver.FeatureCheckpoint:     {kind: "sandbox_checkpoint", body: `!source = { id = "a" }`},
	driver.FeatureCheckpointName: {kind: "sandbox", body: `!checkpoint = { name = "a" }`},
	docker.FeatureKit:            {kind: "sandbox", body: `!kit {;ref = "sbx/claude";}`},
	docker.FeatureServiceSecrets: {kind: "sandbox", body: `!service_secrets_wo = { github = "1" }`},
	porter.FeatureEnvGroups:      {kind: "sandbox", body: `!env_groups = ["a"]`},
	driver.FeatureTunnel:         {kind: "ephemeral sandbox_tunnel", body: `!sandbox_id = "a";port = 80`},
	driver.FeatureFindByName:     {kind: "data sandbox", body: `!name = "a"`},
	driver.FeatureFindByLabels:   {kind: "data sandbox_list", body: `!labels = { a = "b" }`},
	driver.FeatureFork:           {kind: "sandbox", body: `!fork_of = { id = "a" }`},
	driver.FeatureNoTTL:          {kind: "sandbox", body: `!ttl = "none"`},
	driver.FeatureStop:           {kind: "sandbox", body: `!on_expiry = "stop"`},
	driver.FeatureRestart:        {kind: "sandbox", body: `!on_expiry = "restart"`},
	driver.FeatureIdleTimeout:    {kind: "sandbox", body: `!idle_timeout = "5m"`},
	driver.FeatureMicroVM:        {kind: "sandbox", body: `!isolation_class = "microvm"`},
	driver.FeatureCPU:            {kind: "sandbox", body: `!cpu = 2`},
	driver.FeatureMemory:         {kind: "sandbox", body: `!memory = "4Gi"`},
	driver.FeaturePrivateNetwork: {kind: "sandbox", body: `!private_network = true`},
	driver.FeatureAllowedEgress:  {kind: "sandbox", body: `!allowed_egress = []`},
	driver.FeaturePublicPort:     {kind: "sandbox", body: `!public_port {;number = 8080;}`},
	driver.FeatureSubdomain:      {kind: "sandbox", body: `!public_port {;number = 8080;subdomain = "a";}`},
	driver.FeatureVariables:      {kind: "sandbox", body: `!variables = { A = "1" }`},
	driver.FeatureReferences:     {kind: "sandbox", body: `!variable_references = { A = "shared.A" }`},
	driver.FeatureSecrets:        {kind: "sandbox", body: `!variables_wo = { A = "1" }`},
	driver.FeatureWorkdir:        {kind: "sandbox", body: `!workdir = "/app"`},
	driver.FeatureFiles:          {kind: "sandbox", body: `!file {;path = "/a";content = "";}`},
	driver.FeatureSetup:          {kind: "sandbox", body: `!setup = ["true"]`},
	driver.FeatureService:        {kind: "sandbox", body: `!service {;name = "a";argv = ["a"];}`},
	driver.FeatureExec:           {kind: "sandbox_exec", body: `!sandbox_id = "a";command = "true"`},
	driver.FeatureExecSecrets:    {kind: "sandbox_exec", body: `sandbox_id = "a";command = "true";!variables_wo = { A = "1" }`},
}

var needsFirst = map[driver.Feature]driver.Feature{
	driver.FeatureExecSecrets: driver.FeatureExec, driver.FeatureCheckpointName: driver.FeatureCheckpoint,
	driver.FeatureSubdomain: driver.FeaturePublicPort,
}

// limits holds values that a platform refuses, though it has the feature.
var limits = map[string][]badInput{
	"local": {
		{"sandbox", `!variable_references = { A = "shared.A" }`, "reference_values"},
	},
	"railway": {
		{"sandbox", `!ttl = "121m"`, `ttl = "none"`},
		{"sandbox", `!variables = { BRANCH = "fix-$${{shared.KEY}}" }`, "would be read as a reference"},
		{"sandbox", `!variables_wo = { A = "$${{shared.KEY}}" }`, "would be read as a reference"},
		{"sandbox_template", `!variables = { A = "$${{shared.KEY}}" }`, "would be read as a reference"},
		{"sandbox_template", `!steps = ["echo $${{shared.KEY}}"]`, "read as a reference"},
		{"sandbox_template", `!image = "debian"`, "does not support image"},
		{"sandbox", `!private_network = false;public_port {;number = 80;}`, "needs private_network"},
	},
	"docker": {
		{"sandbox", `!cpu = 3`, "a size is one of"},
		{"sandbox", `!cpu = 2;memory = "8Gi"`, "a size is one of"},
		{"sandbox", `!ttl = "25h"`, `at most "24h"`},
		{"sandbox", `!ttl = "25h";!image = "debian"`, ""},
		{"sandbox", `!ttl = "5m";on_expiry = "restart"`, `at least "1h"`},
		{"sandbox", `!cpu = 2;checkpoint = { name = "a" }`, "restores a snapshot"},
		{"sandbox", `!kit {;ref = "sbx/claude";};fork_of = { id = "a" }`, "restores a snapshot"},
		{"sandbox", `!kit {;ref = "sbx/claude";};kit {;ref = "oci://docker.io/sbx/claude:latest";}`, "listed twice"},
		{"sandbox", `!public_port {;number = 80;host_port = 80;}`, "Leave host_port out"},
		{"sandbox_template", `!image = "debian"`, "does not support image"},
	},
	"porter": {
		{"sandbox", `public_port {;!number = 80;}`, "1024 or higher"},
		{"sandbox", `!public_port {;number = 8080;};public_port {;number = 8081;}`, "one public port"},
		{"sandbox", `!allowed_egress = ["*", "10.0.0.0/8"]`, "must stand alone"},
		{"sandbox", `!cpu = 257`, "at most 256 cores"},
	},
	"idyl": {
		{"sandbox", `!ttl = "90s"`, "whole minutes"},
		{"sandbox", `!service {;name = "a";argv = ["a"];};service {;name = "b";argv = ["a"];}`, "one service"},
		{"sandbox", `!service {;name = "a";argv = ["a"];ready_command = "true";}`, "leave ready_command out"},
	},
}

// The plans have no credentials, and no endpoint that could answer.
func TestWhatAPlatformCannotDoIsAPlanError(t *testing.T) {
	testenv.EachCLI(t, func(t *testing.T, cli string) {
		for _, capabilities := range platforms.Capabilities() {
			t.Run(capabilities.Platform, func(t *testing.T) {
				inputs := limits[capabilities.Platform]
				for feature, input := range asks {
					// One that needs another that is missing is never reached.
					first := cmp.Or(needsFirst[feature], feature)
					if capabilities.Supports(feature) || first != feature && !capabilities.Supports(first) {
						continue
					}
					input.says = "The " + capabilities.Platform + " platform does not support " + string(feature)
					inputs = append(inputs, input)
				}
				w := testenv.NewWorkspace(t, cli, "SANDBOX_PLATFORM="+capabilities.Platform, "HTTPS_PROXY=http://127.0.0.1:1")
				w.Configure(`resource "sandbox" "plain" {}`)
				require.Contains(t, w.Run("plan"), "1 to add")

				config, blamed := configOf(inputs)
				w.Write("bad.tf", config)
				printed, _ := w.Command("plan", "-json").Output()
				var diagnostics []tfjson.Diagnostic
				for line := range strings.Lines(string(printed)) {
					var event struct{ Diagnostic *tfjson.Diagnostic }
					if require.NoError(t, json.Unmarshal([]byte(line), &event)); event.Diagnostic != nil {
						diagnostics = append(diagnostics, *event.Diagnostic)
					}
				}
				requireBlamed(t, config, blamed, diagnostics)
			})
		}
	})
}

func TestThePlatformIsNeverGuessed(t *testing.T) {
	t.Parallel()
	for says, c := range map[string]struct{ env, config string }{
		"RAILWAY_TOKEN is set, and no platform is chosen": {"RAILWAY_TOKEN=x", ""},
		"has blocks for local and railway":                {"A=", "provider \"sandbox\" {\n local {}\n railway {}\n}\n"},
		`SANDBOX_PLATFORM is "rail"`:                      {"SANDBOX_PLATFORM=rail", ""},
	} {
		w := testenv.NewWorkspace(t, testenv.Terraform, c.env)
		w.Configure(c.config + `resource "sandbox" "a" {}`)
		assert.Contains(t, w.Fail("plan"), says)
	}
}
