package agent

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wire"
)

var (
	_ driver.Deployer       = Locator(nil)
	_ driver.RevisionReader = Locator(nil)
)

// SetVariables implements driver.Deployer.
func (find Locator) SetVariables(ctx context.Context, id string, set driver.Variables, unset []string) error {
	agent, err := find(id)
	if err != nil {
		return err
	}
	return agent.exchange(ctx, request{SetVariables: &variableChange{set.Literal(), unset, set.SecretValues()}}, awaitDone)
}

// Revision implements driver.RevisionReader.
func (find Locator) Revision(ctx context.Context, id string) (string, error) {
	agent, err := find(id)
	if err != nil {
		return "", err
	}
	return ask[string](ctx, agent, request{Revision: true})
}

// BeginDeployment waits for an earlier deployment to end.
func (find Locator) BeginDeployment(ctx context.Context, id string, services []driver.Service) (driver.Deployment, error) {
	agent, err := find(id)
	if err != nil {
		return nil, err
	}
	d := &remoteDeployment{agent: agent, services: services}
	return d, d.open(ctx)
}

// remoteDeployment is the caller's end of a deployment. After any error, the agent undoes it by itself.
type remoteDeployment struct {
	agent    Client
	services []driver.Service
	conn     *wire.Conn
	manifest []byte
}

func (d *remoteDeployment) open(ctx context.Context) (err error) {
	conn, err := d.agent.open(ctx, request{Deploy: &deployStart{d.services}})
	if err != nil {
		return err
	}
	d.conn = conn
	defer conn.Bind(ctx)(&err)
	if d.manifest, err = io.ReadAll(conn.Body()); err != nil {
		d.Close()
	}
	return lost(err)
}

func (d *remoteDeployment) step(ctx context.Context, step deployStep, bodies ...io.Reader) (err error) {
	defer d.conn.Bind(ctx)(&err)
	err = wire.Put(d.conn, step)
	for _, body := range bodies {
		if err == nil {
			err = d.conn.SendAll(body)
		}
	}
	if err == nil || errors.Is(err, wire.ErrBroken) {
		err = awaitDone(d.conn) // It says why the agent stopped reading.
	}
	if err != nil {
		d.Close()
	}
	return lost(err)
}

func joinPaths(paths []string) io.Reader {
	return strings.NewReader(strings.Join(append(paths, ""), "\x00"))
}

func (d *remoteDeployment) Manifest() []byte { return d.manifest }
func (d *remoteDeployment) Close()           { _ = d.conn.Close() }

func (d *remoteDeployment) Replace(ctx context.Context, paths driver.PathChanges, tar io.Reader) error {
	return d.step(ctx, deployStep{Action: actionReplace}, joinPaths(paths.Touched()), joinPaths(slices.Clip(paths.Removed)), tar)
}

func (d *remoteDeployment) HoldRequests(ctx context.Context) error {
	return d.step(ctx, deployStep{Action: actionHold})
}

func (d *remoteDeployment) Commit(ctx context.Context, services []driver.Service, _ string) error {
	return d.step(ctx, deployStep{Action: actionCommit, Services: services})
}

// Rollback opens another deployment if this one has broken off: that waits until the agent has undone it.
func (d *remoteDeployment) Rollback(ctx context.Context) error {
	if d.step(ctx, deployStep{Action: actionRollback}) == nil {
		return nil
	}
	return d.open(ctx)
}
