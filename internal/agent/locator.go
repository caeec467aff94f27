package agent

import (
	"cmp"
	"context"
	"io"
	"slices"

	"terraform-provider-sandbox/internal/client/driver"
)

// Locator finds a sandbox's agent, or returns driver.ErrNotRunning. It provides a driver's commands, files and tunnels.
type Locator func(id string) (Client, error)

var (
	_ driver.Processes      = Locator(nil)
	_ driver.Transfers      = Locator(nil)
	_ driver.Dialer         = Locator(nil)
	_ driver.ServiceStopper = Locator(nil)
	_ driver.PortProber     = Locator(nil)
)

// Start implements driver.Processes.
func (find Locator) Start(ctx context.Context, id string, command driver.Process) (driver.Handle, error) {
	agent, err := find(id)
	if err != nil {
		return nil, err
	}
	return agent.Start(ctx, Process{
		Session: command.Session, Argv: command.Argv, Workdir: command.Workdir, User: command.User, Detached: command.Detached,
		Env: command.Variables.Literal(), Secrets: command.Variables.SecretValues(), Service: command.Service,
	}, command.Stdin)
}

// Attach implements driver.Processes.
func (find Locator) Attach(ctx context.Context, id, session string) (driver.Handle, error) {
	agent, err := find(id)
	if err != nil {
		return nil, err
	}
	return agent.Attach(ctx, session)
}

// Sessions implements driver.Processes.
func (find Locator) Sessions(ctx context.Context, id string) (sessions []driver.Session, err error) {
	agent, err := find(id)
	if err != nil {
		return nil, err
	}
	status, err := agent.Status(ctx)
	for _, session := range status.Sessions {
		session.Service = cmp.Or(session.Service, driver.ServiceOf(session.Name))
		sessions = append(sessions, driver.Session(session))
	}
	return sessions, err
}

// Output implements driver.Processes.
func (find Locator) Output(ctx context.Context, id, session string, to io.Writer) error {
	agent, err := find(id)
	if err != nil {
		return err
	}
	return agent.Output(ctx, session, to)
}

// Secrets returns none if the agent masks them itself.
func (find Locator) Secrets(ctx context.Context, id string) (secrets driver.Secrets, err error) {
	agent, err := find(id)
	if err != nil {
		return secrets, err
	}
	greeting, err := agent.Hello(ctx)
	if err == nil && !slices.Contains(greeting.Capabilities, CapabilityMasking) {
		secrets.Values, err = agent.Secrets(ctx)
	}
	return secrets, err
}

// Upload has the agent extract the tar, so that links resolve inside the sandbox.
func (find Locator) Upload(ctx context.Context, id string, tar io.Reader) error {
	agent, err := find(id)
	if err != nil {
		return err
	}
	return agent.Upload(ctx, tar)
}

// Download has the agent make the tar, so that links resolve inside the sandbox.
func (find Locator) Download(ctx context.Context, id, path string, tar io.Writer) error {
	agent, err := find(id)
	if err != nil {
		return err
	}
	return agent.Download(ctx, path, tar)
}

// CheckDial checks that the sandbox runs.
func (find Locator) CheckDial(ctx context.Context, id string) error {
	_, err := find.Sessions(ctx, id)
	return err
}

// Dial has the agent connect, so it needs no network.
func (find Locator) Dial(ctx context.Context, id string, port int) (driver.Stream, error) {
	agent, err := find(id)
	if err != nil {
		return nil, err
	}
	return agent.Dial(ctx, Dial{Port: port, Active: true})
}

// StopService implements driver.ServiceStopper.
func (find Locator) StopService(ctx context.Context, id, service string) error {
	agent, err := find(id)
	if err != nil {
		return err
	}
	return agent.exchange(ctx, request{StopService: service}, awaitDone)
}

// Accepts implements driver.PortProber.
func (find Locator) Accepts(ctx context.Context, id string, port int) (bool, error) {
	agent, err := find(id)
	if err != nil {
		return false, err
	}
	return ask[bool](ctx, agent, request{Probe: port})
}
