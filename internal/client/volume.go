package client

import (
	"context"
	"errors"
	"slices"

	"terraform-provider-sandbox/internal/client/driver"
)

func (c *Client) volumes() (driver.Volumes, error) {
	return implementation[driver.Volumes](c, driver.FeatureVolume)
}

func explainTakenName(name string, err error) error {
	if errors.Is(err, driver.ErrNameTaken) {
		return driver.AttributeErrorf("name", "%w: a volume named %q exists. Choose another name, or import it by that name", err, name)
	}
	return err
}

// CreateVolume returns the ID of a volume that may exist, even with an error.
func (c *Client) CreateVolume(ctx context.Context, volume driver.Volume) (driver.Volume, error) {
	volumes, err := c.volumes()
	if err != nil {
		return driver.Volume{}, err
	}
	created, err := volumes.CreateVolume(ctx, volume)
	return created, explainTakenName(volume.Name, err)
}

// Volume returns ErrNotFound only on proof of absence.
func (c *Client) Volume(ctx context.Context, id string) (driver.Volume, error) {
	volumes, err := c.volumes()
	if err != nil {
		return driver.Volume{}, err
	}
	return volumes.Volume(ctx, id)
}

// FindVolumeByName returns the volume that has a name, or ErrNotFound.
func (c *Client) FindVolumeByName(ctx context.Context, name string) (driver.Volume, error) {
	volumes, err := c.volumes()
	if err != nil {
		return driver.Volume{}, err
	}
	found, err := volumes.ListVolumes(ctx)
	found = slices.DeleteFunc(found, func(volume driver.Volume) bool { return volume.Name != name })
	return onlyOne(found, err, name, func(volume driver.Volume) string { return volume.ID })
}

// UpdateVolume changes a volume's name and labels, where the platform can.
func (c *Client) UpdateVolume(ctx context.Context, volume driver.Volume) error {
	if updater, ok := c.platform.(driver.VolumeUpdater); ok {
		return explainTakenName(volume.Name, updater.UpdateVolume(ctx, volume))
	}
	return nil
}

// DeleteVolume refuses a volume that a sandbox mounts. A missing one is no error.
func (c *Client) DeleteVolume(ctx context.Context, id string) error {
	volumes, err := c.volumes()
	if err != nil {
		return err
	}
	return volumes.DeleteVolume(ctx, id)
}
