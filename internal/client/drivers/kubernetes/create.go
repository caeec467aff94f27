package kubernetes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wait"
)

// Create returns once the sandbox takes commands. One that fails before that is deleted, since nothing has run in it.
func (p *Platform) Create(ctx context.Context, spec driver.Spec) (driver.Sandbox, error) {
	c, err := p.connect()
	if err != nil {
		return driver.Sandbox{}, err
	}
	p.creating.Add(1)
	defer p.creating.Add(-1)
	b := &creation{Platform: p, cluster: c, spec: spec, image: spec.Boot.Image}
	if err := b.findInputs(ctx); err != nil {
		return driver.Sandbox{}, err
	}
	err = b.run(ctx)
	if errors.Is(err, errOtherUser) {
		if err = p.Delete(ctx, b.id); err == nil {
			err = b.run(ctx)
		}
	}
	if err == nil {
		sandbox := p.describe(b.sandbox, b.pod)
		sandbox.Status, sandbox.Failure = driver.StatusRunning, "" // The pod's status lags behind its agent.
		return sandbox, nil
	}
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	if b.id == "" || p.Delete(ctx, b.id) == nil {
		return driver.Sandbox{}, err
	}
	return driver.Sandbox{ID: b.id}, err
}

// creation is a sandbox on its way to running.
type creation struct {
	*Platform
	*cluster
	spec  driver.Spec
	image string
	// id is set once the Sandbox may exist.
	id      string
	as      identity
	sandbox *sandboxObject
	pod     *corev1.Pod
}

func (b *creation) findInputs(ctx context.Context) error {
	for index, mount := range b.spec.Mounts {
		if _, err := b.Volume(ctx, mount.VolumeID); errors.Is(err, driver.ErrNotFound) {
			return driver.AttributeErrorf(driver.BlockPath("mount", index, "volume_id"),
				"this namespace and environment have no volume %q: give the id of a sandbox_volume that has the same provider settings", mount.VolumeID)
		} else if err != nil {
			return err
		}
	}
	if b.spec.Boot.Kind == driver.BootCheckpoint {
		tag, err := b.tagOf(ctx, driver.Checkpoint{ID: b.spec.Boot.Checkpoint.ID, Name: b.spec.Boot.Checkpoint.Name})
		b.image = tag.String()
		return err
	}
	return nil
}

func (b *creation) run(ctx context.Context) error {
	if err := b.createObject(ctx); err != nil {
		return err
	}
	if err := b.awaitBoot(ctx, func() (bool, error) { return true, nil }); err != nil {
		return err
	}
	policy, err := b.isolate(ctx)
	if err == nil {
		err = b.setPorts(ctx, b.sandbox, b.spec.Network.Ports)
	}
	if err != nil {
		return err
	}
	loaded, err := b.load(ctx, policy)
	if err != nil {
		return err
	}
	if err := b.configure(ctx, policy, loaded); err != nil {
		return err
	}
	booted := boot{Pod: b.pod.UID, Architecture: loaded.architecture, Address: loaded.Address, Policy: policy.Name}
	b.sandbox, err = b.sandboxes.patch(ctx, b.id, annotate(fields{bootKey: encode(booted)}))
	return err
}

func (b *creation) newObject(id string, deadline time.Time) *sandboxObject {
	spec := b.spec
	record := record{
		Token: rand.Text(), Image: spec.Boot.Image, Checkpoint: spec.Boot.Checkpoint.ID, Isolation: cmp.Or(spec.Isolation, driver.Container),
		User: spec.User, Mounts: spec.Mounts, OwnDirs: ownDirs(spec),
		Private: spec.Network.Private, Network: spec.Network.Name, Hostname: spec.Network.Hostname, Restricted: spec.Network.Restricted(),
	}
	object := &sandboxObject{ObjectMeta: metav1.ObjectMeta{
		Name: id, Labels: map[string]string{environmentLabel: b.Platform.config.Environment, sandboxLabel: id},
		Annotations: map[string]string{recordKey: encode(record), nameKey: encode(spec.Name), labelsKey: encode(spec.Labels)},
	}}
	wanted := shutdownTime(spec.Lifetime.Deadline(time.Now()))
	object.Spec.ShutdownPolicy, object.Spec.ShutdownTime = "Delete", wanted
	if wanted == nil || wanted.After(deadline) && !spec.Disposable {
		b.unconfirmed.Store(id, wanted)
		object.Spec.ShutdownTime = shutdownTime(deadline)
	}
	pod := &object.Spec.PodTemplate
	pod.Labels, pod.Spec = maps.Clone(object.Labels), b.podSpec(spec, record, b.image, b.as)
	if b.as.uid != 0 && len(spec.Mounts) > 0 {
		pod.Spec.SecurityContext.FSGroup, pod.Spec.SecurityContext.FSGroupChangePolicy = &b.as.uid, new(corev1.FSGroupChangeOnRootMismatch)
	}
	if spec.Network.Private {
		pod.Labels[networkLabel], pod.Spec.Subdomain = b.networkName(), b.networkName()
		pod.Spec.DNSConfig = &corev1.PodDNSConfig{Searches: []string{b.networkDomain()}}
	}
	return object
}

