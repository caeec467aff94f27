package image

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"terraform-provider-sandbox/internal/client/driver"
)

// Docker's defaults for a health check.
const (
	healthInterval = 30 * time.Second
	healthTimeout  = 30 * time.Second
	healthRetries  = 3
)

// Command returns what an image's configuration says about running it.
func Command(config v1.Config) driver.ImageCommand {
	command := driver.ImageCommand{
		Entrypoint: config.Entrypoint, Cmd: config.Cmd, User: config.User, Workdir: config.WorkingDir, StopSignal: config.StopSignal,
	}
	check := config.Healthcheck
	if check == nil || len(check.Test) < 2 { // ["NONE"] turns an inherited one off.
		return command
	}
	health := &driver.HealthCheck{Argv: check.Test[1:], Timeout: cmp.Or(check.Timeout, healthTimeout)}
	if check.Test[0] == "CMD-SHELL" {
		shell := config.Shell
		if len(shell) == 0 {
			shell = []string{"/bin/sh", "-c"}
		}
		health.Argv = slices.Concat(shell, health.Argv)
	}
	// By then Docker would have called the container unhealthy.
	try := cmp.Or(check.Interval, healthInterval) + health.Timeout
	health.Deadline = check.StartPeriod + try*time.Duration(cmp.Or(check.Retries, healthRetries))
	command.Health = health
	return command
}
