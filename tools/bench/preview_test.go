//go:build bench && linux

package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/testing/testenv"
)

const (
	// server answers each request with the file that a push changes, as it was at its start.
	server = `open F, "</app/version"; $version = <F>; socket S, 2, 1, 0; setsockopt S, 1, 2, 1; bind S, pack "Sna12", 2, 80 or die; ` +
		`listen S, 99;
while (accept C, S) { sysread C, $_, 9999 and print C "HTTP/1.0 200 OK\r\n\r\n$version"; close C }`
	pushedFiles = 20_000
)

func perlImage(b *testing.B) string {
	return testenv.NewRegistry(b, "").Push(b, "perl:1", v1.Config{Env: []string{"PATH=/bin"}}, testenv.Programs(b, "perl"))
}

func (e engine) build(w *testenv.Workspace, tag, dockerfile string) {
	w.Write("Dockerfile", dockerfile)
	w.Write(".dockerignore", ".terraform*\nterraform.*\n*.tf")
	e.run("build", "--quiet", "--tag", tag, w.Dir)
}

func awaitPage(b *testing.B, address, want string) {
	require.Eventually(b, func() bool {
		page, _ := testenv.Request(address)
		return strings.Contains(page, want)
	}, time.Minute, 2*time.Millisecond)
}

func BenchmarkPush(b *testing.B) {
	docker, image := startEngine(b), perlImage(b)
	eachCLI(b, func(b *testing.B, cli string) {
		w := testenv.NewWorkspace(b, cli, testenv.NewBackend(b, "local").Env...)
		for index := range pushedFiles {
			w.Write(fmt.Sprintf("app/%d/%d", index%200, index), strings.Repeat(fmt.Sprint(index, " "), 500))
		}
		w.Write("app/server", server)
		w.Write("app/version", "first")
		w.Configure(fmt.Sprintf(`
provider "sandbox" {
  local {
    ingress { listen = "127.0.0.1:8080" }
  }
}
resource "sandbox" "a" {
  image = %q
  setup = ["sleep 5"]
  file {
    source = "app"
    path   = "/app"
  }
  redeploy {}
  service {
    name       = "web"
    argv       = ["perl", "/app/server"]
    ready_port = 80
  }
  public_port {
    number    = 80
    subdomain = "app"
  }
}`, image))
		w.Apply()
		const address = "http://app.localhost:8080"
		push := func(deploy func(), served string) func() time.Duration {
			return func() time.Duration {
				version := driver.RandomName(8)
				w.Write("app/version", version)
				settle()
				return timed(func() { deploy(); awaitPage(b, served, version) })
			}
		}
		ours := push(func() { w.Apply() }, address)
		for _, peer := range [][2]string{
			{"with the 5 s step after `COPY`", "COPY app /app\nRUN sleep 5"}, {"with that step cached", "RUN sleep 5\nCOPY app /app"},
		} {
			a, z := sideBySide(3, ours, push(func() {
				docker.build(w, "pushed", "FROM "+image+"\n"+peer[1])
				_ = exec.Command("docker", "--host", docker.host, "rm", "--force", "pushed").Run()
				docker.run("run", "--detach", "--name", "pushed", "--publish", "127.0.0.1:8081:80", "pushed", "perl", "/app/server")
			}, "http://localhost:8081"))
			faster("`"+cli+"`: push 1 file of 20,000, until it is served", "`docker build` and `run`, "+peer[0], a, z, "12x")
		}
		a, z := sideBySide(5, ours, func() time.Duration { return timed(func() { w.Apply() }) })
		slower("`"+cli+"`: that push", "An apply with no changes", a, z, "3x")
		browsing := testenv.Browse(address)
		medianOf(10, ours)
		served, failures := browsing()
		row("`"+cli+"`: requests that fail during 10 pushes", fmt.Sprint(len(failures), " of ", served+len(failures)), "none")
	})
}

func BenchmarkTemplateEdit(b *testing.B) {
	docker := startEngine(b)
	eachCLI(b, func(b *testing.B, cli string) {
		w := testenv.NewWorkspace(b, cli, testenv.NewBackend(b, "local").Env...)
		ours := func() time.Duration {
			w.Configure(fmt.Sprintf(`
resource "sandbox_template" "a" {
  image = %q
  steps = ["sleep 10", "echo %s > /last"]
}
resource "sandbox" "a" { template = sandbox_template.a }`, docker.image, driver.RandomName(8)))
			settle()
			return timed(func() { w.Apply() })
		}
		theirs := func() time.Duration {
			settle()
			var id string
			took := timed(func() {
				docker.build(w, "edited", "FROM "+docker.image+"\nRUN sleep 10\nRUN echo "+driver.RandomName(8)+" > /last")
				id = docker.run("run", "--detach", "edited", "sleep", "600")
			})
			docker.run("rm", "--force", id)
			return took
		}
		sideBySide(1, ours, theirs)
		a, z := sideBySide(9, ours, theirs)
		faster("`"+cli+"`: edit a template's last step, after a 10 s one", "`docker build` and `run`", a, z, "2x")
	})
}

