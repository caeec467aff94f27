// Command terraform-provider-sandbox is a Terraform and OpenTofu provider for ephemeral sandboxes.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/signal"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"terraform-provider-sandbox/internal/client/local"
	"terraform-provider-sandbox/internal/provider"
)

const address = "terraform.local/local/sandbox"

// version is set by the linker.
var version = "dev"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) > 1 {
		if role := local.Role(os.Args[1]); role != nil {
			return role(os.Args[2:])
		}
	}
	foreground := flag.Bool("debug", false, "serve in the foreground, for a debugger")
	printVersion := flag.Bool("version", false, "print the version")
	flag.Parse()
	if *printVersion {
		fmt.Println("terraform-provider-sandbox", version)
		return nil
	}
	var options []tf6server.ServeOpt
	if *foreground {
		options = append(options, tf6server.WithManagedDebug())
	} else {
		// Ctrl-C is the CLI's to handle, and the plugin library sees to that only after its handshake.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	tune()
	return tf6server.Serve(address, func() tfprotov6.ProviderServer { return provider.NewServer(provider.Options{Version: version}) }, options...)
}

// ballast is never touched, so it takes no memory. It spaces out the collections of a small heap,
// without the cost that a higher GOGC has on a large one.
var ballast []byte //nolint:unused // Only its size matters.

// tune takes two thirds off the time of a large plan.
func tune() {
	// The framework writes hundreds of trace lines for each resource, which the CLI parses and then drops.
	if os.Getenv("TF_LOG")+os.Getenv("TF_LOG_PROVIDER")+os.Getenv("TF_LOG_SDK") == "" {
		_ = os.Setenv("TF_LOG_SDK", "off")
	}
	ballast = make([]byte, 24<<20)
}
