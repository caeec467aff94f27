package agent

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/files"
	"terraform-provider-sandbox/internal/support/wire"
)

const transferBuffer = 256 << 10

func (a *agent) upload(archive io.Reader) error {
	a.changes.RLock()
	defer a.changes.RUnlock()
	buffer, owners := make([]byte, transferBuffer), owners{byDefault: a.defaultUser(), known: map[string]account{}}
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			// A stream cut between two files looks like a whole tar.
			_, err = io.Copy(io.Discard, archive)
			return err
		}
		if err == nil {
			err = owners.assign(header)
		}
		if err == nil {
			err = extract(header, reader, buffer)
		}
		if err != nil {
			return err
		}
	}
}

// extract replaces an existing file whole, so that a broken upload leaves the old one.
func extract(header *tar.Header, content io.Reader, buffer []byte) error {
	name := path.Join("/", header.Name)
	err := create(name, header, content, buffer)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		if err = makeParents(name, header); err == nil {
			err = create(name, header, content, buffer)
		}
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	existing := inspect(name)
	if write, err := files.Overwriting(header, existing); !write {
		return err
	}
	if files.HidesOriginal(header, existing) {
		if err := copyFile(name, driver.OriginalsDir+name, buffer); err != nil {
			return fmt.Errorf("keeping the original of %s: %w", name, err)
		}
	}
	return replace(name, header, content, buffer)
}

func replace(name string, header *tar.Header, content io.Reader, buffer []byte) error {
	temporary := path.Join(path.Dir(name), ".upload-"+driver.RandomName(16))
	err := create(temporary, header, content, buffer)
	if err == nil {
		err = os.Rename(temporary, name)
	}
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err
}

// copyFile copies a file or a link with its owner and mode, in place of whatever is at the target.
func copyFile(from, to string, buffer []byte) error {
	header, err := headerOf(from)
	if err != nil {
		return err
	}
	var content *os.File
	if header.Typeflag == tar.TypeReg {
		if content, err = os.Open(from); err != nil {
			return err
		}
		defer content.Close()
	}
	// The originals' own directories are closed, since those that they came from may have been.
	if err := os.MkdirAll(path.Dir(to), 0o700); err != nil {
		return err
	}
	return replace(to, header, content, buffer)
}

// makeParents also makes the missing directory that a link on the way leads to.
func makeParents(name string, header *tar.Header) error {
	parent, err := securejoin.SecureJoin("/", path.Dir(name))
	if err != nil {
		return err
	}
	return makeDirs(parent, header.Uid, header.Gid)
}

func inspect(name string) files.Existing {
	var own, followed unix.Stat_t
	_, _ = unix.Lstat(name, &own), unix.Stat(name, &followed)
	return files.Existing{
		Directory: followed.Mode&unix.S_IFMT == unix.S_IFDIR,
		Link:      own.Mode&unix.S_IFMT == unix.S_IFLNK,
		Regular:   own.Mode&unix.S_IFMT == unix.S_IFREG,
		Mode:      own.Mode & 0o7777, UID: int(own.Uid), GID: int(own.Gid),
	}
}

// create returns fs.ErrExist, and reads nothing, if the name is taken.
func create(name string, header *tar.Header, content io.Reader, buffer []byte) error {
	mode := header.FileInfo().Mode()
	switch header.Typeflag {
	case tar.TypeDir:
		if err := os.Mkdir(name, mode.Perm()); err != nil {
			return err
		}
		return chown(name, header)
	case tar.TypeSymlink:
		if err := os.Symlink(header.Linkname, name); err != nil {
			return err
		}
		return chown(name, header)
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return err
	}
	if err = chown(name, header); err == nil {
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, buffer)
	}
	if err == nil && mode&^0o755 != 0 {
		err = file.Chmod(mode) // The umask, a change of owner and a write each clear some bits.
	}
	return errors.Join(err, file.Close())
}

func chown(name string, header *tar.Header) error {
	if header.Uid == 0 && header.Gid == 0 {
		return nil
	}
	// A file of the host base may have an owner that an ordinary user's sandbox cannot give.
	if err := os.Lchown(name, header.Uid, header.Gid); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil
}

func download(conn *wire.Conn, path string) error {
	buffered := bufio.NewWriterSize(conn, transferBuffer)
	if err := files.Pack(buffered, path); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return conn.Send(wire.End, nil)
}
