package kubernetes

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	goruntime "runtime"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"terraform-provider-sandbox/internal/agent"
)

// receiveScript prints the node's architecture and takes the agent, after its size. It prints what the agent
// finds of the network, and lets the pod go on once it has been answered.
const receiveScript = `cd ` + agentDir + ` && uname -m && read -r size && head -c "$size" >agent && chmod 755 agent &&
./agent ` + agent.PodRole + ` ` + agent.TaskPrepare + ` "$1" && read -r _ && : >ready`

// loading is what the loader has found.
type loading struct {
	agent.Preparation
	architecture string
}

// load sends the agent, sees that the pod's policy is enforced, and then opens what the sandbox may reach.
func (b *creation) load(ctx context.Context, policy *networkingv1.NetworkPolicy) (loaded loading, err error) {
	awaited := "closed"
	if b.Platform.config.NetworkPolicy == policyOptional {
		awaited = ""
	}
	err = b.awaitExec(ctx, loaderContainer, func() error {
		loader := b.exec(ctx, b.id, loaderContainer, "sh", "-c", receiveScript, "sh", awaited)
		defer loader.Close()
		defer context.AfterFunc(ctx, func() { _ = loader.Close() })()
		replies := bufio.NewReader(loader)
		machine, err := replies.ReadString('\n')
		if err != nil {
			return &notStartedError{loader.failure()}
		}
		loaded.architecture = cmp.Or(map[string]string{"x86_64\n": "amd64", "aarch64\n": "arm64"}[machine], strings.TrimSpace(machine))
		if err := b.sendAgent(loader, loaded.architecture); err != nil {
			return err
		}
		if json.NewDecoder(replies).Decode(&loaded.Preparation) != nil {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("the agent did not start in the pod: %w", loader.failure()))
		}
		if loaded.Reached != "" {
			return fmt.Errorf("the cluster does not enforce NetworkPolicy: a pod that is allowed nothing reached %s. Install a network "+
				`plugin that enforces it, or accept sandboxes that reach everything with the provider's network_policy = "optional"`, loaded.Reached)
		}
		if _, err := io.WriteString(loader, "\n"); err != nil {
			return loader.failure()
		}
		// The loader's end ends this exec too, so its exit says nothing.
		defer func() { _, _ = io.Copy(io.Discard, replies) }()
		return b.open(ctx, policy, loaded.Nameservers, true)
	})
	return loaded, err
}

func (p *Platform) sendAgent(to *execConn, architecture string) error {
	program, err := p.openAgent(architecture)
	if err != nil {
		return err
	}
	defer program.Close()
	info, err := program.Stat()
	if err != nil {
		return err
	}
	if _, err := io.Copy(to, io.MultiReader(strings.NewReader(fmt.Sprintln(info.Size())), program)); err != nil {
		return fmt.Errorf("sending the agent: %w", to.failure())
	}
	return nil
}

// openAgent takes the small agent that a release has beside the provider. Without that, a provider for the node's own system is one too.
func (p *Platform) openAgent(architecture string) (*os.File, error) {
	own, err := os.Executable()
	if err != nil {
		return nil, err
	}
	own = cmp.Or(p.config.Executable, own)
	program, err := os.Open(agent.Beside(own, architecture))
	switch {
	case err == nil:
		return program, nil
	case goruntime.GOOS == "linux" && goruntime.GOARCH == architecture:
		return os.Open(own)
	}
	return nil, fmt.Errorf("the node is linux/%s, and there is no agent for that (%w): install the provider from a release zip or with "+
		"make install, or choose other nodes with node_selector", architecture, err)
}
