//go:build linux

package local_test

import (
	"archive/tar"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/testing/testenv"
)

func TestLayersThatDependOnThoseBelow(t *testing.T) {
	h := newHost(t)
	registry := testenv.NewRegistry(t, "")
	lower := []testenv.Member{testenv.File("first", "shared"), {Header: tar.Header{Name: "closed/", Typeflag: tar.TypeDir, Mode: 0o750}}}
	upper := []testenv.Member{
		{Header: tar.Header{Name: "closed/second", Typeflag: tar.TypeLink, Linkname: "first"}},
		{Header: tar.Header{Name: "third", Typeflag: tar.TypeLink, Linkname: "./closed/second"}},
		{Header: tar.Header{Name: "far", Uid: 1000680000, Gid: 70000, Mode: 0o644}},
		testenv.File("tmp/implied", ""),
	}
	id := h.Boot(fromImage(registry.Push(t, "linked", v1.Config{}, lower, upper)))
	require.Equal(t, "sharedshared1777\n750\n", h.Sh(id, "cat /closed/second /third /tmp/implied /far; stat -c %a /tmp /closed"))
	if os.Geteuid() == 0 {
		require.Equal(t, "1000680000:70000\n", h.Sh(id, "stat -c %u:%g /far"))
	}

	lower[0].Content = "other"
	require.Equal(t, "other", h.Sh(h.Boot(fromImage(registry.Push(t, "other", v1.Config{}, lower, upper))), "cat /third"),
		"images share the upper layer")
	_, err := h.Create(t.Context(), fromImage(registry.Push(t, "broken", v1.Config{}, upper)))
	require.ErrorContains(t, err, "which the image does not have")

	opaque := append(testenv.Toolbox(t), testenv.File(".wh..wh..opq", ""))
	h.Sh(h.Boot(fromImage(registry.Push(t, "opaque", v1.Config{}, lower, opaque))), "test ! -e /first")
}

func TestAnImageOfMoreLayersThanAMountTakes(t *testing.T) {
	h := newHost(t)
	var layers [][]testenv.Member
	for index := range 160 {
		layers = append(layers, []testenv.Member{testenv.File(fmt.Sprint("n/", index), ""), testenv.File(fmt.Sprint("n/.wh.", index-2), "")})
	}
	require.Equal(t, "158\n159\n", h.Sh(h.Boot(fromImage(testenv.NewRegistry(t, "").Push(t, "deep", v1.Config{}, layers...))), "ls /n"))
}

func TestAnIndexGivesTheBuildThatEveryProcessorRuns(t *testing.T) {
	h := newHost(t)
	registry := testenv.NewRegistry(t, "")
	var index v1.ImageIndex = empty.Index
	for _, platform := range []v1.Platform{{Architecture: "s390x"}, {Architecture: runtime.GOARCH, Variant: "v4"},
		{Architecture: runtime.GOARCH}} {
		pushed, err := name.ParseReference(registry.Push(t, "build", v1.Config{
			Env: []string{"BUILD=" + platform.Architecture + platform.Variant},
		}))
		require.NoError(t, err)
		image, err := remote.Image(pushed)
		require.NoError(t, err)
		platform.OS = "linux"
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	tag, err := name.NewTag(registry.Host + "/build:all")
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(tag, index))
	require.Equal(t, runtime.GOARCH+"\n", h.Sh(h.Boot(fromImage(tag.String())), "echo $BUILD"))
}

func TestRegistriesThatMisbehave(t *testing.T) {
	h := newHost(t)
	registry := testenv.NewRegistry(t, "")
	spec := fromImage(registry.Push(t, "app:1", v1.Config{}))
	var drops atomic.Int64
	registry.Intercept(func(w http.ResponseWriter, request *http.Request, answer *httptest.ResponseRecorder) {
		if request.Method == http.MethodHead {
			w.Header().Del("Docker-Content-Digest")
		}
		if answer.Body.Len() > 100<<10 && drops.Add(1) <= 2 {
			answer.Body.Truncate(50 << 10)
		}
	})
	h.Boot(spec)
	require.EqualValues(t, 3, drops.Load())

	for status, boots := range map[int]bool{http.StatusTooManyRequests: true, http.StatusBadGateway: true, http.StatusNotFound: false} {
		registry.Intercept(func(_ http.ResponseWriter, request *http.Request, answer *httptest.ResponseRecorder) {
			if strings.Contains(request.URL.Path, "/manifests/") {
				answer.Code = status
			}
		})
		_, err := h.with(func(*local.Config) {}).Create(t.Context(), spec)
		require.Equal(t, boots, err == nil, "%d: %v", status, err)
	}
	registry.Close()
	h.with(func(*local.Config) {}).Boot(spec)
}
