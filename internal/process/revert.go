package process

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-sandbox/internal/client/driver"
)

// Revert undoes a deployment. It stops each service that has started since the sessions before were listed,
// has rollback bring back the files and variables, and starts those of the old services that do not run.
func (r Runner) Revert(ctx context.Context, old []driver.Service, before []driver.Session, rollback func(context.Context) error) error {
	sessions, err := r.Processes.Sessions(ctx, r.SandboxID)
	for _, run := range slices.Backward(sessions) {
		if run.Service != "" && run == LatestRun(sessions, run.Service) && run.Name != LatestRun(before, run.Service).Name {
			err = errors.Join(err, r.StopService(ctx, run.Service, sessions))
		}
	}
	if err = errors.Join(err, rollback(ctx)); err == nil {
		sessions, err = r.Processes.Sessions(ctx, r.SandboxID)
	}
	if err != nil {
		return err
	}
	return r.StartServices(ctx, old, sessions)
}
