//go:build linux

package local_test

import (
	"archive/tar"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/process"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func fromImage(image string) driver.Spec {
	return driver.Spec{Boot: driver.Boot{Kind: driver.BootImage, Image: image}}
}

func (h host) hasIDRange(id string) bool {
	return h.Sh(id, "echo $(cat /proc/self/uid_map)") != "0 0 1\n"
}

func TestCaptureKeepsEveryKindOfFile(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{Workdir: "/data", Setup: []string{
		"echo a > file && ln file hard && ln -s /etc/shadow link && mkfifo pipe && chmod 4750 file && mkdir -m 0 closed",
		"truncate -s 1G sparse && echo tail >> sparse && touch -d 2001-02-03 file . && (chown 70:80 sparse || true)",
		"rm /usr/bin/tac /etc/passwd && echo new > /usr/local/bin/added && rm -r /etc/alternatives && mkdir /etc/alternatives",
	}})
	const survey = "cd /data; stat -c '%N %F %a %u:%g %s %h %Y' * .; tail -c 5 sparse; ls /usr/bin/tac /etc/passwd /etc/alternatives " +
		"/usr/local/bin/added 2>&1 || true"
	restored := h.Boot(h.capture(id, "all"))
	require.Equal(t, h.Sh(id, survey), h.Sh(restored, survey))
	require.Equal(t, "small\n", h.Sh(restored, "[ $(stat -c %b /data/sparse) -lt 1000 ] && echo small"))
	require.FileExists(t, "/usr/bin/tac")
	require.NoFileExists(t, "/usr/local/bin/added")
}

func TestCaptureIsOfOneInstant(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{Services: []driver.Service{{
		Name: "writer", Argv: process.Shell("mkdir /a /z; seq 1 2000 | split -l 1 -a 4 - /a/; while :; do echo >> /a/n; echo >> /z/n; done"),
		ReadyCommand: "test -s /z/n",
	}}})
	restored := h.Boot(h.capture(id, "instant"))
	require.Contains(t, []string{"0\n", "1\n"}, h.Sh(restored, "echo $(( $(wc -c < /a/n) - $(wc -c < /z/n) ))"))
	h.Sh(id, "size=$(wc -c < /z/n); until [ $(wc -c < /z/n) -gt $size ]; do sleep 0.01; done")
}

func TestOtherUsersWhereTheHostGrantsARange(t *testing.T) {
	h := newHost(t)
	id := h.Boot(driver.Spec{})
	became, err := h.try(id, "mkdir /own && chown nobody /own && su -s /bin/sh nobody -c 'touch /own/file; id -un > /dev/stdout'")
	if !h.hasIDRange(id) {
		require.Error(t, err)
		return
	}
	require.NoError(t, err)
	require.Equal(t, "nobody\n", became)
}

func TestPackagesInstallOnTheHostBase(t *testing.T) {
	h := newHost(t)
	if _, err := exec.LookPath("dpkg-deb"); err != nil {
		require.Equal(t, "none\n", h.Sh(h.Boot(driver.Spec{}), "command -v dpkg-deb || echo none"))
		return
	}
	id := h.Boot(driver.Spec{
		Files: []driver.File{
			{Path: "/p/DEBIAN/control",
				Content: "Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: greets\nDepends: dpkg\n"},
			{Path: "/p/usr/bin/greet", Content: "#!/bin/sh\necho hello\n", Mode: 0o755},
			{Path: "/p/usr/share/doc/dpkg/greeter"},
		},
		Setup: []string{"dpkg-deb --build /p /greeter.deb && dpkg --install /greeter.deb"},
	})
	require.Equal(t, "hello\ngreeter: /usr/bin/greet\n", h.Sh(h.Boot(h.capture(id, "installed")), "greet; dpkg -S /usr/bin/greet"))
}

