package testenv

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/require"
)

// Registry is an OCI registry on loopback.
type Registry struct {
	Host string
	// BlobReads counts the downloads of layers and configurations.
	BlobReads atomic.Int64
	password  string
	// Close takes the registry down.
	Close       func()
	interceptor atomic.Pointer[Interceptor]
}

// NewRegistry starts a registry. With a password, it admits only "user" with it.
func NewRegistry(t testing.TB, password string) *Registry {
	t.Helper()
	r := &Registry{password: password}
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, given, _ := request.BasicAuth(); password != "" && given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/blobs/") {
			r.BlobReads.Add(1)
		}
		answer := httptest.NewRecorder()
		inner.ServeHTTP(answer, request)
		maps.Copy(w.Header(), answer.Header())
		if intercept := r.interceptor.Load(); intercept != nil {
			(*intercept)(w, request, answer)
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	t.Cleanup(server.Close)
	r.Close = server.Close
	r.Host = strings.TrimPrefix(server.URL, "http://")
	return r
}

// Interceptor changes an answer before it is sent.
type Interceptor func(w http.ResponseWriter, request *http.Request, answer *httptest.ResponseRecorder)

// Intercept sets what is done to each later answer.
func (r *Registry) Intercept(intercept Interceptor) { r.interceptor.Store(&intercept) }

// Member is one entry of a layer.
type Member struct {
	tar.Header
	Content string
}

// File gives a member that is a regular file.
func File(name, content string) Member {
	return Member{tar.Header{Name: name, Mode: 0o755}, content}
}

// Push uploads an image that has a shell and a few tools from the host, under the layers given.
func (r *Registry) Push(t testing.TB, repository string, config v1.Config, layers ...[]Member) string {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	require.NoError(t, err)
	for _, members := range append([][]Member{Toolbox(t)}, layers...) {
		image, err = mutate.AppendLayers(image, layer(t, members))
		require.NoError(t, err)
	}
	reference, err := name.ParseReference(r.Host + "/" + repository)
	require.NoError(t, err)
	require.NoError(t, remote.Write(reference, image, remote.WithAuth(&authn.Basic{Username: "user", Password: r.password})))
	return reference.String()
}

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
	made, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(buffer.Bytes())), nil })
	require.NoError(t, err)
	return made
}

// Toolbox returns a layer with a shell and a few tools from the host.
func Toolbox(t testing.TB) []Member {
	t.Helper()
	members := []Member{{Header: tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}}}
	added := map[string]bool{}
	add := func(inImage, onHost string) {
		content, err := os.ReadFile(onHost)
		require.NoError(t, err)
		if !added[inImage] {
			added[inImage] = true
			members = append(members, File(inImage, string(content)))
		}
	}
	for tool := range strings.FieldsSeq("sh cat ls stat sleep true head mkdir split seq") {
		path, err := exec.LookPath(tool)
		require.NoError(t, err)
		add(filepath.Join("bin", tool), path)
		libraries, _ := exec.Command("ldd", path).Output()
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			add(library[1:], library)
		}
	}
	return members
}
