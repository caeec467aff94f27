//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// engine is a private Docker Engine that has pulled the image that both sides use.
type engine struct {
	b     *testing.B
	host  string
	image string
}

func startEngine(b *testing.B) engine {
	root, err := os.MkdirTemp("", "dockerd")
	require.NoError(b, err)
	e := engine{b, "unix://" + root + "/sock", testenv.NewRegistry(b, "").Push(b, "toolbox:1", v1.Config{Env: []string{"PATH=/bin"}})}
	require.NoError(b, os.WriteFile(root+"/daemon.json", []byte(`{"deprecated-key-path": "`+root+`/key.json"}`), 0o600))
	daemon := exec.Command("dockerd", "--host", e.host, "--config-file", root+"/daemon.json",
		"--data-root", root+"/data", "--exec-root", root+"/exec",
		"--pidfile", root+"/pid", "--iptables=false", "--storage-driver", "overlay2", "--log-level", "fatal")
	require.NoError(b, daemon.Start())
	b.Cleanup(func() {
		_, _ = daemon.Process.Signal(syscall.SIGTERM), daemon.Wait()
		_, _ = os.RemoveAll(root), exec.Command("ip", "link", "delete", "docker0").Run()
	})
	require.Eventually(b, func() bool { return exec.Command("docker", "--host", e.host, "info").Run() == nil },
		time.Minute, 100*time.Millisecond)
	e.run("pull", e.image)
	return e
}

func (e engine) run(args ...string) string {
	printed, err := exec.Command("docker", append([]string{"--host", e.host}, args...)...).CombinedOutput()
	require.NoError(e.b, err, "%s", printed)
	return strings.TrimSpace(string(printed))
}

// firstCommand times a container's start and one command in it.
func (e engine) firstCommand(image string) time.Duration {
	var id string
	took := timed(func() {
		id = e.run("run", "--detach", image, "sleep", "600")
		e.run("exec", id, "true")
	})
	e.run("rm", "--force", id)
	return took
}

// sandboxes drives the local platform as the provider does.
type sandboxes struct {
	b *testing.B
	*client.Client
}

func (s sandboxes) create(spec driver.Spec) string {
	sandbox, err := s.Create(s.b.Context(), spec)
	require.NoError(s.b, err)
	return sandbox.ID
}

func (s sandboxes) run(id string, argv ...string) {
	_, err := s.Exec(s.b.Context(), id, client.Command{Argv: argv})
	require.NoError(s.b, err)
}

func (s sandboxes) firstCommand(spec driver.Spec) time.Duration {
	var id string
	took := timed(func() {
		id = s.create(spec)
		s.run(id, "true")
	})
	require.NoError(s.b, s.Delete(s.b.Context(), id))
	return took
}

const makeFiles = "for d in $(seq 1 100); do mkdir -p /data/$d && head -c 2000000 /dev/urandom | split -b 20000 - /data/$d/; done"

func BenchmarkRuntime(b *testing.B) {
	docker, ours := startEngine(b), sandboxes{b, testenv.NewBackend(b, "local").Client}
	spec := driver.Spec{Boot: driver.Boot{Kind: driver.BootImage, Image: docker.image}}
	live, container := ours.create(spec), docker.run("run", "--detach", docker.image, "sleep", "6000")
	row("Docker Engine " + docker.run("version", "--format", "{{.Server.Version}}") + "; its CLI takes " +
		show(timed(func() { docker.run("ps", "--quiet") })) + " to start and ask")

	settled := func(measure func() time.Duration) func() time.Duration {
		return func() time.Duration { settle(); return measure() }
	}
	a, z := sideBySide(15, settled(func() time.Duration { return ours.firstCommand(spec) }),
		settled(func() time.Duration { return docker.firstCommand(docker.image) }))
	faster("Create to first command", "`docker run`, `docker exec`", a, z, "8x")

	a, z = sideBySide(31,
		func() time.Duration { return timed(func() { ours.run(live, "true") }) },
		func() time.Duration { return timed(func() { docker.run("exec", container, "true") }) })
	faster("Run `true` in a live sandbox", "`docker exec`", a, z, "20x")

	ours.run(live, process.Shell(makeFiles)...)
	docker.run("exec", container, "sh", "-c", makeFiles)
	var checkpoint driver.Checkpoint
	var committed string
	a, z = sideBySide(9, settled(func() time.Duration {
		return timed(func() {
			var err error
			checkpoint, err = ours.Capture(b.Context(), live, client.Naming{Name: driver.RandomName(8)}, nil)
			require.NoError(b, err)
		})
	}), settled(func() time.Duration {
		docker.run("exec", container, "sh", "-c", "echo >> /changed") // Docker would reuse an equal layer.
		return timed(func() { committed = docker.run("commit", container) })
	}))
	faster("Checkpoint 200 MB in 10,000 files", "`docker commit`", a, z, "4x")

	restore := driver.Spec{Boot: driver.Boot{Kind: driver.BootCheckpoint, Checkpoint: checkpoint.Ref()}}
	a, z = sideBySide(15, settled(func() time.Duration { return ours.firstCommand(restore) }),
		settled(func() time.Duration { return docker.firstCommand(committed) }))
	faster("Boot from that checkpoint, to first command", "`docker run`, `docker exec`", a, z, "10x")
	docker.run("rm", "--force", container)

	require.NoError(b, ours.Delete(b.Context(), live))
	for range 10 {
		ours.run(ours.create(spec), "true")
	}
	var private int64
	agents := testenv.Processes(`^/dev/\.sandbox-agent`)
	for _, agent := range agents {
		private += kilobytes(agent, "smaps_rollup", "Private_Clean|Private_Dirty")
	}
	row("Private memory of an idle sandbox", megabytes(private/int64(len(agents))), "under 10 MB")
}

func BenchmarkApplyBesideDocker(b *testing.B) {
	docker := startEngine(b)
	eachCLI(b, func(b *testing.B, cli string) {
		ours := testenv.NewWorkspace(b, cli, testenv.NewBackend(b, "local").Env...)
		ours.Configure(fmt.Sprintf("resource \"sandbox\" \"a\" {\n count = 20\n image = %q\n}", docker.image))
		theirs := testenv.NewWorkspace(b, cli)
		theirs.Write("main.tf", fmt.Sprintf(`
terraform {
  required_providers {
    docker = { source = "registry.terraform.io/hashicorp/docker" }
  }
}
provider "docker" { host = %q }
resource "docker_container" "a" {
  count   = 20
  name    = "bench-${count.index}"
  image   = %q
  command = ["sleep", "600"]
}`, docker.host, docker.image))
		theirs.Run("init", "-plugin-dir", filepath.Join(testenv.Root(), ".tools/docker-provider/plugins"))
		applyBeside(cli, "kreuzwerker/docker", ours, theirs, 5, "4x", "3x")
	})
}
