// Package idyl is the experimental driver for IDYL, which has no public API for sandboxes. It
// writes the documented manifest, and runs only documented commands of the idyl CLI.
package idyl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/endpoint"
)

// Name is the platform's name.
const Name = "idyl"

const commandTimeout = 2 * time.Minute

// Config is the provider's idyl block. Each empty field takes its default.
type Config struct {
	Subnet     string
	Namespace  string
	Context    string
	Executable string
}

// Platform is the driver.
type Platform struct {
	config Config
	// unique is driver.UniqueName, which a test replaces to make names collide.
	unique func(string) string
}

var _ driver.Platform = (*Platform)(nil)

// New does not look for the CLI, which a plan does not need.
func New(config Config) *Platform {
	return &Platform{unique: driver.UniqueName, config: Config{
		Subnet:     cmp.Or(config.Subnet, endpoint.Getenv("SANDBOX_IDYL_SUBNET")),
		Namespace:  cmp.Or(config.Namespace, endpoint.Getenv("SANDBOX_IDYL_NAMESPACE")),
		Context:    cmp.Or(config.Context, endpoint.Getenv("SANDBOX_IDYL_CONTEXT")),
		Executable: cmp.Or(config.Executable, endpoint.Getenv("SANDBOX_IDYL_EXECUTABLE"), "idyl"),
	}}
}

// Scope must be stated: were it left to the CLI's context, a change there would make every sandbox look gone.
func (p *Platform) Scope(context.Context) (string, error) {
	if p.config.Subnet == "" || p.config.Namespace == "" {
		return "", errors.New("set subnet and namespace in the provider's idyl block, or SANDBOX_IDYL_SUBNET and SANDBOX_IDYL_NAMESPACE")
	}
	return strings.TrimPrefix(p.config.Context+"/"+p.config.Namespace+"/"+p.config.Subnet, "/"), nil
}

// run gives a command's standard output. Its input is empty, so a prompt fails and does not hang.
func (p *Platform) run(ctx context.Context, args ...string) ([]byte, error) {
	if _, err := p.Scope(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, errors.New("it did not finish within two minutes"))
	defer cancel()
	command := exec.CommandContext(ctx, p.config.Executable, args...)
	command.Args = append(command.Args, "--subnet="+p.config.Subnet, "--namespace="+p.config.Namespace)
	if p.config.Context != "" {
		command.Args = append(command.Args, "--context="+p.config.Context)
	}
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Second
	operation, started := "idyl "+strings.Join(args, " "), time.Now()
	err := command.Run()
	tflog.Debug(ctx, "Platform request", map[string]any{
		"operation": operation, "status": command.ProcessState.ExitCode(), "duration_ms": time.Since(started).Milliseconds(),
	})
	switch {
	case err == nil:
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%s: %w", operation, context.Cause(ctx))
	case command.Process == nil:
		return nil, fmt.Errorf("the idyl CLI cannot be run (%w): install it, or set executable in the provider's idyl block", err)
	}
	return nil, fmt.Errorf("%q failed (%w): %.1000s. If you are signed out, run \"idyl login\"", operation,
		err, strings.TrimSpace(stderr.String()+stdout.String()))
}
