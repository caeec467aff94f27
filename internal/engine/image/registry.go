package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"terraform-provider-sandbox/internal/support/endpoint"
)

// cachedTagTimeout is how long a registry has to say where a tag points, when the answer of last time would do.
const cachedTagTimeout = 5 * time.Second

func (p *Puller) options(ctx context.Context) []remote.Option {
	return []remote.Option{
		remote.WithContext(ctx), remote.WithUserAgent(p.userAgent), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithTransport(endpoint.TLSOnly(remote.DefaultTransport)),
	}
}

// denied reports whether a registry has said that the image is missing or closed to the user.
func denied(err error) bool {
	refusal, ok := errors.AsType[*transport.Error](err)
	return ok && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, refusal.StatusCode)
}

// resolve returns the digest that a reference stands for.
func (p *Puller) resolve(ctx context.Context, reference name.Reference, haveCached bool) (string, error) {
	if pinned, ok := reference.(name.Digest); ok {
		return pinned.DigestStr(), nil
	}
	options := p.options(ctx)
	if haveCached {
		ctx, cancel := context.WithTimeout(ctx, cachedTagTimeout)
		defer cancel()
		options = append(p.options(ctx), remote.WithRetryBackoff(remote.Backoff{Steps: 1}))
	}
	// Registries do not count a HEAD against their pull limits, but not all of them answer it with the digest.
	head, err := remote.Head(reference, options...)
	if err == nil {
		return head.Digest.String(), nil
	}
	if denied(err) {
		return "", err
	}
	manifest, err := remote.Get(reference, options...)
	if err != nil {
		return "", err
	}
	return manifest.Digest.String(), nil
}

// image returns what a digest names or, from an index, the image for this host.
func (p *Puller) image(ctx context.Context, reference name.Digest) (v1.Image, error) {
	manifest, err := remote.Get(reference, p.options(ctx)...)
	if err != nil {
		return nil, err
	}
	if !manifest.MediaType.IsIndex() {
		return manifest.Image()
	}
	chosen, _, err := chooseManifest(manifest.Manifest)
	if err != nil {
		return nil, err
	}
	return p.image(ctx, reference.Context().Digest(chosen.Digest.String()))
}

// chooseManifest picks the entry of an index that is for this host, and reports whether another fits as well.
func chooseManifest(encoded []byte) (chosen v1.Descriptor, rivals bool, err error) {
	index, err := v1.ParseIndexManifest(bytes.NewReader(encoded))
	if err != nil {
		return chosen, false, err
	}
	candidates := slices.DeleteFunc(index.Manifests, func(listed v1.Descriptor) bool {
		return listed.Platform != nil && (listed.Platform.OS != "linux" || listed.Platform.Architecture != runtime.GOARCH)
	})
	if len(candidates) == 0 {
		return chosen, false, fmt.Errorf("it has no build for linux/%s, which this host is", runtime.GOARCH)
	}
	// The lowest variant runs on every processor. An entry that names no platform is the last resort.
	rank := func(listed v1.Descriptor) string {
		if listed.Platform == nil {
			return "z"
		}
		return listed.Platform.Variant
	}
	chosen = slices.MinFunc(candidates, func(a, b v1.Descriptor) int { return strings.Compare(rank(a), rank(b)) })
	rivals = slices.ContainsFunc(candidates,
		func(other v1.Descriptor) bool { return rank(other) == rank(chosen) && other.Digest != chosen.Digest })
	return chosen, rivals, nil
}
