package provider

import (
	"context"
	"os"
	"os/signal"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"terraform-provider-sandbox/internal/platforms"
)

type frameworkServer interface {
	tfprotov6.ProviderServer
	tfprotov6.ActionServer
	tfprotov6.ListResourceServer
}

type server struct{ frameworkServer }

const address = "terraform.local/local/sandbox"

// Serve runs the provider for the CLI that started it or, with debug, for one that attaches later.
func Serve(version string, debug bool) error {
	var options []tf6server.ServeOpt
	if debug {
		options = append(options, tf6server.WithManagedDebug())
	} else {
		// Ctrl-C is the CLI's to handle, and the plugin library sees to that only after its handshake.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	tuneForLargePlans()
	return tf6server.Serve(address, func() tfprotov6.ProviderServer { return NewServer(platforms.Options{Version: version}) }, options...)
}

// ballast is never touched, so it takes no memory.
var ballast []byte //nolint:unused // Only its size matters.

// tuneForLargePlans removes two costs that are two thirds of the time of a plan of 1,000 sandboxes.
func tuneForLargePlans() {
	// The framework writes hundreds of trace lines for each resource, which the CLI parses and then drops.
	if os.Getenv("TF_LOG")+os.Getenv("TF_LOG_PROVIDER")+os.Getenv("TF_LOG_SDK") == "" {
		_ = os.Setenv("TF_LOG_SDK", "off")
	}
	// It also makes much garbage on a heap of a few megabytes, so the collector would run all the time.
	// The ballast spaces the collections out, without the memory that a higher GOGC costs on a large heap.
	ballast = make([]byte, 24<<20)
}

// NewServer gives the provider as Terraform calls it.
func NewServer(options platforms.Options) tfprotov6.ProviderServer {
	//nolint:forcetypeassert // The framework's server has them all.
	return server{providerserver.NewProtocol6(&sandboxProvider{options})().(frameworkServer)}
}

// ValidateActionConfig drops the framework's refusal of write-only arguments. The framework
// assumes that the client lacks them, but every Terraform that has actions has them too.
func (s server) ValidateActionConfig(
	ctx context.Context, request *tfprotov6.ValidateActionConfigRequest,
) (*tfprotov6.ValidateActionConfigResponse, error) {
	response, err := s.frameworkServer.ValidateActionConfig(ctx, request)
	if response != nil {
		response.Diagnostics = slices.DeleteFunc(response.Diagnostics, func(diagnostic *tfprotov6.Diagnostic) bool {
			return diagnostic.Summary == "WriteOnly Attribute Not Allowed"
		})
	}
	return response, err
}
