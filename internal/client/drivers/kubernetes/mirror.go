package kubernetes

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"terraform-provider-sandbox/internal/support/wait"
)

// mirrorLife is how long a watch goes on after it was last read, for the next resource of the run.
const mirrorLife = 10 * time.Second

// mirror is a copy of the environment's objects of one kind. All that a run waits for shares its one watch.
type mirror[Object any] struct {
	of       kind[Object]
	selector string

	mu sync.Mutex
	// objects is nil until they have been listed.
	objects map[string]*Object
	err     error
	// idle is nil while nothing watches.
	idle *time.Timer
}

// peek returns an object as it was last seen, or nil. It reports false until that means something.
func (m *mirror[Object]) peek(ctx context.Context, name string) (_ *Object, listed bool, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.idle == nil || !m.idle.Stop() {
		ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
		m.objects, m.err, m.idle = nil, nil, time.AfterFunc(mirrorLife, stop)
		go m.follow(ctx)
	}
	m.idle.Reset(mirrorLife)
	return m.objects[name], m.objects != nil, m.err
}

// change does nothing for a watch that has been given up.
func (m *mirror[Object]) change(ctx context.Context, do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() == nil {
		do()
	}
}

func (m *mirror[Object]) follow(ctx context.Context) {
	for ; ctx.Err() == nil; _ = wait.Sleep(ctx, time.Second) {
		if err := m.listAndWatch(ctx); err != nil {
			m.change(ctx, func() { m.err = err })
		}
	}
}

func (m *mirror[Object]) listAndWatch(ctx context.Context) error {
	objects, version, err := m.of.list(ctx, m.selector)
	if err != nil {
		return err
	}
	events, err := call(ctx, m.of.route, "watch each", "", func() (watch.Interface, error) {
		return m.of.client.Watch(ctx, metav1.ListOptions{LabelSelector: m.selector, ResourceVersion: version})
	})
	if err != nil {
		return err
	}
	defer events.Stop()
	m.change(ctx, func() { m.objects, m.err = objects, nil })
	for event := range events.ResultChan() {
		changed, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			break
		}
		object, err := decode[Object](changed, nil)
		if err != nil {
			return err
		}
		m.change(ctx, func() {
			if m.objects[changed.GetName()] = object; event.Type == watch.Deleted {
				delete(m.objects, changed.GetName())
			}
		})
	}
	return nil
}

// mirrorInterval is how often a wait looks at the mirrors, which costs no request.
const mirrorInterval = 20 * time.Millisecond

// awaitPod returns once done accepts what is seen of a pod, which is nil while it is missing.
func (c *cluster) awaitPod(ctx context.Context, name string, done func(*corev1.Pod) (bool, error)) error {
	for {
		pod, listed, err := c.seenPods.peek(ctx, name)
		finished := false
		if listed && err == nil {
			finished, err = done(pod)
		}
		if finished || err != nil {
			return err
		}
		if err := wait.Sleep(ctx, mirrorInterval); err != nil {
			return err
		}
	}
}
