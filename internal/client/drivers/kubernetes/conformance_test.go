//go:build cluster

package kubernetes_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/testing/testenv"
)

const ofSandbox = " -l terraform-provider-sandbox/sandbox="

// objects reads a sandbox's objects of a kind as the administrator.
func objects[Object any](t *testing.T, kind, id string) []Object {
	t.Helper()
	var list struct{ Items []Object }
	require.NoError(t, json.Unmarshal([]byte(testenv.Kubectl(t, "get -o json "+kind+ofSandbox+id)), &list))
	return list.Items
}

// inspect reads limits as a sandbox sees them, and the rest from its objects. The network tests prove their effect.
func inspect(on drivertest.Driver, id string) (facts drivertest.Facts) {
	pod := objects[corev1.Pod](on.T, "pods", id)[0].Spec
	facts.Image, facts.Private, facts.Isolation = pod.Containers[0].Image, pod.Subdomain != "", driver.Container
	facts.Disk = pod.Containers[0].Resources.Limits.StorageEphemeral().Value()
	if pod.RuntimeClassName != nil {
		facts.Isolation = driver.MicroVM
	}
	facts.Egress = []string{}
	for _, rule := range objects[networkingv1.NetworkPolicy](on.T, "networkpolicies", id)[0].Spec.Egress {
		for _, peer := range rule.To {
			if peer.IPBlock != nil && len(rule.Ports) == 0 {
				facts.Egress = append(facts.Egress, peer.IPBlock.CIDR)
			}
		}
	}
	if fmt.Sprint(facts.Egress) == "[0.0.0.0/0]" {
		facts.Egress = nil
	}
	for _, ingress := range objects[networkingv1.Ingress](on.T, "ingresses", id) {
		facts.Ports = append(facts.Ports, int(ingress.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Port.Number))
	}
	_, _ = fmt.Sscan(on.Sh(id, "cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes 2>/dev/null || true"), &facts.Memory)
	_, _ = fmt.Sscan(on.Sh(id, "cd /sys/fs/cgroup; cat cpu.max cpu/cpu.cfs_quota_us 2>/dev/null || true"), &facts.CPU)
	facts.CPU /= 100_000
	return facts
}

// Each case has an environment of its own, so that they can run together.
func TestConformance(t *testing.T) {
	t.Parallel()
	image := testenv.InClusterRegistry().Push(t, "app:1", v1.Config{Entrypoint: []string{"/bin/sh", "-c"}})
	for _, name := range drivertest.Cases() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			platform, backend := testenv.Kubernetes(t, nil)
			drivertest.Run(t, platform, drivertest.World{
				Image: image, OneUser: true, NewAddresses: true, Destination: testenv.ClusterInternet + "/32",
				ShortTTL: 20 * time.Second, LongWait: time.Second,
				Elapse:  func(_ *testing.T, duration time.Duration) { time.Sleep(duration) },
				Inspect: func(id string) drivertest.Facts { return inspect(drivertest.Driver{T: t, Client: backend.Client}, id) },
			}, name)
		})
	}
}
