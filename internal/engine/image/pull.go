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
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/dustin/go-humanize"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/hashicorp/terraform-plugin-log/tflog"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/engine/supervisor"
	imageformat "terraform-provider-sandbox/internal/formats/image"
	"terraform-provider-sandbox/internal/support/wire"
)

const (
	parallelLayers = 3
	layerAttempts  = 4
	// unpacking is part of the names of layers and records. Change it with how layers are unpacked, so that caches are made anew.
	unpacking = "2"
)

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
	if denied(err) {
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

// recordPath returns the file that holds the disk of a digest, or of a tag when it was last pulled.
func (p *Puller) recordPath(key string) string {
	return p.supervisor.Store.Path("images", fmt.Sprintf("%x.json", sha256.Sum256([]byte(unpacking+key))))
}

func (p *Puller) cached(key string) (store.Disk, bool) {
	disk, err := store.Read[store.Disk](p.recordPath(key))
	return disk, err == nil && !slices.ContainsFunc(disk.Layers, p.missing)
}

// pull falls back on what a tag last was, unless the registry denies that the image exists for this user.
func (p *Puller) pull(ctx context.Context, text string) (store.Disk, error) {
	reference, err := name.ParseReference(text)
	if err != nil {
		return store.Disk{}, err
	}
	last, haveLast := p.cached(reference.Name())
	digest, err := p.resolve(ctx, reference, haveLast)
	if err != nil && haveLast && !denied(err) && ctx.Err() == nil {
		tflog.Warn(ctx, "The registry does not answer, so the cached image is used", map[string]any{"image": text, "error": err.Error()})
		return last, nil
	}
	if err != nil {
		return store.Disk{}, err
	}
	disk, found := p.cached(digest)
	if !found {
		image, err := p.image(ctx, reference.Context().Digest(digest))
		if err == nil {
			disk, err = p.fetch(ctx, text, image)
		}
		if disk.Digest = digest; err == nil {
			err = store.Write(p.recordPath(digest), disk, false)
		}
		if err != nil {
			return disk, err
		}
	}
	return disk, store.Write(p.recordPath(reference.Name()), disk, false)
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
	disk := store.Disk{Env: config.Config.Env, Workdir: config.Config.WorkingDir, Command: imageformat.Command(config.Config)}
	group, pulling := errgroup.WithContext(ctx)
	group.SetLimit(parallelLayers)
	for index, layer := range layers {
		diffID := config.RootFS.DiffIDs[index]
		id := layerID(diffID)
		repeated := slices.Contains(disk.Layers, id)
		disk.Layers = append(disk.Layers, id)
		if repeated || !p.missing(id) {
			continue
		}
		group.Go(func() error {
			size, _ := layer.Size()
			title := fmt.Sprintf("%s: layer %d of %d (%s)", reference, index+1, len(layers), humanize.Bytes(uint64(size)))
			tflog.Info(ctx, "Pulling "+title)
			attempt := func() (struct{}, error) { return struct{}{}, p.importLayer(pulling, id, diffID, layer) }
			if _, err := backoff.Retry(pulling, attempt, backoff.WithMaxTries(layerAttempts), backoff.WithMaxElapsedTime(0)); err != nil {
				return fmt.Errorf("layer %d: %w", index+1, err)
			}
			tflog.Info(ctx, "Pulled "+title)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return disk, err
	}
	disk.Layers, err = p.supervisor.AssembleImage(ctx, disk.Layers)
	return disk, err
}

// layerID is short, to fit many layers in one mount's options.
func layerID(diffID v1.Hash) string {
	sum := sha256.Sum256([]byte(unpacking + diffID.String()))
	return "i" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:21])
}

// importLayer marks as permanent the errors that another download would not mend.
func (p *Puller) importLayer(ctx context.Context, id string, diffID v1.Hash, layer v1.Layer) error {
	tar, err := layer.Uncompressed()
	if denied(err) {
		return backoff.Permanent(err)
	}
	if err != nil {
		return err
	}
	defer tar.Close()
	if err = p.supervisor.ImportLayer(ctx, id, &verifier{from: tar, sum: sha256.New(), want: diffID}); wire.Refused(err) {
		return backoff.Permanent(err)
	}
	return err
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
