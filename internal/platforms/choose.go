package platforms

import (
	"cmp"
	"fmt"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/endpoint"
)

// Platform is one provider block, and the way from it to a driver.
type Platform struct {
	Name        string
	Description string
	Settings    []Setting
	Blocks      []Block
	// TokenVariables, if set in the environment, suggest that the user meant this platform.
	TokenVariables []string
	Capabilities   func(driver.BootKind) driver.Capabilities
	// Open needs neither credentials nor the network.
	Open func(Settings, Options) (driver.Platform, error)
}

// Setting is an argument of a platform's block.
type Setting struct {
	Name        string
	Description string
	Sensitive   bool
	Check       func(string) error
	Shape       Shape
}

// Shape is the type of a setting. Settings holds a list as "a,b", and a map as "key=value,key=value".
type Shape int

// The types of setting.
const (
	Text Shape = iota
	List
	Map
)

// Block is a block within a platform's.
type Block struct {
	Name        string
	Description string
	Settings    []Setting
}

// Settings holds the values of a platform's arguments by name, and those of an inner block as "block.name".
// One that is empty takes its default.
type Settings map[string]string

// Options is what a driver knows of the program that it is part of.
type Options struct {
	Version string
	// Executable is the provider's binary, if the running program is not, as in a test.
	Executable string
}

func (o Options) userAgent() string { return "terraform-provider-sandbox/" + o.Version }

// Names lists the platforms, the default first.
func Names() (names []string) {
	for _, platform := range All {
		names = append(names, platform.Name)
	}
	return names
}

// Capabilities returns what each platform can do for the default boot.
func Capabilities() (all []driver.Capabilities) {
	for _, platform := range All {
		all = append(all, platform.Capabilities(driver.BootDefault))
	}
	return all
}

// Choose returns the platform that is named, here or in the environment, or else the only one that has a block. It falls
// back on the default only if nothing hints at another: a pipeline must not run its sandboxes on the runner by accident.
func Choose(configured string, withBlocks []string) (Platform, error) {
	const wayOut = "set the provider's platform argument, or SANDBOX_PLATFORM"
	name := cmp.Or(configured, strings.ToLower(endpoint.Getenv("SANDBOX_PLATFORM")))
	if name == "" && len(withBlocks) > 1 {
		return Platform{}, fmt.Errorf("the provider has blocks for %s, and none is chosen: %s", strings.Join(withBlocks, " and "), wayOut)
	}
	name = cmp.Or(name, cmp.Or(withBlocks...))
	for _, candidate := range All {
		if candidate.Name == name {
			return candidate, nil
		}
		for _, variable := range candidate.TokenVariables {
			if name == "" && endpoint.Getenv(variable) != "" {
				return Platform{}, fmt.Errorf("%s is set, and no platform is chosen: %s, to %q or to %q", variable, wayOut, candidate.Name, All[0].Name)
			}
		}
	}
	if name != "" {
		return Platform{}, fmt.Errorf("SANDBOX_PLATFORM is %q: use one of %s", name, strings.Join(Names(), ", "))
	}
	return All[0], nil
}
