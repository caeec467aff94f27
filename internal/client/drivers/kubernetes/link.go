package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/keylock"
	"terraform-provider-sandbox/internal/support/wait"
)

// links holds one connection to each agent that this run has called. All of a sandbox's calls share it.
type links struct {
	opening keylock.Set
	byID    sync.Map
}

func (l *links) find(id string) (agent.Link, bool) {
	found, _ := l.byID.Load(id)
	link, ok := found.(*trackedLink)
	if !ok || link.closed.Load() {
		return agent.Link{}, false
	}
	return agent.Link{Conn: link}, true
}

// trackedLink knows as soon as it has been closed.
type trackedLink struct {
	agent.Link
	closed atomic.Bool
}

func (t *trackedLink) Close() error {
	t.closed.Store(true)
	return t.Link.Close()
}

func (l *links) open(ctx context.Context, c *cluster, id, token string) error {
	relay := c.exec(ctx, id, mainContainer, agentPath, agent.PodRole, agent.TaskRelay)
	ctx, cancel := context.WithTimeoutCause(ctx, retryTime, errors.New("its node does not answer"))
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = relay.Close() })()
	link, err := agent.NewLink(relay, token)
	if err != nil {
		return &notStartedError{cmp.Or(context.Cause(ctx), relay.failure())}
	}
	tracked := &trackedLink{Link: link}
	l.byID.Store(id, tracked)
	go func() {
		_, _ = link.Wait(), tracked.Close()
		l.byID.CompareAndDelete(id, tracked)
	}()
	return nil
}

func (l *links) close(id string) {
	if link, found := l.find(id); found {
		_ = link.Close()
	}
}

func (p *Platform) agentOf(id string) agent.Client {
	return agent.Over(func(ctx context.Context) (agent.Link, error) {
		unlock, err := p.links.opening.Lock(ctx, id)
		if err != nil {
			return agent.Link{}, err
		}
		defer unlock()
		var denied denial
		for began := time.Now(); ; {
			if link, found := p.links.find(id); found {
				return link, nil
			}
			err := p.link(ctx, id)
			if _, early := errors.AsType[*notStartedError](err); !early && err != nil || errors.Is(err, errDenied) && !denied.mayPass(err) {
				return agent.Link{}, err
			}
			// The API server or the node's kubelet may be restarting.
			if err != nil && (time.Since(began) > retryTime || wait.Sleep(ctx, 500*time.Millisecond) != nil) {
				return agent.Link{}, fmt.Errorf("sandbox %s cannot be reached: %w", id, cmp.Or(context.Cause(ctx), err))
			}
		}
	})
}

// link connects only to the pod that the sandbox booted as.
func (p *Platform) link(ctx context.Context, id string) error {
	c, sandbox, pod, err := p.read(ctx, id)
	if errors.Is(err, driver.ErrNotFound) {
		return fmt.Errorf("%w: %s has expired, been deleted, or never was in this environment", driver.ErrNotRunning, id)
	}
	if err != nil {
		return err
	}
	if status, failure := statusOf(sandbox, pod); status != driver.StatusRunning {
		return fmt.Errorf("%w: %s is %s: %s", driver.ErrNotRunning, id, status, failure)
	}
	return p.links.open(ctx, c, id, sandbox.record().Token)
}

// BeginDeployment has the deployment's revision noted where a refresh sees it.
func (p *Platform) BeginDeployment(ctx context.Context, id string, services []driver.Service) (driver.Deployment, error) {
	c, err := p.connect()
	if err != nil {
		return nil, err
	}
	begun, err := p.Locator.BeginDeployment(ctx, id, services)
	return deployment{begun, c, id}, err
}

type deployment struct {
	driver.Deployment
	cluster *cluster
	id      string
}

func (d deployment) Commit(ctx context.Context, services []driver.Service, revision string) error {
	if _, err := d.cluster.sandboxes.patch(ctx, d.id, annotate(fields{revisionKey: encode(revision)})); err != nil {
		return err
	}
	return d.Deployment.Commit(ctx, services, revision)
}
