package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

type frameworkServer interface {
	tfprotov6.ProviderServer
	tfprotov6.ActionServer
	tfprotov6.ListResourceServer
}

type server struct{ frameworkServer }

// NewServer gives the provider as Terraform calls it.
func NewServer(options Options) tfprotov6.ProviderServer {
	return server{providerserver.NewProtocol6(&sandboxProvider{options})().(frameworkServer)} //nolint:forcetypeassert // The framework's server has them all.
}

// ValidateActionConfig drops the framework's refusal of write-only arguments. The framework
// assumes that the client lacks them, but every Terraform that has actions has them too.
func (s server) ValidateActionConfig(ctx context.Context, request *tfprotov6.ValidateActionConfigRequest) (*tfprotov6.ValidateActionConfigResponse, error) {
	response, err := s.frameworkServer.ValidateActionConfig(ctx, request)
	if response != nil {
		response.Diagnostics = slices.DeleteFunc(response.Diagnostics, func(diagnostic *tfprotov6.Diagnostic) bool {
			return diagnostic.Summary == "WriteOnly Attribute Not Allowed"
		})
	}
	return response, err
}
