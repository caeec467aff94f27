package agent

import (
	"cmp"
	"maps"
	"os"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
)

func (a *agent) configure(config Config) error {
	if a.pod != nil {
		if err := a.pod.complete(&config); err != nil {
			return err
		}
	}
	a.mu.Lock()
	a.config = config
	a.addSecrets(config.Secrets)
	a.defineServices(config.Services)
	a.mu.Unlock()
	_ = a.undo() // If this fails, the next deployment says why.
	as, err := findAccount(config.User)
	if err != nil {
		return driver.WithAttribute("user", err)
	}
	for _, name := range config.Unowned {
		_ = os.Chown(name, as.Uid, as.Gid) // It may be read-only.
	}
	if as.Uid == 0 {
		config.Workdir = cmp.Or(config.Workdir, as.Home)
	}
	return driver.WithAttribute("workdir", makeDirs(cmp.Or(config.Workdir, "/"), as.Uid, as.Gid))
}

func (a *agent) defaultUser() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.config.User
}

// setVariables replaces the map, since a deployment keeps the old one.
func (a *agent) setVariables(change variableChange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.addSecrets(change.Secrets)
	variables := map[string]string{}
	maps.Copy(variables, a.config.Variables)
	for _, name := range change.Unset {
		delete(variables, name)
	}
	maps.Copy(variables, change.Set)
	a.config.Variables = variables
}

// settings returns what the sandbox has, less any change that is not committed. The caller holds the lock.
func (a *agent) settings() Settings {
	settings := *cmp.Or(a.committed, &Settings{Variables: a.config.Variables, Services: a.orderedServices()})
	settings.Secrets = *a.secrets.Load()
	return settings
}

type environment map[string]string

// environment returns a command's, in which its own variables win. The caller holds the lock.
func (a *agent) environment(as account, own map[string]string) environment {
	merged := environment{"HOME": as.Home}
	for _, pair := range a.config.Env {
		name, value, _ := strings.Cut(pair, "=")
		merged[name] = value
	}
	maps.Copy(merged, a.config.Variables)
	maps.Copy(merged, own)
	return merged
}

func (e environment) pairs() (pairs []string) {
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}
