// Package image pulls OCI images into a store's layer cache. It runs in the provider, which
// has the user's registry credentials and Terraform's log.
package image

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local/store"
	"terraform-provider-sandbox/internal/client/local/supervisor"
)

const parallelLayers = 3

// Puller looks each reference up once, so that one Terraform run sees one image for a tag.
type Puller struct {
	supervisor supervisor.Client
	userAgent  string

	mu     sync.Mutex
	pulled map[string]store.Disk
}

// NewPuller pulls into a supervisor's store.
func NewPuller(into supervisor.Client, userAgent string) *Puller {
	return &Puller{supervisor: into, userAgent: userAgent, pulled: map[string]store.Disk{}}
}

func (p *Puller) known(reference string) (store.Disk, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	disk, ok := p.pulled[reference]
	return disk, ok
}

// Pull gives the disk of an image, with all its layers in the store.
func (p *Puller) Pull(ctx context.Context, reference string) (store.Disk, error) {
	if disk, ok := p.known(reference); ok {
		return disk, nil
	}
	unlock, err := p.supervisor.Lock(ctx, "image "+reference)
	if err != nil {
		return store.Disk{}, err
	}
	defer unlock()
	if disk, ok := p.known(reference); ok {
		return disk, nil
	}
	disk, err := p.pull(ctx, reference)
	if refusal, ok := errors.AsType[*transport.Error](err); ok && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, refusal.StatusCode) {
		err = fmt.Errorf("the registry has no such image, or does not let you read it: check the name and tag, or run docker login (%w)", err)
	}
	if err != nil {
		return disk, fmt.Errorf("pulling %s: %w", reference, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pulled[reference] = disk
	return disk, nil
}

func (p *Puller) pull(ctx context.Context, text string) (store.Disk, error) {
	reference, err := name.ParseReference(text)
	if err != nil {
		return store.Disk{}, err
	}
	options := []remote.Option{
		remote.WithContext(ctx), remote.WithUserAgent(p.userAgent), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}),
		remote.WithTransport(client.TLSOnly(remote.DefaultTransport)),
	}
	digest := reference.Identifier()
	if _, pinned := reference.(name.Digest); !pinned {
		// Registries do not count a HEAD against their pull limits.
		head, err := remote.Head(reference, options...)
		if err != nil {
			return store.Disk{}, err
		}
		digest = head.Digest.String()
	}
	record := p.supervisor.Store.Path("images", strings.ReplaceAll(digest, ":", "-")+".json")
	if disk, err := store.Read[store.Disk](record); err == nil && !slices.ContainsFunc(disk.Layers, p.missing) {
		return disk, nil
	}
	image, err := remote.Image(reference.Context().Digest(digest), options...)
	if err != nil {
		return store.Disk{}, err
	}
	disk, err := p.fetch(ctx, text, image)
	if err != nil {
		return disk, err
	}
	return disk, store.Write(record, disk, false)
}

func (p *Puller) missing(layer string) bool {
	// Touching the layer keeps it from being swept before it is used.
	return os.Chtimes(p.supervisor.Store.Path("layers", layer), time.Now(), time.Now()) != nil
}

func (p *Puller) fetch(ctx context.Context, reference string, image v1.Image) (store.Disk, error) {
	config, err := image.ConfigFile()
	if err != nil {
		return store.Disk{}, err
	}
	if config.Architecture != "" && (config.OS != "linux" || config.Architecture != runtime.GOARCH) {
		return store.Disk{}, fmt.Errorf("it is built for %s/%s, and this host is linux/%s", config.OS, config.Architecture, runtime.GOARCH)
	}
	layers, err := image.Layers()
	if err != nil {
		return store.Disk{}, err
	}
	if len(layers) == 0 || len(layers) != len(config.RootFS.DiffIDs) {
		return store.Disk{}, errors.New("it has no layers, or is not a container image")
	}
	disk := store.Disk{Env: config.Config.Env, Workdir: config.Config.WorkingDir}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLayers)
	for index, layer := range layers {
		diffID := config.RootFS.DiffIDs[index]
		id := layerID(diffID)
		repeated := slices.Contains(disk.Layers, id)
		// An overlay takes a directory only once, and only the topmost use shows.
		disk.Layers = append(slices.DeleteFunc(disk.Layers, func(other string) bool { return other == id }), id)
		if repeated || !p.missing(id) {
			continue
		}
		group.Go(func() error {
			size, _ := layer.Size()
			title := fmt.Sprintf("%s: layer %d of %d (%s)", reference, index+1, len(layers), humanize.Bytes(uint64(size)))
			tflog.Info(ctx, "Pulling "+title)
			if err := p.importLayer(ctx, id, diffID, layer); err != nil {
				return fmt.Errorf("layer %d: %w", index+1, err)
			}
			tflog.Info(ctx, "Pulled "+title)
			return nil
		})
	}
	return disk, group.Wait()
}

// layerID is short, to fit many layers in one mount's options.
func layerID(diffID v1.Hash) string {
	sum := sha256.Sum256([]byte(diffID.String()))
	return "i" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:21])
}

func (p *Puller) importLayer(ctx context.Context, id string, diffID v1.Hash, layer v1.Layer) error {
	tar, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer tar.Close()
	return p.supervisor.ImportLayer(ctx, id, &verifier{from: tar, sum: sha256.New(), want: diffID})
}

// verifier fails at the end of a layer that is not what its image claims. The cache is shared,
// so one image must not be able to plant a layer for another.
type verifier struct {
	from io.Reader
	sum  hash.Hash
	want v1.Hash
}

func (v *verifier) Read(into []byte) (int, error) {
	count, err := v.from.Read(into)
	v.sum.Write(into[:count])
	if errors.Is(err, io.EOF) && hex.EncodeToString(v.sum.Sum(nil)) != v.want.Hex {
		err = fmt.Errorf("its contents do not have the digest %s that the image gives", v.want)
	}
	return count, err
}
