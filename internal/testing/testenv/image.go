package testenv

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/driver"
)

// Member is one entry of a layer.
type Member struct {
	tar.Header
	Content string
}

// File returns a member that is a regular file.
func File(name, content string) Member { return Member{tar.Header{Name: name, Mode: 0o755}, content} }

// Dir returns a member that is a directory.
func Dir(name string, mode int64, owner int) Member {
	return Member{Header: tar.Header{Name: name + "/", Typeflag: tar.TypeDir, Mode: mode, Uid: owner, Gid: owner}}
}

// Link returns a member that is a symbolic link.
func Link(name, target string) Member {
	return Member{Header: tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}}
}

// Image returns an image for this host that has only the layers given.
func Image(t testing.TB, config v1.Config, layers ...[]Member) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	require.NoError(t, err)
	for _, members := range layers {
		image, err = mutate.AppendLayers(image, layer(t, members))
		require.NoError(t, err)
	}
	return image
}

// compressedBelow is the size above which compressing a layer would slow the tests down.
const compressedBelow = 8 << 20

func layer(t testing.TB, members []Member) v1.Layer {
	t.Helper()
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for _, member := range members {
		member.Size = int64(len(member.Content))
		require.NoError(t, writer.WriteHeader(&member.Header))
		_, err := io.WriteString(writer, member.Content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	if buffer.Len() > compressedBelow {
		return static.NewLayer(buffer.Bytes(), types.DockerUncompressedLayer)
	}
	made, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(buffer.Bytes())), nil })
	require.NoError(t, err)
	return made
}

// SaveOCI writes an archive in the OCI layout, and returns its reference.
func SaveOCI(t testing.TB, images ...v1.Image) string {
	t.Helper()
	directory := t.TempDir()
	written, err := layout.Write(filepath.Join(directory, "layout"), empty.Index)
	require.NoError(t, err)
	for _, image := range images {
		require.NoError(t, written.AppendImage(image))
	}
	Sh(t, "cd "+shellescape.Quote(directory)+" && tar -cf image.tar -C layout . && rm -r layout")
	return driver.OCIArchive + filepath.Join(directory, "image.tar")
}

// SaveDocker writes an archive as "docker save" does, and returns its reference.
func SaveDocker(t testing.TB, path string, image v1.Image) string {
	t.Helper()
	require.NoError(t, tarball.WriteToFile(path, name.MustParseReference("app:latest"), image))
	return driver.DockerArchive + path
}

// Toolbox returns a layer with a shell and a few tools from the host.
func Toolbox(t testing.TB) []Member {
	t.Helper()
	return append(Programs(t, "sh", "cat", "ls", "stat", "sleep", "true", "head", "mkdir", "split", "seq"), Dir("tmp", 0o1777, 0))
}

// Programs returns some of the host's programs in /bin, with their libraries.
func Programs(t testing.TB, names ...string) []Member {
	t.Helper()
	copied := hostCopy{t: t, added: map[string]bool{}}
	for _, program := range names {
		path, err := exec.LookPath(program)
		require.NoError(t, err)
		copied.addProgram(filepath.Join("bin", filepath.Base(program)), path)
	}
	return copied.members
}

// HostFiles returns the files of the host that some patterns match, at the same paths, with the libraries of the programs among them.
func HostFiles(t testing.TB, patterns ...string) []Member {
	t.Helper()
	copied := hostCopy{t: t, added: map[string]bool{}}
	for _, pattern := range patterns {
		roots, _ := filepath.Glob(pattern)
		for _, root := range roots {
			require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
				if info, statErr := os.Stat(path); statErr == nil && info.Mode().IsRegular() && !strings.HasSuffix(path, ".a") {
					copied.addProgram(path[1:], path)
				}
				return err
			}))
		}
	}
	return copied.members
}

type hostCopy struct {
	t       testing.TB
	added   map[string]bool
	members []Member
}

func (c *hostCopy) add(inImage, onHost string) (content string) {
	if !c.added[inImage] {
		read, err := os.ReadFile(onHost)
		require.NoError(c.t, err)
		content, c.added[inImage] = string(read), true
		c.members = append(c.members, File(inImage, content))
	}
	return content
}

func (c *hostCopy) addProgram(inImage, onHost string) {
	if !strings.HasPrefix(c.add(inImage, onHost), elf.ELFMAG) {
		return
	}
	libraries, _ := exec.Command("ldd", onHost).Output()
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
		c.add(library[1:], library)
	}
}
