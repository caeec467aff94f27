package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-sandbox/internal/client/driver"
)

// lostNodeTime is how long after its grace period a pod is taken to be on a node that will never report its end.
const lostNodeTime = 30 * time.Second

// object reads a Sandbox of this environment, even one that is ending.
func (p *Platform) object(ctx context.Context, id string) (*cluster, *sandboxObject, error) {
	c, err := p.connect()
	if err != nil {
		return nil, nil, err
	}
	sandbox, err := c.sandboxes.get(ctx, id)
	if err == nil && sandbox.Labels[environmentLabel] != p.config.Environment {
		err = driver.ErrNotFound
	}
	return c, sandbox, err
}

// read returns a nil pod if there is none.
func (p *Platform) read(ctx context.Context, id string) (*cluster, *sandboxObject, *corev1.Pod, error) {
	c, sandbox, err := p.object(ctx, id)
	if err != nil || sandbox.ended() {
		return nil, nil, nil, cmp.Or(err, driver.ErrNotFound)
	}
	pod, err := c.pods.get(ctx, id)
	return c, sandbox, pod, driver.IgnoreNotFound(err)
}

// Get reads the Sandbox and its pod.
func (p *Platform) Get(ctx context.Context, id string) (driver.Sandbox, error) {
	_, sandbox, pod, err := p.read(ctx, id)
	if err != nil {
		return driver.Sandbox{}, err
	}
	return p.describe(sandbox, pod), nil
}

// List returns the summaries, which have every detail.
func (p *Platform) List(ctx context.Context, _ driver.Filter) ([]driver.Sandbox, error) {
	return p.Summaries(ctx)
}

// Summaries costs two requests.
func (p *Platform) Summaries(ctx context.Context) (sandboxes []driver.Sandbox, _ error) {
	c, objects, err := p.objects(ctx)
	if err != nil {
		return nil, err
	}
	pods, _, err := c.pods.list(ctx, c.selector)
	for _, object := range objects {
		sandboxes = append(sandboxes, p.describe(object, pods[object.Name]))
	}
	return sandboxes, err
}

// objects lists the environment's Sandboxes that have not ended.
func (p *Platform) objects(ctx context.Context) (*cluster, []*sandboxObject, error) {
	c, err := p.connect()
	if err != nil {
		return nil, nil, err
	}
	all, _, err := c.sandboxes.list(ctx, c.selector)
	return c, slices.DeleteFunc(slices.Collect(maps.Values(all)), (*sandboxObject).ended), err
}

func (p *Platform) change(ctx context.Context, id string, change fields) error {
	c, err := p.connect()
	if err == nil {
		_, err = c.sandboxes.patch(ctx, id, change)
	}
	return err
}

// Update changes the name, the labels and the deadline.
func (p *Platform) Update(ctx context.Context, id string, change driver.Change) error {
	patch := annotate(fields{nameKey: encode(change.Name), labelsKey: encode(change.Labels)})
	if change.TTL != 0 {
		patch["spec"] = fields{"shutdownTime": shutdownTime(change.ExpiresAt)}
	}
	return p.change(ctx, id, patch)
}

// Confirm costs a request only for a sandbox that is to outlive its create's timeout.
func (p *Platform) Confirm(ctx context.Context, id string, _ driver.Lifetime) error {
	wanted, found := p.unconfirmed.LoadAndDelete(id)
	if !found {
		return nil
	}
	return p.change(ctx, id, fields{"spec": fields{"shutdownTime": wanted}})
}

// Delete returns once the pod has gone. It does not delete in the foreground, which would wait for the garbage collector's round.
func (p *Platform) Delete(ctx context.Context, id string) error {
	defer p.links.close(id)
	c, sandbox, err := p.object(ctx, id)
	if err != nil && (sandbox != nil || !errors.Is(err, driver.ErrNotFound)) || len(validation.IsDNS1123Label(id)) > 0 {
		return driver.IgnoreNotFound(err)
	}
	if sandbox != nil {
		if err := c.sandboxes.delete(ctx, id, *metav1.NewPreconditionDeleteOptions(string(sandbox.UID))); err != nil {
			return err
		}
	}
	// Even a Sandbox that has expired may have left a pod that still holds its names and volumes.
	if err := c.deletePod(ctx, id); err != nil || sandbox == nil || sandbox.record().Checkpoint == "" || p.config.Registry == "" {
		return err
	}
	return p.dropHeld(ctx)
}

func (c *cluster) deletePod(ctx context.Context, name string) error {
	asked, forced := false, false
	return c.awaitPod(ctx, name, func(pod *corev1.Pod) (bool, error) {
		switch {
		case pod == nil:
			return true, nil
		case pod.DeletionTimestamp == nil && !asked:
			asked = true
			return false, c.pods.delete(ctx, name, metav1.DeleteOptions{})
		case pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > lostNodeTime && !forced:
			forced = true
			return false, c.pods.delete(ctx, name, *metav1.NewDeleteOptions(0))
		}
		return false, nil
	})
}
