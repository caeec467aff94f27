package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/output"
)

// findAgent is the platform's agent.Locator.
func (p *Platform) findAgent(id string) (agent.Client, error) {
	_, err := p.record(id)
	if errors.Is(err, driver.ErrNotFound) {
		err = fmt.Errorf("%w: %s has expired, been deleted, or never was in this environment", driver.ErrNotRunning, id)
	}
	return agent.At(p.store.AgentSocket(id)), err
}

// fingerprintsPath returns the file that describes the secrets of a sandbox's commands. The agent forgets them when
// the sandbox stops, and a file that one of them wrote can be printed after that.
func (p *Platform) fingerprintsPath(id string) string {
	return filepath.Join(p.store.SandboxDir(id), "fingerprints")
}

// Start notes the process's secrets, and runs it through the sandbox's agent.
func (p *Platform) Start(ctx context.Context, id string, process driver.Process) (driver.Handle, error) {
	if values := process.Variables.SecretValues(); len(values) > 0 {
		if err := p.noteSecrets(id, values); err != nil {
			return nil, err
		}
	}
	return p.Locator.Start(ctx, id, process)
}

func (p *Platform) noteSecrets(id string, values []string) error {
	if _, err := p.findAgent(id); err != nil {
		return err
	}
	file, err := os.OpenFile(p.fingerprintsPath(id), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(output.Fingerprints(id, values), "\n") + "\n")
	return errors.Join(err, file.Close())
}

// Secrets adds the fingerprints to what the agent says.
func (p *Platform) Secrets(ctx context.Context, id string) (driver.Secrets, error) {
	secrets, err := p.Locator.Secrets(ctx, id)
	if err == nil {
		noted, _ := os.ReadFile(p.fingerprintsPath(id))
		secrets.Fingerprints = strings.Split(string(noted), "\n")
	}
	return secrets, err
}
