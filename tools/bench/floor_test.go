//go:build bench && linux

package bench

import (
	"fmt"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"terraform-provider-sandbox/internal/testing/testenv"
)

func BenchmarkBesideTheFloor(b *testing.B) {
	image := testenv.NewRegistry(b, "").Push(b, "toolbox:1", v1.Config{})
	plugins := b.TempDir()
	testenv.Sh(b, fmt.Sprintf("go build -C %q -ldflags '-s -w' -o %q ./tools/bench/nothing", testenv.Root(),
		filepath.Join(plugins, "terraform.local/local/nothing/0.0.1/linux_"+runtime.GOARCH, "terraform-provider-nothing")))
	many := func(kind, argument string, count int) string {
		return fmt.Sprintf("resource %q \"a\" {\n count = %d\n %s = %q\n}\n", kind, count, argument, image)
	}
	eachCLI(b, func(b *testing.B, cli string) {
		ours, builtIn := testenv.NewWorkspace(b, cli, testenv.NewBackend(b, "local").Env...), testenv.NewWorkspace(b, cli)
		ours.Configure(many("sandbox", "image", 100))
		builtIn.Configure(many("terraform_data", "input", 100))
		apply := func(w *testenv.Workspace) func() time.Duration {
			return func() time.Duration {
				defer w.Destroy()
				settle()
				return timed(func() { w.Apply() })
			}
		}
		a, z := sideBySide(3, apply(ours), apply(builtIn))
		slower("`"+cli+" apply` of 100", "`terraform_data`", a, z, "at most 10x")

		nothing := testenv.NewWorkspace(b, cli)
		nothing.Write("main.tf", "terraform {\n required_providers {\n nothing = { source = "+
			"\"terraform.local/local/nothing\" }\n }\n}\n"+many("nothing", "image", 1000))
		nothing.Run("init", "-plugin-dir", plugins)
		nothing.Apply()
		ours.Configure(many("sandbox", "image", 1000))
		row("`"+cli+" apply` of 1,000 live sandboxes", show(timed(func() { ours.Apply() })))
		plan := func(w *testenv.Workspace) func() time.Duration {
			return func() time.Duration { return timed(func() { w.RequireEmptyPlan() }) }
		}
		a, z = sideBySide(3, plan(ours), plan(nothing))
		slower("`"+cli+" plan` of 1,000, no changes", "a provider that does nothing", a, z, "at most 1.5x")
	})
}