func BenchmarkServices(b *testing.B) {
	eachCLI(b, func(b *testing.B, cli string) {
		w := testenv.NewWorkspace(b, cli, testenv.NewBackend(b, "local").Env...)
		w.Configure(`
resource "sandbox" "a" {
  dynamic "service" {
    for_each = range(8)
    content {
      name    = "s${service.value}"
      command = "sleep 600"
    }
  }
}`)
		row("`"+cli+" apply` of 8 services with no ready check", show(medianOf(7, func() time.Duration {
			defer w.Destroy()
			return timed(func() { w.Apply() })
		})), "0.6 s")
	})
}

// composeFile is the preview example for Compose, with health checks at the shortest interval that does not starve the services.
const composeFile = `
x-quick: &quick {interval: 100ms, retries: 600}
services:
  db:
    image: %s
    environment: {POSTGRES_PASSWORD: secret, PGPASSWORD: secret}
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck: {<<: *quick, test: [CMD, psql, -h, 127.0.0.1, -U, postgres, -c, select]}
  cache:
    image: %s
    healthcheck: {<<: *quick, test: [CMD, redis-cli, ping]}
  api:
    image: api
    command: [sh, -c, "python3 migrate.py && exec python3 server.py"]
    environment: {DATABASE_HOST: db, DATABASE_PASSWORD: secret, CACHE_HOST: cache, TITLE: Guest book}
    depends_on: {db: {condition: service_healthy}, cache: {condition: service_healthy}}
    healthcheck: {<<: *quick, test: [CMD-SHELL, 'case $$(cat /proc/net/tcp) in *:1F40*) ;; *) exit 1 ;; esac']}
  web:
    image: %s
    volumes: ["./default.conf:/etc/nginx/conf.d/default.conf"]
    ports: ["127.0.0.1:8081:80"]
    depends_on: {api: {condition: service_healthy}}
volumes: {data: {}}
`

func BenchmarkPreview(b *testing.B) {
	docker, images := startEngine(b), testenv.PushPreviewImages(b, testenv.NewRegistry(b, ""))
	eachCLI(b, func(b *testing.B, cli string) {
		w := testenv.NewWorkspace(b, cli, append(testenv.NewBackend(b, "local").Env, images.Variable(), "TF_VAR_password=secret")...)
		w.UseExample("preview-environment")
		testenv.Sh(b, "git init -q "+w.Dir+"/app")
		w.Write("compose.yaml", fmt.Sprintf(composeFile, images.Postgres, images.Redis, images.Nginx))
		w.Write("default.conf", strings.ReplaceAll(w.Read("nginx.conf"), "${api}", "api"))
		docker.build(w, "api", "FROM "+images.Python+"\nWORKDIR /app\nCOPY app /app\nUSER nobody")
		compose := func(args string) {
			testenv.Sh(b, fmt.Sprintf("cd %s && DOCKER_HOST=%s %s/.tools/docker-compose/bin/docker-compose %s", w.Dir, docker.host, testenv.Root(),
				args))
		}
		ours := func() time.Duration {
			defer w.Destroy("-target", "sandbox_volume.data", "-target", "sandbox.cache")
			settle()
			return timed(func() { w.Apply(); awaitPage(b, w.Output("url"), "Guest book") })
		}
		theirs := func() time.Duration {
			defer compose("down --volumes --timeout 0")
			settle()
			return timed(func() { compose("up --wait"); awaitPage(b, "http://localhost:8081", "Guest book") })
		}
		sideBySide(1, ours, theirs)
		a, z := sideBySide(5, ours, theirs)
		faster("`"+cli+"`: bring up the four-part preview, images cached", "`docker compose up --wait`", a, z, "3x")
	})
}

// BenchmarkDaemonImage also proves docker-daemon: against a real daemon, which the tests do not have.
func BenchmarkDaemonImage(b *testing.B) {
	docker := startEngine(b)
	w := testenv.NewWorkspace(b, testenv.Terraform, append(testenv.NewBackend(b, "local").Env, "DOCKER_HOST="+docker.host)...)
	w.Configure(`
resource "sandbox" "a" { image = "docker-daemon:built" }
output "digest" { value = sandbox.a.image_digest }`)
	require.Contains(b, w.Fail("apply", "-auto-approve"), "was not found in the Docker daemon")
	row("Apply a new build in the Docker daemon", show(medianOf(5, func() time.Duration {
		docker.build(w, "built", "FROM "+docker.image+"\nRUN echo "+driver.RandomName(8)+" > /last")
		defer func() { require.Equal(b, docker.run("inspect", "--format", "{{.Id}}", "built"), w.Output("digest")) }()
		return timed(func() { w.Apply() })
	})))
}
