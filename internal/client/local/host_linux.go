package local

import (
	"context"
	"strings"

	"terraform-provider-sandbox/internal/client/local/agent"
	"terraform-provider-sandbox/internal/client/local/container"
	"terraform-provider-sandbox/internal/client/local/supervisor"
)

func canLimit(controller string) bool { return container.CanLimit(controller) }

// Role gives the program that the provider's binary stands for when its first argument is name, or nil.
func Role(name string) func(args []string) error {
	switch name {
	case supervisor.RoleSupervisor:
		return supervisor.Main
	case supervisor.RoleAgent:
		return func([]string) error { return agent.Main() }
	case roleConnect:
		return connect
	case "clean":
		return clean
	}
	return nil
}

// clean is the command "terraform-provider-sandbox clean [DIRECTORY]".
func clean(args []string) error {
	platform, err := New(Config{Directory: strings.Join(args, "")})
	if err != nil {
		return err
	}
	return platform.Clean(context.Background())
}
