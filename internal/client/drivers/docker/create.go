package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/await"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/emulate"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/formats/quantity"
	"terraform-provider-sandbox/internal/support/wait"
)

// ownNamesVariable lists the variables that a sandbox was created with, which a restore may inherit.
const ownNamesVariable = "SANDBOX_VARIABLE_NAMES"

type named struct {
	DisplayName string `json:"display_name"`
}

type createRequest struct {
	named
	Kits           []Kit               `json:"kits,omitempty"`
	Environment    map[string]string   `json:"environment,omitempty"`
	Resources      size                `json:"resources,omitzero"`
	Labels         map[string]string   `json:"labels,omitempty"`
	OnTimeout      driver.ExpiryAction `json:"on_timeout"`
	TimeoutSeconds int                 `json:"timeout_seconds"`
	Bindings       struct {
		Credentials []credential `json:"credentials"`
	} `json:"bindings,omitzero"`
}

type credential struct {
	Service string `json:"service"`
	Secret  struct {
		Token struct {
			Value string `json:"value"`
		} `json:"token"`
	} `json:"secret"`
}

func seconds(duration time.Duration) int { return max(1, int(math.Ceil(duration.Seconds()))) }

func (p *Platform) createRequest(name named, spec driver.Spec) httpapi.Request {
	if spec.Boot.Kind == driver.BootCheckpoint {
		return withJSON(restoreSnapshot.at(spec.Boot.Checkpoint.ID), name)
	}
	request := createRequest{
		named: name, Kits: driver.ExtensionOf[Kits](spec), Environment: emulate.Environment(spec.Variables.Plain, spec),
		OnTimeout: spec.Lifetime.OnExpiry, TimeoutSeconds: seconds(spec.Lifetime.TTL),
	}
	request.Resources, _ = sizeOf(spec)
	if len(request.Environment) > 0 {
		request.Environment[ownNamesVariable] = strings.Join(slices.Sorted(maps.Keys(request.Environment)), " ")
	}
	if p.socket == "" { // The local daemon has no place for labels.
		request.Labels = spec.Labels
	}
	tokens := driver.ExtensionOf[ServiceSecrets](spec)
	for _, service := range slices.Sorted(maps.Keys(tokens)) {
		bound := credential{Service: service}
		bound.Secret.Token.Value = tokens[service]
		request.Bindings.Credentials = append(request.Bindings.Credentials, bound)
	}
	return withJSON(createSandbox.at(), request)
}

// Create waits for the boot, since ports, secrets and a restore's lifetime can only follow it.
func (p *Platform) Create(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	name := named{driver.UniqueName(driver.Slug(spec.Name))}
	created, err := call[sandbox](httpapi.Uninterruptible(ctx), p, p.createRequest(name, spec))
	if errors.Is(err, driver.ErrOutcomeUnknown) || err == nil && created.ID == "" {
		created, err = p.findLost(ctx, name.DisplayName, cmp.Or(err, driver.ErrOutcomeUnknown))
	}
	if err != nil {
		return driver.Sandbox{}, httpapi.RouteExists(err)
	}
	booted, err := await.Boot(ctx, p, driver.Sandbox{ID: created.ID, Status: driver.StatusCreating}, nil)
	if err == nil && spec.Boot.Kind == driver.BootCheckpoint {
		if booted, err = p.imposeLifetime(ctx, booted, spec.Lifetime); booted.ID == "" {
			return booted, err
		}
	}
	if err == nil && (spec.Boot.Kind == driver.BootCheckpoint || len(spec.Variables.Secret) > 0) {
		err = p.writeVariables(ctx, booted.ID, spec)
	}
	if err == nil {
		err = p.Reconfigure(ctx, booted.ID, driver.Spec{}, spec)
	}
	if err == nil && len(spec.Network.Ports) > 0 {
		booted, err = await.Boot(ctx, p, booted, spec.Network.Ports)
	}

	return booted, err
}

func (p *Platform) findLost(ctx context.Context, name string, cause error) (sandbox, error) {
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	listed, _ := p.list(ctx, listSandboxes.at())
	if index := slices.IndexFunc(listed.Sandboxes, func(found sandbox) bool { return found.DisplayName == name }); index >= 0 {
		return listed.Sandboxes[index], nil
	}
	return sandbox{}, fmt.Errorf("%w. If a sandbox named %s appears in the account, it is this one: remove it", cause, name)
}

// imposeLifetime deletes a restored sandbox that would not end as planned.
func (p *Platform) imposeLifetime(ctx context.Context, restored driver.Sandbox, planned driver.Lifetime) (driver.Sandbox, error) {
	deadline := time.Now().Add(planned.TTL)
	renewErr := p.renew(ctx, restored.ID, deadline)
	latest, err := p.Get(ctx, restored.ID)
	switch {
	case err != nil:
		return restored, err
	case latest.OnExpiry != "" && latest.OnExpiry != planned.OnExpiry:
		err = driver.AttributeErrorf("on_expiry",
			"a restore cannot choose what happens at the deadline, and Docker chose %q. Set on_expiry to that", latest.OnExpiry)
	case latest.ExpiresAt.IsZero():
		err = driver.WithAttribute("ttl", renewErr)
	case latest.ExpiresAt.Sub(deadline).Abs() > driver.DeadlineSlack:
		err = driver.AttributeErrorf("ttl",
			"the restored sandbox would live %s, and Docker would not change that, so it was deleted. Set ttl to between that and \"24h\"",
			quantity.FormatDuration(time.Until(latest.ExpiresAt).Round(time.Minute)))
		if renewErr != nil && !refusedWith(renewErr, http.StatusBadRequest) {
			err = driver.WithAttribute("ttl", renewErr)
		}
	}
	if err == nil {
		return latest, nil
	}
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	if deleteErr := p.Delete(ctx, restored.ID); deleteErr != nil {
		return restored, errors.Join(err, deleteErr)
	}
	return driver.Sandbox{}, err
}

// writeVariables puts on a tmpfs what the environment cannot hold: anyone can read that back, and a restore cannot set it.
func (p *Platform) writeVariables(ctx context.Context, id string, spec driver.Spec) error {
	script := "unset $" + ownNamesVariable + "\n" + emulate.Exports(emulate.Environment(spec.Variables.Literal(), spec))
	return spool{p}.Put(ctx, id, emulate.VariablesFile, strings.NewReader(script))
}
