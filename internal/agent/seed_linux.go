package agent

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
)

func seedAll(encoded string) error {
	var seeds []Seed
	if err := json.Unmarshal([]byte(encoded), &seeds); err != nil {
		return err
	}
	for _, seed := range seeds {
		if err := seed.plant(); err != nil {
			return fmt.Errorf("copying %s from the image: %w", seed.Image, err)
		}
	}
	return nil
}

// plant copies aside, so that the directory appears whole or not at all.
func (s Seed) plant() error {
	target, aside := filepath.Join(s.Volume, SeededDir), filepath.Join(s.Volume, ".seed-"+driver.RandomName(8))
	model, missing := filepath.EvalSymlinks(s.Image)
	if missing == nil && !inspect(model).Directory {
		return errors.New("it is a file, and a volume is a directory: choose another path")
	}
	if inspect(target).Directory {
		return nil
	}
	defer os.RemoveAll(aside)
	err := os.Mkdir(aside, 0o755)
	if err == nil && missing == nil {
		err = copyTree(model, aside)
	}
	if err == nil {
		err = syncPath(aside, unix.Syncfs)
	}
	if err == nil && os.Rename(aside, target) != nil && !inspect(target).Directory { // Another sandbox may have been first.
		err = errors.New("the copy could not be put in place")
	}
	return err
}

// copyTree keeps owners if it runs as root. As another user it leaves out what that user cannot read.
func copyTree(from, to string) error {
	buffer := make([]byte, transferBuffer)
	return filepath.WalkDir(from, func(name string, _ fs.DirEntry, err error) error {
		var header *tar.Header
		if err == nil {
			header, err = headerOf(name)
		}
		if err == nil && header != nil {
			err = copyEntry(header, filepath.Join(to, strings.TrimPrefix(name, from)), buffer)
		}
		if errors.Is(err, fs.ErrPermission) && os.Getuid() != 0 {
			return nil
		}
		return err
	})
}

func copyEntry(header *tar.Header, target string, buffer []byte) error {
	if os.Getuid() != 0 {
		header.Uid, header.Gid = os.Getuid(), os.Getgid()
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return errors.Join(os.MkdirAll(target, 0o700), chown(target, header), os.Chmod(target, header.FileInfo().Mode()|0o700))
	case tar.TypeSymlink:
		return create(target, header, nil, nil)
	case tar.TypeReg:
		content, err := os.Open(header.Name)
		if err != nil {
			return err
		}
		defer content.Close()
		return errors.Join(create(target, header, content, buffer), os.Chtimes(target, header.ModTime, header.ModTime))
	}
	return nil
}
