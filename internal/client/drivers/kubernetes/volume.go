package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	quantities "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
)

const defaultVolumeSize = 1 << 30

func describeVolume(claim *corev1.PersistentVolumeClaim) driver.Volume {
	name, _, _ := strings.Cut(claim.Name, ".")
	return driver.Volume{
		ID: claim.Name, Name: name, Labels: annotation[map[string]string](claim.ObjectMeta, labelsKey),
		Size: claim.Spec.Resources.Requests.Storage().Value(), CreatedAt: claim.CreationTimestamp.Time,
	}
}

func storageOf(volume driver.Volume) corev1.VolumeResourceRequirements {
	size := quantities.NewQuantity(cmp.Or(volume.Size, defaultVolumeSize), quantities.BinarySI)
	return corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *size}}
}

// CreateVolume does not wait for the claim to be bound, which most classes leave until its first pod.
func (p *Platform) CreateVolume(ctx context.Context, volume driver.Volume) (driver.Volume, error) {
	c, err := p.connect()
	if err != nil {
		return driver.Volume{}, err
	}
	// attemptKey tells this create's own claim, after a lost reply, from one that was there.
	const attemptKey = prefix + "attempt"
	wanted := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: volume.Name + "." + p.config.Environment, Labels: map[string]string{environmentLabel: p.config.Environment},
			Annotations: map[string]string{labelsKey: encode(volume.Labels), attemptKey: driver.RandomName(16)},
		},
		Spec: corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: storageOf(volume)},
	}
	if p.config.StorageClass != "" {
		wanted.Spec.StorageClassName = &p.config.StorageClass
	}
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	claim, err := c.claims.create(ctx, wanted)
	if apierrors.IsAlreadyExists(err) {
		if claim, err = c.claims.get(ctx, wanted.Name); err == nil && claim.Annotations[attemptKey] != wanted.Annotations[attemptKey] {
			err = driver.ErrNameTaken
		}
	}
	if err != nil {
		return driver.Volume{}, err
	}
	return describeVolume(claim), nil
}

// Volume implements driver.Volumes.
func (p *Platform) Volume(ctx context.Context, id string) (driver.Volume, error) {
	c, err := p.connect()
	if err != nil {
		return driver.Volume{}, err
	}
	claim, err := c.claims.get(ctx, id)
	if err != nil || claim.Labels[environmentLabel] != p.config.Environment {
		return driver.Volume{}, cmp.Or(err, driver.ErrNotFound)
	}
	return describeVolume(claim), nil
}

// ListVolumes implements driver.Volumes.
func (p *Platform) ListVolumes(ctx context.Context) (volumes []driver.Volume, _ error) {
	c, err := p.connect()
	if err != nil {
		return nil, err
	}
	claims, _, err := c.claims.list(ctx, c.selector)
	for _, claim := range claims {
		volumes = append(volumes, describeVolume(claim))
	}
	return volumes, err
}

// UpdateVolume leaves it to the cluster to refuse a size that its class cannot give.
func (p *Platform) UpdateVolume(ctx context.Context, volume driver.Volume) error {
	c, err := p.connect()
	if err != nil {
		return err
	}
	patch := annotate(fields{labelsKey: encode(volume.Labels)})
	if volume.Size != 0 {
		patch["spec"] = fields{"resources": storageOf(volume)}
	}
	_, err = c.claims.patch(ctx, volume.ID, patch)
	return err
}

// DeleteVolume looks for a sandbox that mounts it first: the cluster would accept the delete, and carry it out once that had gone.
func (p *Platform) DeleteVolume(ctx context.Context, id string) error {
	if _, err := p.Volume(ctx, id); err != nil {
		return driver.IgnoreNotFound(err)
	}
	c, sandboxes, err := p.objects(ctx)
	if err != nil {
		return err
	}
	for _, sandbox := range sandboxes {
		if slices.ContainsFunc(sandbox.record().Mounts, func(mount driver.Mount) bool { return mount.VolumeID == id }) {
			return fmt.Errorf("sandbox %s mounts it: destroy that first", sandbox.Name)
		}
	}
	if err := c.claims.delete(ctx, id, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return driver.IgnoreNotFound(wait.Poll(ctx, func() (bool, error) {
		_, err := p.Volume(ctx, id)
		return false, err
	}))
}
