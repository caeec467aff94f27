package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/moby/go-archive/compression"

	"terraform-provider-sandbox/internal/client/driver"
)

// maxManifest is the most that registries take.
const maxManifest = 4 << 20

func openArchive(reference string) (image v1.Image, err error) {
	_, path, _ := strings.Cut(reference, ":")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the archive %s was %w: correct its path, or build it first", path, driver.ErrNotFound)
	}
	how := `write it with "docker save", or name one in the OCI layout with "oci-archive:"`
	if strings.HasPrefix(reference, driver.DockerArchive) {
		image, err = tarball.Image(archive(path).open, nil)
	} else {
		how = `write it with "--output type=oci", or name one from "docker save" with "docker-archive:"`
		image, err = archive(path).image("index.json")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not an archive of one image (%w): %s", path, err, how)
	}
	return image, nil
}

// archive is the path of a tar, which may be compressed.
type archive string

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// open returns a plain file as it is, so that a tar reader can seek past the layers.
func (a archive) open() (io.ReadCloser, error) {
	file, err := os.Open(string(a))
	if err != nil {
		return nil, err
	}
	head := make([]byte, 16)
	if _, _ = file.ReadAt(head, 0); compression.Detect(head) == compression.None {
		return file, nil
	}
	plain, err := compression.DecompressStream(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return readCloser{plain, func() error { return errors.Join(plain.Close(), file.Close()) }}, nil
}

func (a archive) member(name string) (io.ReadCloser, error) {
	file, err := a.open()
	if err != nil {
		return nil, err
	}
	for reader := tar.NewReader(file); ; {
		header, err := reader.Next()
		if err != nil {
			_ = file.Close()
			return nil, fmt.Errorf("looking for %s: %w", name, err)
		}
		if path.Clean(header.Name) == name {
			return readCloser{reader, file.Close}, nil
		}
	}
}

func (a archive) read(name string) ([]byte, error) {
	member, err := a.member(name)
	if err != nil {
		return nil, err
	}
	defer member.Close()
	return io.ReadAll(io.LimitReader(member, maxManifest))
}

func blobPath(digest v1.Hash) string { return path.Join("blobs", digest.Algorithm, digest.Hex) }

// maxIndexes bounds how deep an archive's indexes nest. Builders write two.
const maxIndexes = 4

// image follows an index of the OCI layout down to the image for this host.
func (a archive) image(name string) (v1.Image, error) {
	for range maxIndexes {
		index, err := a.read(name)
		if err != nil {
			return nil, err
		}
		chosen, rivals, err := chooseManifest(index)
		if err == nil && rivals {
			err = errors.New("it has several")
		}
		if err != nil {
			return nil, err
		}
		if name = blobPath(chosen.Digest); !chosen.MediaType.IsIndex() {
			return partial.CompressedToImage(archivedImage{blob{a, chosen}})
		}
	}
	return nil, errors.New("its indexes nest too deep")
}

// blob is a partial.CompressedLayer in an archive.
type blob struct {
	in         archive
	descriptor v1.Descriptor
}

func (b blob) Digest() (v1.Hash, error)            { return b.descriptor.Digest, nil }
func (b blob) Size() (int64, error)                { return b.descriptor.Size, nil }
func (b blob) MediaType() (types.MediaType, error) { return b.descriptor.MediaType, nil }
func (b blob) Compressed() (io.ReadCloser, error)  { return b.in.member(blobPath(b.descriptor.Digest)) }

// archivedImage is a partial.CompressedImageCore, given its manifest.
type archivedImage struct{ blob }

func (i archivedImage) RawManifest() ([]byte, error) { return i.in.read(blobPath(i.descriptor.Digest)) }

func (i archivedImage) RawConfigFile() ([]byte, error) {
	manifest, err := partial.Manifest(i)
	if err != nil {
		return nil, err
	}
	return i.in.read(blobPath(manifest.Config.Digest))
}

func (i archivedImage) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	manifest, err := partial.Manifest(i)
	if err != nil {
		return nil, err
	}
	index := slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool { return layer.Digest == digest })
	if index < 0 {
		return nil, fmt.Errorf("it has no layer %s", digest)
	}
	return blob{i.in, manifest.Layers[index]}, nil
}
