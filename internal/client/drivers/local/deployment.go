package local

import (
	"context"

	"terraform-provider-sandbox/internal/client/driver"
)

// BeginDeployment adds the private network to what the agent's deployment holds back.
func (p *Platform) BeginDeployment(ctx context.Context, id string, services []driver.Service) (driver.Deployment, error) {
	begun, err := p.Locator.BeginDeployment(ctx, id, services)
	return &deployment{Deployment: begun, platform: p, id: id, releasePeers: func() {}}, err
}

type deployment struct {
	driver.Deployment
	platform     *Platform
	id           string
	releasePeers func()
}

func (d *deployment) HoldRequests(ctx context.Context) error {
	release, err := d.platform.supervisor.HoldPeers(ctx, d.id)
	if err != nil {
		return err
	}
	d.releasePeers = release
	return d.Deployment.HoldRequests(ctx)
}

func (d *deployment) Commit(ctx context.Context, services []driver.Service, revision string) error {
	d.releasePeers()
	return d.Deployment.Commit(ctx, services, revision)
}

func (d *deployment) Close() {
	d.releasePeers()
	d.Deployment.Close()
}
