package porter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/support/wait"
)

type volume struct {
	ID, Name   string
	AttachedTo []string  `json:"attached_to"`
	CreatedAt  time.Time `json:"created_at"`
}

func (v volume) describe() driver.Volume {
	return driver.Volume{ID: v.ID, Name: v.Name, CreatedAt: v.CreatedAt}
}

func volumePath(id string) string { return "/v1/volume/" + url.PathEscape(id) }

func (p *Platform) volumeNamed(ctx context.Context, name string) (driver.Volume, error) {
	found, err := get[identified](ctx, p, "look the volume up", "/v1/volume/lookup?name="+url.QueryEscape(name))
	if err != nil {
		return driver.Volume{}, err
	}
	return p.Volume(ctx, found.ID)
}

// CreateVolume first sees that the name is free, so that after a lost reply a volume with that name is its own.
func (p *Platform) CreateVolume(ctx context.Context, wanted driver.Volume) (driver.Volume, error) {
	if _, err := p.volumeNamed(ctx, wanted.Name); !errors.Is(err, driver.ErrNotFound) {
		return driver.Volume{}, cmp.Or(err, driver.ErrNameTaken)
	}
	created, err := httpapi.Decode[volume](p.send(httpapi.Uninterruptible(ctx), httpapi.Request{
		Operation: "create the volume", Method: http.MethodPost, URL: "/v1/volume", Body: httpapi.Encode(map[string]string{"name": wanted.Name}),
	}))
	if errors.Is(err, driver.ErrOutcomeUnknown) {
		ctx, cancel := wait.WithGracePeriod(ctx)
		defer cancel()
		if found, lookupErr := p.volumeNamed(ctx, wanted.Name); lookupErr == nil {
			return found, nil
		}
	}
	return created.describe(), httpapi.RouteExists(err)
}

// Volume implements driver.Volumes.
func (p *Platform) Volume(ctx context.Context, id string) (driver.Volume, error) {
	found, err := get[volume](ctx, p, "read the volume", volumePath(id))
	return found.describe(), err
}

// ListVolumes implements driver.Volumes.
func (p *Platform) ListVolumes(ctx context.Context) (volumes []driver.Volume, _ error) {
	listed, err := get[struct{ Volumes []volume }](ctx, p, "list volumes", "/v1/volume")
	for _, found := range listed.Volumes {
		volumes = append(volumes, found.describe())
	}
	return volumes, httpapi.RouteExists(err)
}

// DeleteVolume asks who has a volume that Porter will not delete, since the words of that refusal are not published.
func (p *Platform) DeleteVolume(ctx context.Context, id string) error {
	_, err := p.send(ctx, httpapi.Request{Operation: "delete the volume", Method: http.MethodDelete, URL: volumePath(id)})
	if _, refused := errors.AsType[*refusal](err); refused {
		if found, _ := get[volume](ctx, p, "read the volume", volumePath(id)); len(found.AttachedTo) > 0 {
			return fmt.Errorf("sandbox %s mounts it: destroy that first", found.AttachedTo[0])
		}
	}
	return driver.IgnoreNotFound(err)
}
