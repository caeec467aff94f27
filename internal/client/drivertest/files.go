package drivertest

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/process"
)

func (s suite) write(path string, content []byte, mode os.FileMode) {
	require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s, os.WriteFile(path, content, mode))
}

func (s suite) files() {
	source, destination := s.TempDir(), s.TempDir()
	binary := make([]byte, 700_000)
	_, _ = rand.Read(binary)
	const oddName = "sub dir/it's $odd; é.bin"
	s.write(filepath.Join(source, oddName), binary, 0o600)
	s.write(filepath.Join(source, "run.sh"), []byte("#!/bin/sh\necho ran\n"), 0o700)
	s.write(filepath.Join(source, ".env"), []byte("SECRET=1"), 0o600)
	require.NoError(s, os.Symlink("run.sh", filepath.Join(source, "link")))

	id := s.create(driver.Spec{Files: []driver.File{
		{Path: "/srv/app", Source: source},
		{Path: "/tmp", Source: source},
		{Path: "/deep/er/${{a.B}} text", Content: AwkwardText, Mode: 0o640},
		{Path: "/empty"},
	}})
	require.Equal(s, "link\nrun.sh\nsub dir\nran\n", s.Sh(id, "ls -A /srv/app; /srv/app/link"))
	require.Equal(s, "640\n0\n1777\n"+AwkwardText, s.Sh(id, "stat -c %a /deep/er/*; wc -c < /empty; stat -c %a /tmp; cat /deep/er/*"))

	ran, err := s.Try(id, client.Command{
		Files: []driver.File{{Path: "/srv/app/run.sh", Content: "pushed"}},
		Argv:  process.Shell("ln -s /etc/passwd /srv/app/outside; ln -s /srv/app /current; exit 1"),
		Downloads: []client.Download{
			{Path: "/current", Destination: filepath.Join(destination, "tree")},
			{Path: "/deep/er/${{a.B}} text", Destination: filepath.Join(destination, "new", "file")},
		},
	})
	require.ErrorAs(s, err, new(*process.ExitError))
	require.Equal(s, []string{"outside"}, ran.SkippedLinks)
	for name, want := range map[string][]byte{"tree/" + oddName: binary, "tree/link": []byte("pushed"), "new/file": []byte(AwkwardText)} {
		got, err := os.ReadFile(filepath.Join(destination, name))
		require.NoError(s, err)
		require.True(s, string(want) == string(got), name) //nolint:testifylint // Too long to print.
	}

	_, err = s.Try(id, client.Command{
		Argv: []string{"true"}, Downloads: []client.Download{{Path: "/missing", Destination: filepath.Join(destination, "missing")}},
	})
	require.ErrorContains(s, err, "/missing")
	require.NoFileExists(s, filepath.Join(destination, "missing"))

	s.Sh(id, "mkdir /srv/hollow")
	for _, directory := range []string{"/srv/hollow", "/srv/app"} {
		_, err = s.Try(id, client.Command{Argv: []string{"true"}, Files: []driver.File{{Path: directory, Content: "text"}}})
		require.ErrorContains(s, err, directory+" is a directory in the sandbox")
	}
}

func (s suite) overwriting() {
	source, destination := s.TempDir(), filepath.Join(s.TempDir(), "report")
	for name, mode := range map[string]os.FileMode{"tmp/added": 0o644, "linked/tool": 0o755, "srv/key": 0o600, "srv/script": 0o755} {
		s.write(filepath.Join(source, name), []byte("new"), mode)
	}
	s.write(destination, nil, 0o600)
	id := s.create(driver.Spec{Setup: []string{
		"mkdir -p /srv /real; ln -s real /linked; chmod 750 /srv; cd /srv; touch conf script stated; chmod 640 *; chown 70:80 conf || true",
	}})
	owner := s.Sh(id, "stat -c %u:%g /srv/conf")
	ran := s.Run(id, client.Command{
		Files: []driver.File{{Path: "/", Source: source}, {Path: "/srv/conf", Content: "new"},
			{Path: "/srv/stated", Content: "new", Mode: 0o666}},
		Argv:      process.Shell("cd /srv; stat -c '%a %n' /tmp /srv /real/tool *; stat -c %u:%g conf; readlink /linked; cat conf"),
		Downloads: []client.Download{{Path: "/srv/stated", Destination: destination}},
	})
	require.Equal(s, "1777 /tmp\n750 /srv\n755 /real/tool\n640 conf\n600 key\n750 script\n666 stated\n"+owner+"real\nnew", ran.Stdout)
	downloaded, err := os.Stat(destination)
	require.NoError(s, err)
	require.Equal(s, []any{os.FileMode(0o600), int64(3)}, []any{downloaded.Mode(), downloaded.Size()})
}

func (s suite) provisioning() {
	sandbox, err := s.tryCreate(driver.Spec{
		Workdir:   "/app",
		Files:     []driver.File{{Path: "/app/log", Content: "file\n"}},
		Variables: driver.Variables{Secret: map[string]string{"TOKEN": "hunter2-canary"}},
		Setup:     []string{"echo first >> log", "echo second >> log; echo refused $TOKEN >&2; exit 7", "echo third >> log"},
	})
	require.NotEmpty(s, sandbox.ID, "the ID comes with the error, so that nothing is orphaned")
	for _, part := range []string{"step 2 of 3", "code 7", "refused ***"} {
		require.ErrorContains(s, err, part)
	}
	require.Equal(s, "file\nfirst\nsecond\n", s.Sh(sandbox.ID, "cat log"))
}
