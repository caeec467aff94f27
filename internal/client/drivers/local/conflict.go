package local

import (
	"context"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/supervisor"
	"terraform-provider-sandbox/internal/support/wire"
)

// CheckConflicts reads the store, and asks a running sandbox for its users.
func (p *Platform) CheckConflicts(ctx context.Context, id string, spec driver.Spec, sameBase bool) (problems driver.Problems) {
	current, err := p.record(id)
	if err != nil {
		return nil
	}
	if record := p.newRecord(id, spec); record.HasClaims() {
		others, _ := p.store.Sandboxes()
		problems = p.store.Conflicts(record, spec.Network.Private, others)
		err := checkListen(record, others)
		problems.If(err != nil && len(problems) == 0, "public_port", "%w", err)
	}
	if !sameBase || current.SupervisorVersion() != supervisor.Version {
		return problems
	}
	check := func(attribute, user string) {
		if user != "" {
			_, err := agent.At(p.store.AgentSocket(id)).CheckUser(ctx, user)
			problems.If(wire.Refused(err), attribute, "%w", err)
		}
	}
	check("user", spec.User)
	for index, file := range spec.Files {
		check(driver.BlockPath("file", index, "owner"), file.Owner)
	}
	for index, service := range spec.Services {
		check(driver.BlockPath("service", index, "user"), service.User)
	}
	return problems
}
