package files_test

import (
	"archive/tar"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/files"
)

func inRepository(t *testing.T, directory, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = directory, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + directory,
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	printed, err := command.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	return string(printed)
}

// extracted sends a block to a new directory.
func extracted(t *testing.T, entry driver.File) string {
	t.Helper()
	upload, err := files.NewUpload(t.Context(), []driver.File{entry})
	require.NoError(t, err)
	defer upload.Close()
	directory := t.TempDir()
	require.NoError(t, files.Pipe(upload.WriteTar, func(tar io.Reader) error {
		extract := exec.Command("tar", "-x", "-C", directory)
		extract.Stdin = tar
		return extract.Run()
	}))
	return directory
}

func TestWhatGitDecidesToSend(t *testing.T) {
	source := t.TempDir()
	inRepository(t, source, `git init -q; mkdir -p app/build; echo build > .gitignore
touch app/code app/.env.example app/deleted app/build/forced top
git add -A; git add -f app/build/forced; git commit -qm first; git commit -qm second --allow-empty
git update-ref refs/remotes/origin/main HEAD
git remote add origin https://user:canary@example.com/app.git; git config http.extraheader canary
rm app/deleted; touch app/new app/.env app/build/output`)

	sent := extracted(t, driver.File{Path: "/", Source: filepath.Join(source, "app"), Git: driver.GitFiles})
	require.Equal(t, "./.env.example\n./build/forced\n./code\n./new\n", inRepository(t, sent, "find . -type f | sort"))

	clone := driver.File{Path: "/", Source: source, Git: driver.GitClone}
	require.Equal(t, "second\nfirst\n", inRepository(t, extracted(t, clone),
		"git fsck --no-progress; git status --porcelain; git log --format=%s; ! grep -rl -e canary -e "+source+" ."))
	before, err := files.Hash(clone)
	require.NoError(t, err)
	require.Equal(t, before+"\n", inRepository(t, source, "git rev-parse HEAD"))

	_, err = files.Hash(driver.File{Source: filepath.Join(source, "app"), Git: driver.GitClone})
	require.ErrorContains(t, err, "only a whole repository can be cloned")
}

func TestAnySeriesOfPushesLeavesExactlyTheLastOne(t *testing.T) {
	blocks := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) driver.File {
		return driver.File{Path: rapid.StringMatching(`/[a-c]`).Draw(t, "path"), Content: rapid.StringMatching(`[xy]`).Draw(t, "content")}
	}), 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		disk := map[string]string{}
		for range 4 {
			entries := blocks.Draw(t, "blocks")
			manifest, _ := files.ReadManifest([]byte(disk[driver.ManifestPath]), "id")
			upload, err := files.NewChanges(t.Context(), entries, manifest)
			require.NoError(t, err)
			for _, name := range upload.Paths().Removed {
				delete(disk, name)
			}
			require.NoError(t, files.Pipe(upload.WriteTar, func(from io.Reader) error {
				reader := tar.NewReader(from)
				for header, err := reader.Next(); err == nil; header, err = reader.Next() {
					content, _ := io.ReadAll(reader)
					disk["/"+header.Name] = string(content)
				}
				return nil
			}))
			want := map[string]string{driver.ManifestPath: disk[driver.ManifestPath]}
			for _, entry := range entries {
				want[entry.Path] = entry.Content
			}
			require.Equal(t, want, disk)
		}
	})
}

// The manifest comes from a sandbox, which can write anything there.
func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"sandbox":"id","blocks":[{"key":"k","paths":"L2EALwA=","sums":["x","/y","z"]}]}`))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		manifest, _ := files.ReadManifest(encoded, "id")
		upload, err := files.NewChanges(t.Context(), []driver.File{{Path: "/a", Content: "a"}}, manifest)
		require.NoError(t, err)
		require.Contains(t, upload.Paths().Touched(), driver.ManifestPath)
	})
}
