package clienttest

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/files"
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

	id := s.create(client.Spec{Files: []files.Entry{
		{Path: "/srv/app", Source: source},
		{Path: "/tmp", Source: source},
		{Path: "/deep/er/${{a.B}} text", Content: AwkwardText, Mode: 0o640},
		{Path: "/empty"},
	}})
	require.Equal(s, "link\nrun.sh\nsub dir\nran\n", s.Sh(id, "ls -A /srv/app; /srv/app/link"))
	require.Equal(s, "640\n0\n1777\n"+AwkwardText, s.Sh(id, "stat -c %a /deep/er/*; wc -c < /empty; stat -c %a /tmp; cat /deep/er/*"))

	ran, err := s.Try(id, client.Command{
		Files: []files.Entry{{Path: "/srv/app/run.sh", Content: "pushed"}},
		Argv:  client.Shell("ln -s /etc/passwd /srv/app/outside; ln -s /srv/app /current; exit 1"),
		Downloads: []client.Download{
			{Path: "/current", Destination: filepath.Join(destination, "tree")},
			{Path: "/deep/er/${{a.B}} text", Destination: filepath.Join(destination, "new", "file")},
		},
	})
	require.ErrorAs(s, err, new(*client.ExitError))
	require.Equal(s, []string{"outside"}, ran.SkippedLinks)
	for name, want := range map[string][]byte{"tree/" + oddName: binary, "tree/link": []byte("pushed"), "new/file": []byte(AwkwardText)} {
		got, err := os.ReadFile(filepath.Join(destination, name))
		require.NoError(s, err)
		require.True(s, string(want) == string(got), name) //nolint:testifylint // Too long to print.
	}

	_, err = s.Try(id, client.Command{Argv: []string{"true"}, Downloads: []client.Download{{Path: "/missing", Destination: filepath.Join(destination, "missing")}}})
	require.ErrorContains(s, err, "/missing")
	require.NoFileExists(s, filepath.Join(destination, "missing"))

	s.Sh(id, "mkdir /srv/hollow")
	for _, directory := range []string{"/srv/hollow", "/srv/app"} {
		_, err = s.Try(id, client.Command{Argv: []string{"true"}, Files: []files.Entry{{Path: directory, Content: "text"}}})
		require.ErrorContains(s, err, directory+" is a directory in the sandbox")
	}
}

func (s suite) provisioning() {
	sandbox, err := s.tryCreate(client.Spec{
		Workdir:   "/app",
		Files:     []files.Entry{{Path: "/app/log", Content: "file\n"}},
		Variables: client.Variables{Secret: map[string]string{"TOKEN": "hunter2-canary"}},
		Setup:     []string{"echo first >> log", "echo second >> log; echo refused $TOKEN >&2; exit 7", "echo third >> log"},
	})
	require.NotEmpty(s, sandbox.ID, "the ID comes with the error, so that nothing is orphaned")
	for _, part := range []string{"step 2 of 3", "code 7", "refused ***"} {
		require.ErrorContains(s, err, part)
	}
	require.Equal(s, "file\nfirst\nsecond\n", s.Sh(sandbox.ID, "cat log"))
}
