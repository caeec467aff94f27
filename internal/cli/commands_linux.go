package cli

import (
	"context"
	"errors"
	"strings"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/engine/supervisor"
)

var commands = []command{
	{name: local.ConnectCommand, usage: "ID", summary: "open a shell in a local sandbox, as its connect_command does", run: connect},
	{name: "clean", usage: "[DIRECTORY]", summary: "delete a local store's cached layers that nothing uses", run: clean},
	{name: supervisor.Role, run: supervisor.Main},
	{name: agent.PodRole, run: agent.PodMain},
	{name: agent.Role, run: func([]string) error { return agent.Main() }},
}

func clean(args []string) error {
	if len(args) > 1 {
		return errors.New("usage: clean [DIRECTORY]")
	}
	platform, err := local.New(local.Config{Directory: strings.Join(args, "")})
	if err == nil {
		_, err = platform.Scope(context.Background())
	}
	if err != nil {
		return err
	}
	return platform.Clean(context.Background())
}
