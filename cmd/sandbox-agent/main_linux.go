// Command sandbox-agent is the agent alone, for pods: it is a fraction of the provider's size, and a provider on any system can send it.
package main

import (
	"fmt"
	"os"

	"terraform-provider-sandbox/internal/agent"
)

func main() {
	if err := agent.PodMain(os.Args[min(2, len(os.Args)):]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
