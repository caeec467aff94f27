package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	ocitypes "github.com/google/go-containerregistry/pkg/v1/types"
	corev1 "k8s.io/api/core/v1"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/image"
	"terraform-provider-sandbox/internal/support/endpoint"
)

// mostLayers is well within what runtimes mount. A capture that would have more is merged into one.
const mostLayers = 64

func (p *Platform) registryOptions(ctx context.Context) []remote.Option {
	return []remote.Option{
		remote.WithContext(ctx), remote.WithUserAgent(p.config.UserAgent), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithTransport(endpoint.TLSOnly(remote.DefaultTransport)),
	}
}

func hasCode(err error, code transport.ErrorCode) bool {
	refusal, ok := errors.AsType[*transport.Error](err)
	return ok && slices.ContainsFunc(refusal.Errors, func(reason transport.Diagnostic) bool { return reason.Code == code })
}

func registryFailed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w. The provider reaches registries itself, with the credentials of docker login", doing, err)
}

// baseImage returns the very image that a sandbox's node runs, which its tag may have left since.
func (p *Platform) baseImage(ctx context.Context, c *cluster, sandbox *sandboxObject) (v1.Image, error) {
	reference, err := p.baseReference(ctx, c, sandbox)
	if err != nil {
		return nil, err
	}
	platform := remote.WithPlatform(v1.Platform{OS: "linux", Architecture: sandbox.boot().Architecture})
	image, err := remote.Image(reference, append(p.registryOptions(ctx), platform)...)
	return image, registryFailed("reading "+reference.String(), err)
}

func (p *Platform) baseReference(ctx context.Context, c *cluster, sandbox *sandboxObject) (name.Reference, error) {
	if id := sandbox.record().Checkpoint; id != "" {
		all, err := p.allCheckpoints(ctx)
		checkpoint, findErr := driver.CheckpointRef{ID: id}.Find(all)
		if err != nil || findErr != nil {
			return nil, cmp.Or(err, fmt.Errorf("the registry no longer has the checkpoint %s that the sandbox booted from", id))
		}
		return p.tagOf(ctx, checkpoint)
	}
	reference := sandbox.record().Image
	err := c.awaitPod(ctx, sandbox.Name, func(pod *corev1.Pod) (bool, error) {
		if pod == nil || failureOf(pod) != "" {
			return false, driver.ErrNotRunning
		}
		statuses := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
		index := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name != loaderContainer && s.ImageID != "" })
		if index >= 0 && strings.Contains(statuses[index].ImageID, "@") { // An image that was put on the node by hand has no digest.
			reference = statuses[index].ImageID
		}
		return index >= 0, nil
	})
	if err != nil {
		return nil, err
	}
	return name.ParseReference(reference)
}

// ImageCommand asks the registry once for each sandbox: the pod's own command is the agent.
func (p *Platform) ImageCommand(ctx context.Context, id string) (*driver.ImageCommand, error) {
	c, sandbox, err := p.object(ctx, id)
	if err != nil {
		return nil, err
	}
	if known := annotation[*driver.ImageCommand](sandbox.ObjectMeta, commandKey); known != nil {
		return known, nil
	}
	base, err := p.baseImage(ctx, c, sandbox)
	if err != nil {
		return nil, err
	}
	config, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	command := image.Command(config.Config)
	return &command, p.change(ctx, id, annotate(fields{commandKey: encode(command)}))
}

// captureImage keeps the new layer in a directory, so that the sandbox is paused no longer than it takes to read.
func (p *Platform) captureImage(ctx context.Context, id, directory string) (v1.Image, error) {
	c, sandbox, err := p.object(ctx, id)
	if err != nil {
		return nil, err
	}
	layer, err := spoolLayer(filepath.Join(directory, "changes"), func(to io.Writer) error {
		return p.agentOf(id).Capture(ctx, sandbox.record().OwnDirs, to)
	})
	if err != nil {
		return nil, err
	}
	captured, err := p.baseImage(ctx, c, sandbox)
	if err == nil {
		captured, err = mutate.AppendLayers(captured, layer)
	}
	if err == nil {
		captured, err = squash(captured, filepath.Join(directory, "merged"))
	}
	if err != nil {
		return nil, err
	}
	return mutate.ConfigMediaType(mutate.MediaType(captured, ocitypes.OCIManifestSchema1), ocitypes.OCIConfigJSON), nil
}

func spoolLayer(path string, write func(io.Writer) error) (v1.Layer, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return nil, err
	}
	return tarball.LayerFromFile(path, tarball.WithMediaType(ocitypes.OCILayer))
}

// squash returns an image with few enough layers as it is.
func squash(whole v1.Image, path string) (v1.Image, error) {
	config, err := whole.ConfigFile()
	if err != nil || len(config.RootFS.DiffIDs) <= mostLayers {
		return whole, err
	}
	merged, err := spoolLayer(path, func(to io.Writer) error {
		files := mutate.Extract(whole)
		defer files.Close()
		_, err := io.Copy(to, files)
		return err
	})
	if err != nil {
		return nil, err
	}
	config.RootFS.DiffIDs, config.History = nil, nil
	bare, err := mutate.ConfigFile(empty.Image, config)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(bare, merged)
}
