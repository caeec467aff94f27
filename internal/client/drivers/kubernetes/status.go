package kubernetes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/client/driver"
)

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if index := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); index >= 0 {
		return pod.Status.Conditions[index]
	}
	return corev1.PodCondition{}
}

// failureOf returns why a pod has ended or is ending, or "".
func failureOf(pod *corev1.Pod) string {
	if pod.Status.Reason != "" && pod.Status.Phase == corev1.PodFailed {
		return fmt.Sprintf("its pod has ended (%s): %s", pod.Status.Reason, pod.Status.Message)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended := status.State.Terminated
		if ended != nil && ended.ExitCode == 0 && status.Name == mainContainer { // The pod's own reason comes later.
			return "its node has stopped its pod: it was deleted, or evicted, as for writing more than its disk"
		}
		if ended != nil && ended.ExitCode != 0 {
			return strings.TrimSpace(fmt.Sprintf("its pod's container %q ended with code %d (%s) %s",
				status.Name, ended.ExitCode, ended.Reason, ended.Message))
		}
	}
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return cmp.Or(conditionOf(pod, corev1.DisruptionTarget).Message, "its pod has ended, or is being deleted")
	}
	return ""
}

// statusOf takes no pod but the one that the sandbox booted as for it. The controller makes an empty one in place of one that is lost.
func statusOf(sandbox *sandboxObject, pod *corev1.Pod) (_ driver.Status, failure string) {
	switch booted := sandbox.boot().Pod; {
	case booted == "":
		return driver.StatusCreating, "its create has not ended"
	case pod == nil || pod.UID != booted:
		return driver.StatusFailed, "its pod was evicted or deleted, and its files with it"
	case failureOf(pod) != "":
		return driver.StatusFailed, failureOf(pod)
	case conditionOf(pod, corev1.ContainersReady).Status == corev1.ConditionTrue &&
		conditionOf(pod, corev1.PodReady).Status != corev1.ConditionTrue:
		return driver.StatusDegraded, "the cluster has lost contact with its node, which may come back. Apply again later, or with -replace"
	}
	return driver.StatusRunning, ""
}

func (p *Platform) describe(object *sandboxObject, pod *corev1.Pod) driver.Sandbox {
	record, ports := object.record(), annotation[published](object.ObjectMeta, portsKey)
	sandbox := driver.Sandbox{
		ID: object.Name, Name: annotation[string](object.ObjectMeta, nameKey),
		Labels: annotation[map[string]string](object.ObjectMeta, labelsKey),
		Image:  record.Image, User: cmp.Or(record.User, driver.Root), Mounts: record.Mounts, Isolation: record.Isolation,
		CreatedAt: object.CreationTimestamp.Time, OnExpiry: driver.ExpiryDelete, Enforcement: driver.NotEnforced,
		Private: record.Private, NetworkName: record.Network, Hostname: record.Hostname, EgressRestricted: record.Restricted,
		URLs:    ports.urls(),
		Drifted: len(ports.Ports) > 0 && (ports.URL != p.config.IngressURL || ports.Class != p.config.IngressClass),
		Vouched: &driver.Vouched{
			ServicesRun: pod != nil && conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue,
			Revision:    annotation[string](object.ObjectMeta, revisionKey),
		},
	}
	sandbox.Status, sandbox.Failure = statusOf(object, pod)
	deadline := object.Spec.ShutdownTime
	if wanted, found := p.unconfirmed.Load(object.Name); found {
		deadline, _ = wanted.(*metav1.Time)
	}
	if deadline != nil {
		sandbox.ExpiresAt, sandbox.Enforcement = deadline.Time, driver.EnforcedByDeadline
	}
	if record.Private {
		sandbox.PrivateAddress = object.boot().Address
	}
	return sandbox
}
