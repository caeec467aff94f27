//go:build bench && linux

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/testenv"
)

const bareSandbox = `apply -f - <<EOF
---
{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, metadata: {name: %s}, spec: {podTemplate: {spec: {
 terminationGracePeriodSeconds: 1, containers: [{name: main, image: "` + testenv.ClusterImage + `", command: [sleep, "600"]}]}}}}
EOF`

func BenchmarkClusterCommands(b *testing.B) {
	ours := sandboxes{b, testenv.NewBackend(b, "kubernetes").Client}
	bare := func() string {
		name := "bare-" + driver.RandomName(8)
		testenv.Kubectl(b, fmt.Sprintf(bareSandbox, name))
		testenv.Kubectl(b, "wait --for condition=Ready sandbox/"+name)
		testenv.Kubectl(b, "exec "+name+" -- true")
		return name
	}
	a, z := sideBySide(9, func() time.Duration { return ours.firstCommand(driver.Spec{}) }, func() time.Duration {
		var name string
		took := timed(func() { name = bare() })
		testenv.Kubectl(b, "delete sandbox --cascade=foreground "+name)
		return took
	})
	slower("Create to first command", "A bare Sandbox and `kubectl`", a, z, "1.5x")

	live, pod := ours.create(driver.Spec{}), bare()
	defer testenv.Kubectl(b, "delete sandbox "+pod)
	a, z = sideBySide(31,
		func() time.Duration { return timed(func() { ours.run(live, "true") }) },
		func() time.Duration { return timed(func() { testenv.Kubectl(b, "exec "+pod+" -- true") }) })
	faster("Run `true` in a live sandbox", "`kubectl exec`", a, z, "4x")
}

func BenchmarkClusterApply(b *testing.B) {
	ours := testenv.NewWorkspace(b, testenv.Terraform, testenv.NewBackend(b, "kubernetes").Env...)
	ours.Configure(`resource "sandbox" "a" { count = 20 }`)
	theirs := testenv.NewWorkspace(b, testenv.Terraform, "KUBE_CONFIG_PATH="+testenv.ClusterFile(b, "admin.kubeconfig"))
	theirs.Write("main.tf", fmt.Sprintf(`
resource "kubernetes_pod_v1" "a" {
  count = 20
  metadata {
    name      = "bench-${count.index}"
    namespace = %q
  }
  spec {
    termination_grace_period_seconds = 1
    container {
      name    = "main"
      image   = %q
      command = ["sleep", "600"]
    }
  }
}`, testenv.ClusterNamespace, testenv.ClusterImage))
	theirs.Run("init", "-plugin-dir", filepath.Join(testenv.Root(), ".tools/kubernetes-provider/plugins"))
	applyBeside("terraform", "hashicorp/kubernetes", ours, theirs, 3, "2x", "2x")
}

func BenchmarkClusterRefresh(b *testing.B) {
	w := testenv.NewWorkspace(b, testenv.Terraform, append(testenv.NewBackend(b, "kubernetes").Env, "TF_LOG_PROVIDER=debug")...)
	w.Configure(`resource "sandbox" "a" { count = 100 }`)
	requests := func(printed string) int { return strings.Count(printed, "Platform request") }
	row("Requests of an apply of 100, besides execs", fmt.Sprint(requests(w.Apply())))
	row("Requests of a refresh of 100", fmt.Sprint(requests(w.Run("plan"))), "at most 5")
	row("Requests of a destroy of 100", fmt.Sprint(requests(w.Destroy())))
}
