package local

import (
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
	case "clean":
		return clean
	}
	return nil
}
