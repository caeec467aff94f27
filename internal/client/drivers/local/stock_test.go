//go:build linux

package local_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivertest"
	"terraform-provider-sandbox/internal/testing/testenv"
)

// mountNew returns the mounts of a sandbox that has a new volume at a path.
func (h host) mountNew(path string) []driver.Mount {
	volume, err := h.CreateVolume(h.Context(), driver.Volume{Name: driver.RandomName(8)})
	require.NoError(h, err)
	return []driver.Mount{{VolumeID: volume.ID, Path: path}}
}

// push redeploys with new contents for /code.
func (h host) push(ctx context.Context, sandbox *drivertest.Deployed, code string, steps ...string) error {
	_, err := h.Change(ctx, sandbox, client.PartContents, func(spec *driver.Spec) {
		spec.Files, spec.Redeploy = []driver.File{{Path: "/code", Content: code}}, &driver.Redeploy{Steps: steps}
	})
	return err
}

func (h host) bootOf(image v1.Image) driver.Boot {
	return driver.Boot{Kind: driver.BootImage, Image: testenv.SaveOCI(h, image)}
}

func (h host) logs(id, service string) string {
	_, text, err := h.Logs(h.Context(), id, service)
	require.NoError(h, err)
	return text
}

func TestRedisKeepsItsKeysOnAVolumeThroughAReplacement(t *testing.T) {
	h := newHost(t)
	if h.onlyRoot() {
		return // Its entrypoint needs a second user.
	}
	spec := driver.Spec{Boot: h.bootOf(testenv.Redis(t)), Mounts: h.mountNew("/data"), Services: []driver.Service{
		{Name: "redis", Args: []string{"--save", "3600 1"}},
	}}
	id := h.Boot(spec)
	require.Equal(t, "OK\n", h.Sh(id, "redis-cli set key kept"), "its HEALTHCHECK has passed")
	require.NoError(t, h.Delete(t.Context(), id))
	require.Equal(t, "kept\n999\n", h.Sh(h.Boot(spec), "redis-cli get key; stat -c %u /data/dump.rdb"))
}

func TestNginxLogsAndStopsAsItsImageSays(t *testing.T) {
	h := newHost(t)
	if h.onlyRoot() {
		return // Its workers need a second user.
	}
	// The image's command comes through a template and a checkpoint.
	recipe := driver.Recipe{Image: testenv.SaveOCI(t, testenv.Nginx(t)), Steps: []string{"rm /bin/cat"}}
	spec := h.capture(h.Boot(driver.Spec{Boot: driver.Boot{Kind: driver.BootTemplate, Template: recipe}}), "built")
	spec.Services, spec.Network.Ports = []driver.Service{{Name: "nginx", ReadyPort: 80}}, []driver.Port{{Number: 80}}
	sandbox, err := h.Create(t.Context(), spec)
	require.NoError(t, err)
	require.Equal(t, "Welcome to nginx\n", testenv.Fetch(t, sandbox.URLs[80]+"/page"))
	require.NoError(t, h.platform.StopService(t.Context(), sandbox.ID, "nginx"))
	require.Eventually(t, func() bool { return strings.Contains(h.logs(sandbox.ID, "nginx"), "signal 3 (SIGQUIT) received") }, patience, tick)
	require.Contains(t, h.logs(sandbox.ID, "nginx"), `"GET /page HTTP/1.1" 200`)
}

func TestADistrolessImageRunsAndRedeploys(t *testing.T) {
	h := newHost(t)
	config := v1.Config{Entrypoint: []string{"/bin/perl"}, Cmd: []string{"/code"}, WorkingDir: "/home/nonroot", User: "65532"}
	want := "65532 /home/nonroot"
	if h.onlyRoot() {
		config.User, want = "", "0 /home/nonroot"
	}
	server := func(version string) string {
		return `socket S, 2, 1, 0; setsockopt S, 1, 2, 1; bind S, pack "Sna12", 2, 80 or die; listen S, 9;
while (accept C, S) { sysread C, $_, 999 and print C "HTTP/1.0 200 OK\r\n\r\n` + version + ` $< ", readlink "/proc/self/cwd"; close C }`
	}
	sandbox := h.Deploy(driver.Spec{
		Boot: h.bootOf(testenv.Image(t, config, testenv.Programs(t, "perl"))), Files: []driver.File{{Path: "/code", Content: server("one")}},
		Services: []driver.Service{{Name: "web", ReadyPort: 80}}, Network: driver.Network{Ports: []driver.Port{{Number: 80}}},
	})
	address := h.url(sandbox.ID, 80)
	require.Equal(t, "one "+want, testenv.Fetch(t, address))
	require.ErrorContains(t, h.push(t.Context(), sandbox, "die 'broken'"), "broken at /code")
	require.Equal(t, "one "+want, testenv.Fetch(t, address))
	require.NoError(t, h.push(t.Context(), sandbox, server("two")))
	require.Equal(t, "two "+want, testenv.Fetch(t, address))
}

