package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	// errorPatience is how long an error of the controller's must last: it also reports races that it then wins.
	errorPatience = 2 * time.Second
	// volumePatience is added to the scheduling timeout of a pod whose claims may still be being provisioned.
	volumePatience = time.Minute
)

// hopeless are the reasons for which a container waits until somebody mends something.
var hopeless = []string{
	"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError", "CreateContainerError",
}

// awaitBoot returns once the pod is on a node and done is true, or with the cluster's reason why it will not run.
func (b *creation) awaitBoot(ctx context.Context, done func() (bool, error)) error {
	var trouble error
	var since time.Time
	seen := false
	err := b.awaitPod(ctx, b.id, func(pod *corev1.Pod) (bool, error) {
		sandbox, _, err := b.seenSandboxes.peek(ctx, b.id)
		if seen = seen || sandbox != nil; err != nil {
			return false, err
		}
		if seen && (sandbox == nil || sandbox.ended()) || b.pod != nil && (pod == nil || pod.UID != b.pod.UID) {
			return false, errors.New("its pod was deleted while it was booting: if its ttl is shorter than a boot, raise it")
		}
		var patience time.Duration
		if patience, trouble = b.obstacle(sandbox, pod); trouble == nil {
			since = time.Time{}
		} else if since = cmp.Or(since, time.Now()); time.Since(since) >= patience {
			return false, trouble
		}
		if pod == nil || pod.Spec.NodeName == "" {
			return false, nil
		}
		b.pod = pod
		return done()
	})
	if ctx.Err() != nil && trouble != nil {
		return fmt.Errorf("%w: %w", err, trouble)
	}
	return err
}

// obstacle returns what keeps a sandbox from running, and how long that may last.
func (b *creation) obstacle(sandbox *sandboxObject, pod *corev1.Pod) (patience time.Duration, _ error) {
	if pod == nil {
		if sandbox == nil || sandbox.ready().Message == "" {
			return retryTime, errors.New("no controller has acted on the Sandbox: check that agent-sandbox's runs")
		}
		return errorPatience, fmt.Errorf("the cluster cannot make the sandbox's pod: %s", sandbox.ready().Message)
	}
	if scheduled := conditionOf(pod, corev1.PodScheduled); scheduled.Reason == corev1.PodReasonUnschedulable {
		if patience = b.schedulingTimeout; len(b.spec.Mounts) > 0 {
			patience += volumePatience
		}
		return patience, fmt.Errorf("no node can take the sandbox: %s Ask for less, or if the cluster scales up by itself, "+
			"raise the provider's scheduling_timeout", scheduled.Message)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && slices.Contains(hopeless, waiting.Reason) {
			err := fmt.Errorf("the node cannot start %s (%s): %s", status.Image, waiting.Reason, waiting.Message)
			if status.Name == loaderContainer {
				return 0, fmt.Errorf("%w. The provider's agent_image can name another image that has sh", err)
			}
			return 0, driver.WithAttribute(string(b.spec.Boot.Kind), err)
		}
	}
	if failure := failureOf(pod); failure != "" {
		return 0, errors.New(failure)
	}
	return 0, nil
}

// awaitExec tries an exec until its container runs. The pod's status says so up to a second late, so a run with few
// creates does not wait for it. With many, the tries that fail would cost the API server more than they save.
func (b *creation) awaitExec(ctx context.Context, container string, try func() error) error {
	var last error
	var denied denial
	began := time.Now()
	next, runningSince := began.Add(2*shortestExecPause), began
	err := b.awaitBoot(ctx, func() (bool, error) {
		running := slices.ContainsFunc(slices.Concat(b.pod.Status.InitContainerStatuses, b.pod.Status.ContainerStatuses),
			func(status corev1.ContainerStatus) bool {
				return status.Name == container && status.State.Running != nil
			})
		if !running {
			runningSince = time.Now()
		}
		if time.Now().Before(next) || !running && b.creating.Load() > fewCreates {
			return false, nil
		}
		last = try()
		next = time.Now().Add(min(shortestExecPause+time.Since(began)/8, longestExecPause))
		if _, early := errors.AsType[*notStartedError](last); !early || errors.Is(last, errDenied) && !denied.mayPass(last) {
			return true, last
		}
		if time.Since(runningSince) < retryTime {
			return false, nil
		}
		return true, fmt.Errorf("the pod runs, and the API server cannot exec in it: %w", last)
	})
	if ctx.Err() != nil && last != nil && !errors.Is(err, last) {
		return fmt.Errorf("%w; the last try to reach the pod: %s", err, last.Error())
	}
	return err
}

const (
	shortestExecPause = 80 * time.Millisecond
	fewCreates        = 2
	longestExecPause  = 2 * time.Second
)