func (b *creation) createObject(ctx context.Context) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Until it is confirmed, a sandbox ends no later than its create would have timed out.
	deadline, set := ctx.Deadline()
	if !set {
		deadline = time.Now().Add(time.Hour)
	}
	b.as, b.pod = b.identityOf(), nil
	object := b.newObject("sbx-"+driver.RandomName(16), deadline.Add(2*wait.GracePeriod))
	// The watches start now, so as to be ready when the pod is.
	_, _, _ = b.seenPods.peek(ctx, "")
	_, _, _ = b.seenSandboxes.peek(ctx, "")
	ctx, cancel := wait.WithGracePeriod(ctx)
	defer cancel()
	if b.sandbox, err = b.sandboxes.create(ctx, object); apierrors.IsAlreadyExists(err) {
		b.sandbox, err = b.sandboxes.get(ctx, object.Name) // The reply to an earlier try was lost.
	}
	if status, refused := errors.AsType[*apierrors.StatusError](err); !refused || isTransient(status) {
		b.id = object.Name
	}
	return err
}

// errOtherUser means that the pod must be made again, now that the IDs of its user are known.
var errOtherUser = errors.New("the image gives the user other IDs than the pod has")

func (b *creation) accountKey() [2]string { return [2]string{b.image, b.spec.User} }

// identityOf guesses at a name that this run has not looked up: only a pod can read its image's users.
func (b *creation) identityOf() (as identity) {
	if !isUnprivileged(b.spec.User) {
		return as
	}
	account := agent.Account{UID: guessedUID, GID: guessedUID}
	user, group, hasGroup := strings.Cut(b.spec.User, ":")
	_, _ = fmt.Sscan(user, &account.UID)
	_, _ = fmt.Sscan(group, &account.GID)
	if known, found := b.accounts.Load(b.accountKey()); found {
		account, _ = known.(agent.Account)
	}
	if as.uid = int64(account.UID); hasGroup {
		as.gid = new(int64(account.GID))
	}
	return as
}

// configure reaches the agent as soon as it runs, and has it wait until the network is as the sandbox's policy says.
func (b *creation) configure(ctx context.Context, policy *networkingv1.NetworkPolicy, loaded loading) error {
	link := func() error { return b.links.open(ctx, b.cluster, b.id, b.sandbox.record().Token) }
	if err := b.awaitExec(ctx, mainContainer, link); err != nil {
		return err
	}
	inside, spec := b.agentOf(b.id), b.spec
	if isUnprivileged(spec.User) {
		account, err := inside.CheckUser(ctx, spec.User)
		if err != nil {
			return driver.WithAttribute("user", err)
		}
		if b.accounts.Store(b.accountKey(), account); !reflect.DeepEqual(b.identityOf(), b.as) {
			return errOtherUser
		}
	}
	err := inside.Configure(ctx, agent.Config{
		Settings: agent.Settings{Variables: spec.Variables.Literal(), Secrets: spec.Variables.SecretValues()},
		Workdir:  spec.Workdir, User: spec.User, Memory: spec.Memory,
	})
	if ports := annotation[published](b.sandbox.ObjectMeta, portsKey); err == nil && len(ports.Ports) > 0 {
		err = inside.Publish(ctx, ports.targets())
	}
	if err != nil {
		return err
	}
	return b.awaitNetwork(ctx, policy, loaded.Nameservers)
}
