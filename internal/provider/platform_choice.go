package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/client"
)

// platform is one provider block, and the way from it to a driver.
type platform struct {
	name        string
	description string
	settings    []setting
	// tokenVariables, if set in the environment, suggest that the user meant this platform.
	tokenVariables []string
	capabilities   func(client.BootKind) client.Capabilities
	// open needs neither credentials nor the network.
	open func(settings, Options) (client.Platform, error)
}

type setting struct {
	name        string
	description string
	sensitive   bool
	check       func(string) error
}

type settings map[string]attr.Value

// get gives "" for a setting that is unset or unknown.
func (s settings) get(name string) string {
	value, _ := s[name].(types.String)
	return value.ValueString()
}

// A block, since Terraform silently drops a misspelt key of a nested attribute.
func (p platform) block() schema.SingleNestedBlock {
	block := schema.SingleNestedBlock{MarkdownDescription: p.description, Attributes: map[string]schema.Attribute{}}
	for _, setting := range p.settings {
		attribute := schema.StringAttribute{MarkdownDescription: setting.description, Optional: true, Sensitive: setting.sensitive}
		if setting.check != nil {
			attribute.Validators = []validator.String{stringCheck(setting.check)}
		}
		block.Attributes[setting.name] = attribute
	}
	return block
}

func platformNames() (names []string) {
	for _, platform := range platforms {
		names = append(names, platform.name)
	}
	return names
}

// choosePlatform falls back on the default only if nothing hints at another: a pipeline must
// not run its sandboxes on the runner by accident.
func choosePlatform(configured string, blocks map[string]types.Object) (platform, error) {
	const wayOut = "set the provider's platform argument, or SANDBOX_PLATFORM"
	name := cmp.Or(configured, strings.ToLower(client.Getenv("SANDBOX_PLATFORM")))
	if name == "" {
		present := slices.DeleteFunc(platformNames(), func(name string) bool { return blocks[name].IsNull() })
		if len(present) > 1 {
			return platform{}, fmt.Errorf("the provider has blocks for %s, and none is chosen: %s", strings.Join(present, " and "), wayOut)
		}
		name = strings.Join(present, "")
	}
	for _, candidate := range platforms {
		if candidate.name == name {
			return candidate, nil
		}
		for _, variable := range candidate.tokenVariables {
			if name == "" && client.Getenv(variable) != "" {
				return platform{}, fmt.Errorf("%s is set, and no platform is chosen: %s, to %q or to %q", variable, wayOut, candidate.name, platforms[0].name)
			}
		}
	}
	if name != "" {
		return platform{}, fmt.Errorf("SANDBOX_PLATFORM is %q: use one of %s", name, strings.Join(platformNames(), ", "))
	}
	return platforms[0], nil
}

// Capabilities gives what each platform can do, for the manual and for tests.
func Capabilities() (all []client.Capabilities) {
	for _, platform := range platforms {
		all = append(all, platform.capabilities(client.BootDefault))
	}
	return all
}

// Open gives a platform's driver as the environment configures it.
func Open(name string, options Options) (client.Platform, error) {
	platform, err := choosePlatform(name, nil)
	if err != nil {
		return nil, err
	}
	return platform.open(nil, options)
}