func TestAHealthCheckThatNeverPassesFailsInItsOwnTime(t *testing.T) {
	h := newHost(t)
	check := &v1.HealthConfig{Test: []string{"CMD", "cat", "/healthy"}, Interval: time.Millisecond, Timeout: time.Second, Retries: 1}
	_, err := h.Create(t.Context(), driver.Spec{
		Boot:     h.bootOf(testenv.Image(t, v1.Config{Cmd: []string{"sleep", "600"}, Healthcheck: check}, testenv.Toolbox(t))),
		Services: []driver.Service{{Name: "a"}},
	})
	require.ErrorContains(t, err, "HEALTHCHECK did not pass")
	require.ErrorContains(t, err, "/healthy: No such file")
}

func TestAVolumeStartsAsTheImagesDirectory(t *testing.T) {
	h := newHost(t)
	owner := 999
	if h.onlyRoot() {
		owner = 0
	}
	spec := driver.Spec{Mounts: h.mountNew("/link"), Boot: h.bootOf(testenv.Image(t, v1.Config{}, testenv.Toolbox(t), []testenv.Member{
		testenv.Dir("data", 0o750, owner), testenv.File("data/seed", "seeded\n"), testenv.Link("link", "/data"),
	}))}
	require.Equal(t, fmt.Sprintln("seeded\n750", owner), h.Sh(h.Boot(spec), "cat /data/seed; stat -c '%a %u' /data; echo edited > /data/seed"))
	spec.Mounts[0].ReadOnly = true
	printed, err := h.try(h.Boot(spec), "cat /data/seed; : > /data/seed")
	require.Equal(t, "edited\n", printed, "sandboxes can share it, and it is seeded once")
	require.ErrorContains(t, err, "Read-only file system")

	fresh := driver.Spec{User: strconv.Itoa(owner),
		Mounts: slices.Concat(h.mountNew("/new/inner"), h.mountNew("/new"), h.mountNew("/usr/lib/ssl"))}
	require.Equal(t, "mine\n", h.Sh(h.Boot(fresh), "echo mine > /new/inner/a && touch /new/b && cat /new/inner/a"))
	h.Boot(driver.Spec{User: fresh.User, Workdir: "/app", Mounts: h.mountNew("/app/data"), Setup: []string{"mkdir build"}})
	_, err = h.Create(t.Context(), driver.Spec{Mounts: h.mountNew("/etc/passwd")})
	require.ErrorContains(t, err, "is a file in the sandbox")
}

func TestArchivesAsPeopleSaveThem(t *testing.T) {
	h := newHost(t)
	built := func(version string) v1.Image {
		return testenv.Image(t, v1.Config{Env: []string{"V=" + version}}, testenv.Toolbox(t), []testenv.Member{testenv.File("v", version)})
	}
	compressed := func(reference string) string {
		_, path, _ := strings.Cut(reference, ":")
		testenv.Sh(t, "gzip -1 "+path)
		return reference + ".gz"
	}
	for version, reference := range map[string]string{
		"oci":    compressed(testenv.SaveOCI(t, built("oci"))),
		"docker": compressed(testenv.SaveDocker(t, filepath.Join(t.TempDir(), "a.tar"), built("docker"))),
	} {
		require.Equal(t, version+version, h.Sh(h.Boot(driver.Spec{Boot: driver.Boot{Kind: driver.BootImage, Image: reference}}),
			"cat /v; printf $V"))
	}
	_, err := h.ImageDigest(t.Context(), testenv.SaveOCI(t, built("a"), built("b")))
	require.ErrorContains(t, err, "it has several")
}

func TestATemplateStartsFromItsLongestCachedSteps(t *testing.T) {
	h := newHost(t)
	const slow, stamp = "sleep 0.3; cat /proc/sys/kernel/random/uuid >> /stamps", "cat /proc/sys/kernel/random/uuid >> /stamps"
	var previous driver.Recipe
	edit := func(steps ...string) []string {
		recipe := driver.Recipe{Steps: steps}
		require.NoError(t, h.BuildTemplate(t.Context(), recipe))
		require.NoError(t, h.ForgetTemplate(t.Context(), previous, &recipe))
		previous = recipe
		id := h.Boot(driver.Spec{Boot: driver.Boot{Kind: driver.BootTemplate, Template: recipe}})
		defer func() { require.NoError(t, h.Delete(t.Context(), id)) }()
		return strings.Fields(h.Sh(id, "cat /stamps"))
	}
	first := edit(slow, slow, stamp)
	second := edit(slow, slow, stamp+" # edited")
	require.Equal(t, first[:2], second[:2])
	require.NotEqual(t, first[2], second[2])
	require.Equal(t, second, edit(slow, slow, stamp+" # edited", "true"))
	require.Equal(t, second, edit(slow, slow, stamp+" # edited", "true # edited"))
	third := edit(slow, slow+" # edited", "true")
	require.Equal(t, first[0], third[0])
	require.NotEqual(t, first[1], third[1])

	require.NoError(t, h.RebuildTemplate(t.Context(), previous))
	require.NotEqual(t, first[0], edit(slow, "true")[0], "a rebuild renews the cached steps too")
	require.Len(t, edit("sleep 600 & echo $! > /daemon; sleep 0.3", "kill $(cat /daemon) && "+stamp), 1,
		"a step's daemon lasts until the next")
	require.NoError(t, h.ForgetTemplate(t.Context(), previous, nil))
	h.requireNothingLeft()
}
