// Command terraform-provider-sandbox is a Terraform and OpenTofu provider for ephemeral sandboxes.
package main

import (
	"os"

	"terraform-provider-sandbox/internal/cli"
	"terraform-provider-sandbox/internal/provider"
)

// version is set by the linker.
var version = "dev"

func main() {
	os.Exit(cli.Run(os.Args[1:], version, func(debug bool) error { return provider.Serve(version, debug) }))
}
