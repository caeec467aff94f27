package local

import (
	"context"
	"errors"
	"fmt"
	"io"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/forward"
	"terraform-provider-sandbox/internal/client/local/agent"
	"terraform-provider-sandbox/internal/client/local/store"
)

func (p *Platform) agentOf(record store.Sandbox) agent.Client {
	return agent.Client(p.store.AgentSocket(record.ID))
}

func (p *Platform) agent(id string) (agent.Client, error) {
	record, err := p.record(id)
	if errors.Is(err, client.ErrNotFound) {
		err = fmt.Errorf("%w: %s has expired, been deleted, or never was in this environment", client.ErrNotRunning, id)
	}
	return p.agentOf(record), err
}

// Start runs a process through the sandbox's agent.
func (p *Platform) Start(ctx context.Context, id string, process client.Process) (client.Handle, error) {
	inside, err := p.agent(id)
	if err != nil {
		return nil, err
	}
	return inside.Start(ctx, agent.Process{
		Session: process.Session, Argv: process.Argv, Workdir: process.Workdir,
		Env: process.Variables.Literal(), Detached: process.Detached,
	}, process.Stdin)
}

// Attach replays up to the last 1 MiB of a session's output, and follows it.
func (p *Platform) Attach(ctx context.Context, id, session string) (client.Handle, error) {
	inside, err := p.agent(id)
	if err != nil {
		return nil, err
	}
	return inside.Attach(ctx, session)
}

// Sessions lists the processes that the agent remembers.
func (p *Platform) Sessions(ctx context.Context, id string) ([]client.Session, error) {
	inside, err := p.agent(id)
	if err != nil {
		return nil, err
	}
	status, err := inside.Status(ctx)
	var sessions []client.Session
	for _, session := range status.Sessions {
		sessions = append(sessions, client.Session{Name: session.Name, Running: session.Running, ExitCode: session.ExitCode})
	}
	return sessions, err
}

// Output writes up to the last 1 MiB of a session's output.
func (p *Platform) Output(ctx context.Context, id, session string, to io.Writer) error {
	inside, err := p.agent(id)
	if err != nil {
		return err
	}
	return inside.Output(ctx, session, to)
}

// Upload has the agent extract the tar, so that links resolve inside the sandbox.
func (p *Platform) Upload(ctx context.Context, id string, tar io.Reader) error {
	inside, err := p.agent(id)
	if err != nil {
		return err
	}
	return inside.Upload(ctx, tar)
}

// Download has the agent make the tar, so that links resolve inside the sandbox.
func (p *Platform) Download(ctx context.Context, id, path string, tar io.Writer) error {
	inside, err := p.agent(id)
	if err != nil {
		return err
	}
	return inside.Download(ctx, path, tar)
}

// CheckDial tells whether the sandbox runs.
func (p *Platform) CheckDial(ctx context.Context, id string) error {
	_, err := p.Sessions(ctx, id)
	return err
}

// Dial has the agent connect, so it needs no network.
func (p *Platform) Dial(ctx context.Context, id string, port int) (forward.Stream, error) {
	inside, err := p.agent(id)
	if err != nil {
		return nil, err
	}
	return inside.Dial(ctx, agent.Dial{Port: port, Active: true})
}

// Secrets asks the agent, which alone has them.
func (p *Platform) Secrets(ctx context.Context, id string) ([]string, error) {
	inside, err := p.agent(id)
	if err != nil {
		return nil, err
	}
	return inside.Secrets(ctx)
}