func TestImages(t *testing.T) {
	h := newHost(t)
	registry := testenv.NewRegistry(t, "")
	lower := []testenv.Member{testenv.File("gone", ""), testenv.File("dir/old", ""), {Header: tar.Header{Name: "owned", Uid: 70, Mode: 0o600}}}
	upper := []testenv.Member{testenv.File(".wh.gone", ""), testenv.File("dir/.wh..wh..opq", ""), testenv.File("dir/new", "")}
	image := registry.Push(t, "app:1", v1.Config{Env: []string{"FROM_IMAGE=yes", "BOTH=image"}, WorkingDir: "/dir"}, lower, upper, upper)

	spec := fromImage(image)
	spec.Variables.Plain = map[string]string{"BOTH": "sandbox"}
	id := h.Boot(spec)
	require.Equal(t, "new\nyes sandbox\n", h.Sh(id, "ls; test ! -e /gone && test ! -e /usr/bin/perl && echo $FROM_IMAGE $BOTH"))
	if h.hasIDRange(id) {
		require.Equal(t, "70\n", h.Sh(id, "stat -c %u /owned"))
	}
	require.Equal(t, "yes image\n", h.Sh(h.Boot(h.capture(id, "app")), "echo $FROM_IMAGE $BOTH"))

	reads := registry.BlobReads.Load()
	nextRun := h.with(func(config *local.Config) { config.DefaultImage = image })
	require.Equal(t, "new\n", nextRun.Sh(nextRun.Boot(driver.Spec{}), "ls"))
	require.Equal(t, reads, registry.BlobReads.Load(), "a second run pulls nothing")

	registry.Push(t, "app:1", v1.Config{}, lower, []testenv.Member{testenv.File("version", "2")})
	nextRun = h.with(func(*local.Config) {})
	require.Equal(t, "2", nextRun.Sh(nextRun.Boot(fromImage(image)), "cat /version"), "a tag that moved is followed")
	require.Equal(t, reads+2, registry.BlobReads.Load(), "with only its configuration and its new layer")

	sandbox, err := h.Create(t.Context(), fromImage(registry.Host+"/app:missing"))
	require.ErrorContains(t, err, "check the name and tag")
	require.Empty(t, sandbox.ID)
}

func TestImageLinksNeverLeadOutside(t *testing.T) {
	h := newHost(t)
	outside := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "secret"), []byte("host"), 0o666))
	link := func(kind byte, name, target string) testenv.Member {
		return testenv.Member{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
	}
	registry := testenv.NewRegistry(t, "")
	for index, members := range [][]testenv.Member{
		{link(tar.TypeSymlink, "out", outside), testenv.File("out/planted", "x")},
		{link(tar.TypeSymlink, "out", strings.Repeat("../", 20)+outside), testenv.File("out/planted", "x")},
		{testenv.File(strings.Repeat("../", 20)+outside+"/planted", "x")},
		{link(tar.TypeLink, "out/secret", filepath.Join(outside, "secret"))},
		{link(tar.TypeSymlink, "out", outside), testenv.File("out/.wh.secret", "")},
	} {
		if sandbox, err := h.Create(t.Context(), fromImage(registry.Push(t, fmt.Sprint("links:", index), v1.Config{}, members))); err == nil {
			require.Empty(t, h.Sh(sandbox.ID, "cat /out/secret 2>/dev/null || true"))
		}
		entries, err := os.ReadDir(outside)
		require.NoError(t, err)
		require.Len(t, entries, 1)
		require.True(t, entries[0].Type().IsRegular())
	}
}

func TestRegistryCredentials(t *testing.T) {
	platform, _ := testenv.Local(t)
	registry := testenv.NewRegistry(t, "open sesame")
	spec := fromImage(registry.Push(t, "private", v1.Config{}))
	settings := t.TempDir()
	t.Setenv("HOME", settings)
	t.Setenv("DOCKER_CONFIG", settings)
	_, err := client.New(platform, client.ReferenceValues{}).Create(t.Context(), spec)
	require.ErrorContains(t, err, "docker login")

	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, registry.Host, base64.StdEncoding.EncodeToString([]byte("user:open sesame")))
	require.NoError(t, os.WriteFile(filepath.Join(settings, "config.json"), []byte(login), 0o600))
	_, err = client.New(platform, client.ReferenceValues{}).Create(t.Context(), spec)
	require.NoError(t, err)
}

func TestAFullDiskLeavesNothingHalfMade(t *testing.T) {
	t.Parallel()
	if !testenv.InNamespaces(t) {
		return
	}
	small := t.TempDir()
	testenv.Sh(t, "mount -t tmpfs -o size=150m tmpfs "+small)
	t.Cleanup(func() { testenv.Sh(t, "umount -l "+small) })
	platform, config := testenv.LocalIn(t, filepath.Join(small, "store"))
	config.DefaultImage = testenv.NewRegistry(t, "").Push(t, "base", v1.Config{})
	h := hostOf(t, platform, config).with(func(*local.Config) {})

	const overHalf = "head -c 70m /dev/zero > /big"
	id := h.Boot(driver.Spec{Setup: []string{overHalf}})
	_, err := h.Capture(t.Context(), id, client.Naming{Name: "big"}, nil)
	require.ErrorContains(t, err, "no space left on device")
	require.Equal(t, "alive\n", h.Sh(id, "echo alive"), "the source is resumed")
	_, err = h.try(id, "cat /dev/zero > /rest")
	require.ErrorContains(t, err, "No space left")
	_, err = h.Create(t.Context(), driver.Spec{})
	require.ErrorContains(t, err, "no space left on device")
	require.NoError(t, h.Delete(t.Context(), id))
	h.requireNothingLeft()

	require.ErrorContains(t, h.BuildTemplate(t.Context(), driver.Recipe{Steps: []string{overHalf}}), "no space left on device")
	require.Empty(t, h.entries("checkpoints"))
	h.requireNothingLeft()
}
