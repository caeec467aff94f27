package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/store"
)

// Digest returns the ID of an image in an archive or in the Docker daemon, or driver.ErrNotFound.
func Digest(ctx context.Context, reference string) (string, error) {
	if name, inDaemon := strings.CutPrefix(reference, driver.DockerDaemon); inDaemon {
		return daemonImageID(ctx, name)
	}
	image, err := openArchive(reference)
	if err != nil {
		return "", err
	}
	id, err := image.ConfigName()
	return id.String(), err
}

// Load returns the disk of an image in an archive or in the Docker daemon. If planned is set, that must still be its digest.
func (p *Puller) Load(ctx context.Context, reference, planned string) (store.Disk, error) {
	if disk, found := p.cached(planned); found {
		return disk, nil
	}
	digest, err := Digest(ctx, reference)
	if err == nil && planned != "" && digest != planned {
		err = fmt.Errorf("%s has been built again since the plan: apply again", reference)
	}
	if err != nil {
		return store.Disk{}, err
	}
	unlock, err := p.supervisor.Lock(ctx, "image "+digest)
	if err != nil {
		return store.Disk{}, err
	}
	defer unlock()
	disk, found := p.cached(digest)
	if found {
		return disk, nil
	}
	if disk, err = p.load(ctx, reference, digest); err != nil {
		return disk, fmt.Errorf("loading %s: %w", reference, err)
	}
	disk.Digest = digest
	return disk, store.Write(p.recordPath(digest), disk, false)
}

func (p *Puller) load(ctx context.Context, reference, digest string) (store.Disk, error) {
	archive := reference
	if strings.HasPrefix(reference, driver.DockerDaemon) {
		directory, err := os.MkdirTemp("", "sandbox-image")
		if err != nil {
			return store.Disk{}, err
		}
		defer os.RemoveAll(directory)
		file := filepath.Join(directory, "image.tar")
		if _, err := docker(ctx, "image", "save", "--output", file, digest); err != nil {
			return store.Disk{}, err
		}
		archive = driver.DockerArchive + file
	}
	image, err := openArchive(archive)
	if err != nil {
		return store.Disk{}, err
	}
	return p.fetch(ctx, reference, image)
}

// docker runs the CLI, which knows the user's context, socket and credentials.
func docker(ctx context.Context, args ...string) (string, error) {
	printed, err := exec.CommandContext(ctx, "docker", args...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return "", fmt.Errorf("docker %s failed: %s", strings.Join(args[:2], " "), bytes.TrimSpace(exit.Stderr))
	}
	if err != nil {
		return "", fmt.Errorf(`the docker CLI cannot be run (%s): install it, or save the image and use "docker-archive:"`, err.Error())
	}
	return strings.TrimSpace(string(printed)), nil
}

// daemonImageID tells a missing image from a daemon that does not answer by asking it for something else.
func daemonImageID(ctx context.Context, name string) (string, error) {
	id, err := docker(ctx, "image", "inspect", "--format", "{{.Id}}", "--", name)
	if err == nil {
		return id, nil
	}
	if _, daemonErr := docker(ctx, "system", "info", "--format", "{{.ID}}"); daemonErr != nil {
		return "", err
	}
	return "", fmt.Errorf("the image %s was %w in the Docker daemon: build it first", name, driver.ErrNotFound)
}
