package files_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/files"
)

func write(t *testing.T, root, name, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
}

func zipOf(t *testing.T, member string) string {
	t.Helper()
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	_, err := archive.Create(member)
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return buffer.String()
}

func sentFiles(t *testing.T, entry driver.File) (names []string) {
	t.Helper()
	var buffer bytes.Buffer
	upload, err := files.NewUpload(t.Context(), []driver.File{entry})
	require.NoError(t, err)
	defer upload.Close()
	require.NoError(t, upload.WriteTar(&buffer))
	for archive := tar.NewReader(&buffer); ; {
		header, err := archive.Next()
		if err != nil {
			return names
		}
		if header.Typeflag != tar.TypeDir {
			names = append(names, header.Name)
		}
	}
}

func TestExcludes(t *testing.T) {
	source := t.TempDir()
	for name := range strings.FieldsSeq(`app.js .env .env.example sub/.env.local .git/HEAD .terraform/x prod.tfvars
		a.auto.tfvars.json terraform.tfstate
		terraform.tfstate.backup .terraform.tfstate.lock.info node_modules/a sub/node_modules/b dist/c sub/dist/d
		logs/x/y.log store/sandbox-store.json store/layer`) {
		write(t, source, name, name)
	}
	write(t, source, "any-name", zipOf(t, "tfplan"))
	write(t, source, "kept-plan", zipOf(t, "tfplan"))
	write(t, source, "real.zip", zipOf(t, "readme"))
	entry := driver.File{
		Path: "/", Source: source, Exclude: []string{"node_modules/", "/dist", "logs/**/*.log", "!.env.example", "!kept-plan"},
	}
	require.Equal(t, []string{".env.example", "app.js", "kept-plan", "real.zip", "sub/dist/d"}, sentFiles(t, entry))
	require.Equal(t, []string{"app/.env"}, sentFiles(t, driver.File{
		Path: "/app/", Source: filepath.Join(source, ".env"),
	}), "a file that is named is sent")
	require.Error(t, files.CheckExclude("[a-"))
}

func TestHashFollowsWhatIsSentAndNothingElse(t *testing.T) {
	source := t.TempDir()
	hash := func() string {
		sum, err := files.Hash(driver.File{Source: source})
		require.NoError(t, err)
		return sum
	}
	write(t, source, "a", "1")
	require.Equal(t, "e1230c11a4bb5a480b077c38e4a4b8114319a15a5e471b281b4035f0cfb932ee", hash(), "state holds hashes")
	before := hash()
	write(t, source, "saved", zipOf(t, "tfplan"))
	write(t, source, "terraform.tfstate", "{}")
	require.NoError(t, os.Chmod(filepath.Join(source, "a"), 0o600))
	require.Equal(t, before, hash())

	seen := map[string]bool{before: true}
	for _, change := range []func() error{
		func() error { return os.WriteFile(filepath.Join(source, "a"), []byte("2"), 0) },
		func() error { return os.Chmod(filepath.Join(source, "a"), 0o700) },
		func() error { return os.Rename(filepath.Join(source, "a"), filepath.Join(source, "b")) },
		func() error { return os.Symlink("b", filepath.Join(source, "link")) },
		func() error { return os.Mkdir(filepath.Join(source, "empty"), 0o755) },
	} {
		require.NoError(t, change())
		require.NotContains(t, seen, hash())
		seen[hash()] = true
	}
	_, err := files.Hash(driver.File{Source: filepath.Join(source, "missing")})
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func archiveOf(headers ...tar.Header) []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, header := range append([]tar.Header{{Name: "top/", Typeflag: tar.TypeDir}}, headers...) {
		_ = archive.WriteHeader(&header)
	}
	_ = archive.Close()
	return buffer.Bytes()
}

// requireContained extracts archives one over another, next to a file that must stay out of reach.
func requireContained(t require.TestingT, archives ...[]byte) {
	parent, err := os.MkdirTemp("", "extract")
	require.NoError(t, err)
	defer os.RemoveAll(parent)
	parent, _ = filepath.EvalSymlinks(parent)
	destination := filepath.Join(parent, "destination")
	require.NoError(t, os.WriteFile(filepath.Join(parent, "a"), []byte("outside"), 0o644))
	for _, archive := range archives {
		_, _ = files.Extract(bytes.NewReader(archive), destination)
	}
	content, err := os.ReadFile(filepath.Join(parent, "a"))
	require.NoError(t, err)
	require.Equal(t, "outside", string(content))
	_ = filepath.WalkDir(parent, func(path string, _ fs.DirEntry, _ error) error {
		if resolved, err := filepath.EvalSymlinks(path); err == nil && path != parent && path != filepath.Join(parent, "a") {
			require.True(t, strings.HasPrefix(resolved+"/", destination+"/"), "%s leads to %s", path, resolved)
		}
		return nil
	})
}

func TestDownloadsNeverLeadOutside(t *testing.T) {
	name := rapid.StringMatching(`(top/|/|)((a|b|\.|\.\.)/){0,3}(a|b|\.|\.\.)`)
	archive := rapid.Custom(func(t *rapid.T) []byte {
		return archiveOf(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) tar.Header {
			return tar.Header{
				Typeflag: rapid.SampledFrom([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeSymlink, tar.TypeLink}).Draw(t, "type"),
				Name:     "top/" + name.Draw(t, "name"), Linkname: name.Draw(t, "target"),
			}
		}), 1, 5).Draw(t, "members")...)
	})
	rapid.Check(t, func(t *rapid.T) { requireContained(t, rapid.SliceOfN(archive, 1, 3).Draw(t, "archives")...) })

	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: "top/" + name, Linkname: target}
	}
	requireContained(t, archiveOf(link("self", "."), link("chain", "self/../a")), archiveOf(link("self/up", "../a")))
}

func FuzzExtract(f *testing.F) {
	f.Add(archiveOf(tar.Header{Typeflag: tar.TypeSymlink, Name: "top/l", Linkname: ".."}, tar.Header{Typeflag: tar.TypeReg, Name: "top/l/a"}))
	f.Fuzz(func(t *testing.T, archive []byte) { requireContained(t, archive) })
}

func TestABrokenDownloadKeepsTheOldFile(t *testing.T) {
	directory := t.TempDir()
	write(t, directory, "new/report", strings.Repeat("new", 1000))
	write(t, directory, "old/report", "old")
	var buffer bytes.Buffer
	require.NoError(t, files.Pack(&buffer, filepath.Join(directory, "new/report")))
	_, err := files.Extract(bytes.NewReader(buffer.Bytes()[:1500]), filepath.Join(directory, "old/report"))
	require.Error(t, err)
	require.Equal(t, []string{"report"}, sentFiles(t, driver.File{Path: "/", Source: filepath.Join(directory, "old")}))
	content, err := os.ReadFile(filepath.Join(directory, "old/report"))
	require.NoError(t, err)
	require.Equal(t, "old", string(content))
}
