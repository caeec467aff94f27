package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/provider"
	"terraform-provider-sandbox/internal/testenv"
)

// asks holds, for each feature, a resource that asks for it and no other.
var asks = map[client.Feature]badInput{
	client.FeatureImage:          {kind: "sandbox", body: `!image = "debian:13"`},
	client.FeatureTemplate:       {kind: "sandbox_template", body: `!steps = ["true"]`},
	client.FeatureCheckpoint:     {kind: "sandbox_checkpoint", body: `!source = { id = "a" }`},
	client.FeatureCheckpointName: {kind: "sandbox", body: `!checkpoint = { name = "a" }`},
	client.FeatureKit:            {kind: "sandbox", body: `!kit {;ref = "sbx/claude";}`},
	client.FeatureServiceSecrets: {kind: "sandbox", body: `!service_secrets_wo = { github = "1" }`},
	client.FeatureEnvGroups:      {kind: "sandbox", body: `!env_groups = ["a"]`},
	client.FeatureTunnel:         {kind: "ephemeral sandbox_tunnel", body: `!sandbox_id = "a";port = 80`},
	client.FeatureFindByName:     {kind: "data sandbox", body: `!name = "a"`},
	client.FeatureFindByLabels:   {kind: "data sandbox_list", body: `!labels = { a = "b" }`},
	client.FeatureFork:           {kind: "sandbox", body: `!fork_of = { id = "a" }`},
	client.FeatureNoTTL:          {kind: "sandbox", body: `!ttl = "none"`},
	client.FeatureStop:           {kind: "sandbox", body: `!on_expiry = "stop"`},
	client.FeatureRestart:        {kind: "sandbox", body: `!on_expiry = "restart"`},
	client.FeatureIdleTimeout:    {kind: "sandbox", body: `!idle_timeout = "5m"`},
	client.FeatureMicroVM:        {kind: "sandbox", body: `!isolation_class = "microvm"`},
	client.FeatureCPU:            {kind: "sandbox", body: `!cpu = 2`},
	client.FeatureMemory:         {kind: "sandbox", body: `!memory = "4Gi"`},
	client.FeaturePrivateNetwork: {kind: "sandbox", body: `!private_network = true`},
	client.FeatureAllowedEgress:  {kind: "sandbox", body: `!allowed_egress = []`},
	client.FeaturePublicPort:     {kind: "sandbox", body: `!public_port {;number = 8080;}`},
	client.FeatureVariables:      {kind: "sandbox", body: `!variables = { A = "1" }`},
	client.FeatureReferences:     {kind: "sandbox", body: `!variable_references = { A = "shared.A" }`},
	client.FeatureSecrets:        {kind: "sandbox", body: `!variables_wo = { A = "1" }`},
	client.FeatureWorkdir:        {kind: "sandbox", body: `!workdir = "/app"`},
	client.FeatureFiles:          {kind: "sandbox", body: `!file {;path = "/a";content = "";}`},
	client.FeatureSetup:          {kind: "sandbox", body: `!setup = ["true"]`},
	client.FeatureService:        {kind: "sandbox", body: `!service {;name = "a";argv = ["a"];}`},
	client.FeatureExec:           {kind: "sandbox_exec", body: `!sandbox_id = "a";command = "true"`},
	client.FeatureExecSecrets:    {kind: "sandbox_exec", body: `sandbox_id = "a";command = "true";!variables_wo = { A = "1" }`},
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
		{"sandbox", `!public_port {;number = 80;host_port = 80;}`, "leave host_port out"},
		{"sandbox_template", `!image = "debian"`, "does not support image"},
	},
	"porter": {
		{"sandbox", `public_port {;!number = 80;}`, "1024 or higher"},
		{"sandbox", `!public_port {;number = 8080;};public_port {;number = 8081;}`, "one public port"},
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
		for _, capabilities := range provider.Capabilities() {
			t.Run(capabilities.Platform, func(t *testing.T) {
				inputs := limits[capabilities.Platform]
				for feature := range capabilities.Refuses {
					if feature == client.FeatureRename || feature == client.FeatureExecSecrets && capabilities.Require(client.FeatureExec) != nil {
						continue // The first needs state, so an acceptance test has it. The second is never reached.
					}
					input, known := asks[feature]
					require.True(t, known, feature)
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
