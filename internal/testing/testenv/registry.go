package testenv

import (
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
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

// InClusterRegistry returns the one that the cluster's nodes pull from.
func InClusterRegistry() *Registry { return &Registry{Host: ClusterRegistry} }

// Interceptor changes an answer before it is sent.
type Interceptor func(w http.ResponseWriter, request *http.Request, answer *httptest.ResponseRecorder)

// Intercept sets what is done to each later answer.
func (r *Registry) Intercept(intercept Interceptor) { r.interceptor.Store(&intercept) }

// Push uploads an image that has a shell and a few tools from the host, under the layers given.
func (r *Registry) Push(t testing.TB, repository string, config v1.Config, layers ...[]Member) string {
	t.Helper()
	return r.PushImage(t, repository, Image(t, config, append([][]Member{Toolbox(t)}, layers...)...))
}

// PushImage returns the image's reference.
func (r *Registry) PushImage(t testing.TB, repository string, image v1.Image) string {
	t.Helper()
	reference, err := name.ParseReference(r.Host + "/" + repository)
	require.NoError(t, err)
	require.NoError(t, remote.Write(reference, image, remote.WithAuth(&authn.Basic{Username: "user", Password: r.password})))
	return reference.String()
}
