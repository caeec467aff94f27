package provider_test

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
)

// calling gives a configuration whose output "result" is an expression, as JSON.
func calling(expression string) string {
	return `
terraform {
  required_providers {
    sandbox = { source = "hashicorp/sandbox" }
  }
}
output "result" { value = jsonencode(` + expression + `) }`
}

func TestDotenv(t *testing.T) {
	config := func(text string) string { return calling(`provider::sandbox::dotenv(` + quote(text) + `, "Postgres")`) }
	on(t, "local").run(
		resource.TestStep{Config: config("A=1\noops"), ExpectError: says("line 2 is not NAME=VALUE")},
		resource.TestStep{
			Config: config("\uFEFFDOC=README.MD\r\nDB=Postgres.URL\r\n"),
			Check:  resource.TestCheckOutput("result", `{"variable_references":{"DB":"Postgres.URL"},"variables":{"DOC":"README.MD"}}`),
		},
	)
}

func TestIDYLManifests(t *testing.T) {
	const encode, decode = "provider::sandbox::idyl_encode", "provider::sandbox::idyl_decode"
	on(t, "local").run(
		resource.TestStep{
			Config:      calling(encode + `({ name = "a", image = "a", ttl = "1h", isolation = "microvm" })`),
			ExpectError: says("no place for isolation"),
		},
		resource.TestStep{Config: calling(encode + `({ name = "a", image = "a", ttl = "none" })`), ExpectError: says("ttl:", "not a duration")},
		resource.TestStep{Config: calling(decode + `("kind: Pod")`), ExpectError: says("line 1", `must be "Sandbox"`)},
		resource.TestStep{
			// Twice, since what one gives the other must take.
			Config: calling(decode + "(" + encode + "(" + decode + "(" + encode +
				`({ name = "a", image = "debian", ttl = "1H30M", argv = ["sleep", 5], cpu = 0.5, memory = "1Gi" }))))`),
			Check: resource.TestCheckOutput("result",
				`{"argv":["sleep","5"],"cpu":0.5,"image":"debian","isolation_class":null,"memory":"1Gi","name":"a","subnet":null,"ttl":"90m"}`),
		},
	)
}
