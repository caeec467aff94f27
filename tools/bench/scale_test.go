//go:build bench && linux

package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/testing/testenv"
)

// workload is a job at a size, measured at that size and at a tenth of it.
type workload struct {
	name string
	size int
	// prepare writes what the configuration needs, and returns the configuration.
	prepare func(b *testing.B, w *testenv.Workspace, size int) string
	command []string
}

var (
	apply  = []string{"apply", "-auto-approve"}
	plan   = []string{"plan"}
	invoke = []string{"apply", "-auto-approve", "-invoke", "action.sandbox_exec.a"}
)

const (
	sendsSource = "resource \"sandbox\" \"b\" {\n file {\n source = \"source\"\n path = \"/source\"\n }\n}"
	makesFiles  = "for d in $(seq 1 %d); do mkdir -p source/$d && head -c 200000 /dev/urandom | split -b 2000 - source/$d/; done"
	printsLines = "yes 'a line of a build log, of about the usual length for one of those things' | head -c %d000000"
)

func manyFiles(b *testing.B, w *testenv.Workspace, size int) string {
	testenv.Sh(b, "cd "+w.Dir+" && "+fmt.Sprintf(makesFiles, size/100))
	return sendsSource
}

func oneFile(b *testing.B, w *testenv.Workspace, size int) string {
	testenv.Sh(b, fmt.Sprintf("head -c %d000000 /dev/urandom > %s/source", size, w.Dir))
	return sendsSource
}

func download(command string, divisor int) func(*testing.B, *testenv.Workspace, int) string {
	return func(_ *testing.B, w *testenv.Workspace, size int) string {
		made := fmt.Sprintf("resource \"sandbox\" \"b\" { setup = [%q] }\n", fmt.Sprintf(command, size/divisor))
		w.Configure(made)
		w.Apply()
		return made + "resource \"sandbox_exec\" \"a\" {\n sandbox_id = sandbox.b.id\n command = \"true\"\n download {\n path = " +
			"\"/root/source\"\n destination = \"got\"\n }\n}"
	}
}

var workloads = []workload{
	{"Plan: hash %d files", 50_000, manyFiles, plan},
	{"Plan: hash one file of %d MB", 1000, oneFile, plan},
	{"Apply: upload %d files", 50_000, manyFiles, apply},
	{"Apply: upload one file of %d MB", 1000, oneFile, apply},
	{"Apply: download %d files", 50_000, download(makesFiles, 100), apply},
	{"Apply: download one file of %d MB", 1000, download("head -c %d000000 /dev/urandom > source", 1), apply},
	{"Apply: a command that prints %d MB", 1000, func(_ *testing.B, _ *testenv.Workspace, size int) string {
		return fmt.Sprintf("resource \"sandbox\" \"b\" {}\nresource \"sandbox_exec\" \"a\" {\n sandbox_id = sandbox.b.id\n capture_output "+
			"= true\n variables_wo = { A = \"secret\" }\n command = %q\n}", fmt.Sprintf(printsLines, size))
	}, apply},
	{"Invoke: an action that prints %d MB", 1000, func(_ *testing.B, w *testenv.Workspace, size int) string {
		config := fmt.Sprintf("resource \"sandbox\" \"b\" {}\naction \"sandbox_exec\" \"a\" {\n config {\n sandbox_id = sandbox.b.id\n "+
			"command = %q\n }\n}", fmt.Sprintf(printsLines, size))
		w.Configure(config)
		w.Apply()
		return config
	}, invoke},
	{"Apply: a template of %d steps", 50, func(_ *testing.B, _ *testenv.Workspace, size int) string {
		return fmt.Sprintf(`resource "sandbox_template" "a" { steps = [for n in range(%d) : "echo ${n} > /step-${n}"] }`, size)
	}, apply},
	{"Apply: a chain of %d checkpoints", 50, func(_ *testing.B, _ *testenv.Workspace, size int) string {
		var config strings.Builder
		for link, from := 0, "null"; link < size; link++ {
			fmt.Fprintf(&config, "resource \"sandbox\" \"s%d\" {\n checkpoint = %s\n setup = [\"echo > /%[1]d\"]\n}\nresource "+
				"\"sandbox_checkpoint\" \"c%[1]d\" { source = sandbox.s%[1]d }\n", link, from)
			from = fmt.Sprintf("sandbox_checkpoint.c%d", link)
		}
		return config.String()
	}, apply},
	{"Apply: %d live sandboxes", 500, func(_ *testing.B, _ *testenv.Workspace, size int) string {
		return fmt.Sprintf(`resource "sandbox" "b" { count = %d }`, size)
	}, apply},
}

func BenchmarkScale(b *testing.B) {
	row("Work", "Terraform, a tenth", "Terraform", "OpenTofu, a tenth", "OpenTofu", "Provider's peak memory")
	for _, work := range workloads {
		cells := []string{fmt.Sprintf(work.name, work.size)}
		var memory string
		for _, cli := range []string{testenv.Terraform, testenv.OpenTofu} {
			for _, size := range []int{work.size / 10, work.size} {
				if cli == testenv.OpenTofu && len(work.command) == len(invoke) {
					cells = append(cells, "no actions")
					continue
				}
				b.Run(cli, func(b *testing.B) {
					w := testenv.NewWorkspace(b, cli, testenv.NewBackend(b, "local").Env...)
					w.Configure(work.prepare(b, w, size))
					settle()
					took, peak := watched(func() {
						if err := w.Command(work.command...).Run(); err != nil {
							b.Fatal(w.Fail(work.command...))
						}
					})
					cells, memory = append(cells, show(took)), peak
				})
			}
		}
		row(append(cells, memory)...)
	}
}

func BenchmarkStartUp(b *testing.B) {
	took := medianOf(21, func() time.Duration {
		return timed(func() { _ = exec.Command(testenv.Executable(b), "-version").Run() })
	})
	row("The provider's start-up", show(took))
}
