package local

import (
	"cmp"
	"context"
	"errors"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/store"
)

func describeVolume(record store.Volume) driver.Volume {
	return driver.Volume{ID: record.ID, Name: record.Name, Labels: record.Labels, CreatedAt: record.CreatedAt}
}

// CreateVolume makes only a record: the directory comes with the first mount.
func (p *Platform) CreateVolume(ctx context.Context, volume driver.Volume) (driver.Volume, error) {
	record := store.Volume{
		ID: "vol-" + driver.RandomName(16), Environment: p.config.Environment, Name: volume.Name, Labels: volume.Labels, CreatedAt: time.Now(),
	}
	err := p.supervisor.SaveVolume(ctx, record)
	if _, missing := p.store.Volume(record.ID); missing != nil {
		return driver.Volume{}, cmp.Or(err, missing)
	}
	return describeVolume(record), errors.Join(err, p.recordHost())
}

func (p *Platform) volumeRecord(id string) (store.Volume, error) {
	record, err := p.store.Volume(id)
	if err == nil && record.Environment != p.config.Environment {
		return store.Volume{}, driver.ErrNotFound
	}
	return record, err
}

// Volume reads the store, and starts no supervisor.
func (p *Platform) Volume(_ context.Context, id string) (driver.Volume, error) {
	record, err := p.volumeRecord(id)
	return describeVolume(record), err
}

// ListVolumes returns the environment's volumes.
func (p *Platform) ListVolumes(context.Context) (volumes []driver.Volume, _ error) {
	records, err := p.store.Volumes()
	for _, record := range records {
		if record.Environment == p.config.Environment {
			volumes = append(volumes, describeVolume(record))
		}
	}
	return volumes, err
}

// UpdateVolume changes the name and the labels.
func (p *Platform) UpdateVolume(ctx context.Context, volume driver.Volume) error {
	record, err := p.volumeRecord(volume.ID)
	if err != nil {
		return err
	}
	record.Name, record.Labels = volume.Name, volume.Labels
	return p.supervisor.SaveVolume(ctx, record)
}

// DeleteVolume refuses a volume that a sandbox mounts, even a stopped one.
func (p *Platform) DeleteVolume(ctx context.Context, id string) error {
	if _, err := p.volumeRecord(id); err != nil {
		return driver.IgnoreNotFound(err)
	}
	return p.supervisor.DeleteVolume(ctx, id)
}
