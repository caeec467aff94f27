package docker

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"terraform-provider-sandbox/internal/client/driver"
)

func hasPort(spec driver.Spec, number int) bool {
	return slices.ContainsFunc(spec.Network.Ports, func(port driver.Port) bool { return port.Number == number })
}

// Reconfigure publishes and closes ports.
func (p *Platform) Reconfigure(ctx context.Context, id string, from, to driver.Spec) (err error) {
	for _, port := range to.Network.Ports {
		if err == nil && !hasPort(from, port.Number) {
			err = p.publish(ctx, id, port.Number)
		}
	}
	for _, port := range from.Network.Ports {
		if err == nil && !hasPort(to, port.Number) {
			err = driver.WithAttribute("public_port", driver.IgnoreNotFound(p.finish(ctx, deletePort.at(id, strconv.Itoa(port.Number)))))
		}
	}
	return err
}

func (p *Platform) publish(ctx context.Context, id string, number int) error {
	err := p.finish(ctx, withJSON(createPort.at(id), struct {
		Number   int    `json:"number"`
		Protocol string `json:"protocol"`
	}{number, "tcp"}))
	if refusedWith(err, http.StatusConflict) && !errors.Is(err, driver.ErrNotRunning) {
		return nil // A kit, or an attempt whose reply was lost, has published it.
	}
	return driver.WithAttribute("public_port", inSandbox(id, err))
}
