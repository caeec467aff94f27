// Command sandbox-agent is the agent alone. It is a fraction of the provider's size, and a provider on any system can send it.
package main

import (
	"fmt"
	"os"

	"terraform-provider-sandbox/internal/agent"
)

func main() {
	run := agent.Main
	if len(os.Args) < 2 || os.Args[1] != agent.Role {
		run = func() error { return agent.PodMain(os.Args[min(2, len(os.Args)):]) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
