package files

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Extract writes a tar's one top-level entry to destination: a directory's contents go into it,
// and a file becomes it, or goes into it if it is a directory. The tar comes from a sandbox and
// is not trusted: nothing is written outside, and links that lead outside are left out and listed.
func Extract(from io.Reader, destination string) (skipped []string, err error) {
	archive := tar.NewReader(from)
	top, err := archive.Next()
	if errors.Is(err, io.EOF) {
		return nil, errors.New("it is not a regular file or a directory")
	}
	if err != nil {
		return nil, err
	}
	directory, name := destination, path.Base(top.Name)
	if info, err := os.Stat(destination); top.Typeflag != tar.TypeDir && (err != nil || !info.IsDir()) &&
		!strings.HasSuffix(destination, "/") {
		directory, name = filepath.Dir(destination), filepath.Base(destination)
	}
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(directory)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	x := extraction{root: root, prefix: path.Clean(top.Name) + "/", directories: map[string]bool{".": true}, buffer: make([]byte, 256<<10)}
	if top.Typeflag != tar.TypeDir {
		return nil, x.writeFile(name, top, archive)
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return x.skipped, nil
		}
		if err == nil {
			err = x.add(header, archive)
		}
		if err != nil {
			return x.skipped, err
		}
	}
}

type extraction struct {
	root        *os.Root
	prefix      string
	directories map[string]bool // Known to be real directories, not links.
	buffer      []byte
	skipped     []string
}

func (x *extraction) relative(member string) (string, error) {
	name, inside := strings.CutPrefix(path.Clean(member), x.prefix)
	if !inside || !filepath.IsLocal(name) {
		return "", fmt.Errorf("the sandbox sent %q, which is outside the directory asked for", member)
	}
	return name, nil
}

func (x *extraction) add(header *tar.Header, content io.Reader) error {
	name, err := x.relative(header.Name)
	if err != nil {
		return err
	}
	if err := x.makeDirectory(path.Dir(name)); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return x.makeDirectory(name)
	case tar.TypeReg:
		return x.writeFile(name, header, content)
	case tar.TypeSymlink:
		// Only a clean target can be judged as text: in "a/../b", a may itself be a link.
		target := path.Clean(header.Linkname)
		if path.IsAbs(target) || strings.ContainsAny(target, `\:`) || !filepath.IsLocal(path.Join(path.Dir(name), target)) {
			x.skipped = append(x.skipped, name)
			return nil
		}
		return x.replace(name, func(temporary string) error { return x.root.Symlink(target, temporary) })
	case tar.TypeLink:
		return x.copyLinked(name, header)
	}
	return nil
}

// copyLinked copies what a hard link names: linking could move a symbolic link to where it leads outside.
func (x *extraction) copyLinked(name string, header *tar.Header) error {
	original, err := x.relative(header.Linkname)
	if err != nil {
		return err
	}
	content, err := x.root.Open(original)
	if err != nil {
		return err
	}
	defer content.Close()
	return x.writeFile(name, header, content)
}

func (x *extraction) makeDirectory(name string) error {
	if x.directories[name] {
		return nil
	}
	if err := x.makeDirectory(path.Dir(name)); err != nil {
		return err
	}
	if err := x.root.Mkdir(name, 0o755); err != nil {
		if info, statErr := x.root.Lstat(name); statErr != nil {
			return err
		} else if !info.IsDir() {
			return fmt.Errorf("%s is a directory in the sandbox and a file or link here: remove it, or choose another destination", name)
		}
	}
	x.directories[name] = true
	return nil
}

func (x *extraction) writeFile(name string, header *tar.Header, content io.Reader) error {
	if header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeLink {
		return errors.New("it is not a regular file or a directory")
	}
	mode := fs.FileMode(header.Mode&0o755 | 0o600)
	existing, err := x.root.Stat(name)
	if err == nil {
		mode &= fs.FileMode(readers(uint32(existing.Mode().Perm()))) // An overwritten file gets no new readers.
	}
	return x.replace(name, func(temporary string) error {
		file, err := x.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		if existing != nil {
			keepOwner(file, existing)
		}
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, x.buffer)
		return errors.Join(err, file.Close())
	})
}

// replace puts a new file or link in place whole, so that a broken transfer loses nothing.
func (x *extraction) replace(name string, create func(temporary string) error) error {
	temporary := path.Join(path.Dir(name), ".download-"+rand.Text())
	err := create(temporary)
	if err == nil {
		err = x.root.Rename(temporary, name)
	}
	if err != nil {
		_ = x.root.Remove(temporary)
	}
	return err
}
