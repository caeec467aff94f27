package agent

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
)

const (
	// undoPath is a tar of what a deployment replaces. It is on disk before anything changes, and goes with the commit,
	// so a sandbox that boots with one was cut off in mid-deployment.
	undoPath = driver.DeploymentDir + "/undo"
	// typeAbsent marks, in that tar, a path that did not exist.
	typeAbsent = tar.TypeFifo
)

func isAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) }

func syncPath(name string, sync func(fd int) error) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return sync(int(file.Fd()))
}

// saveUndo takes paths as driver.PathChanges lists them, parents first.
func saveUndo(paths []string) error {
	if err := os.MkdirAll(driver.DeploymentDir, 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(undoPath+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	buffered := bufio.NewWriterSize(file, transferBuffer)
	writer := tar.NewWriter(buffered)
	for _, name := range paths {
		if err := savePath(writer, name); err != nil {
			return err
		}
	}
	if err := errors.Join(writer.Close(), buffered.Flush(), file.Sync()); err != nil {
		return err
	}
	return errors.Join(os.Rename(file.Name(), undoPath), syncPath(driver.DeploymentDir, unix.Fsync))
}

func savePath(writer *tar.Writer, name string) error {
	name, wantsDirectory := strings.CutSuffix(name, "/")
	var stat unix.Stat_t
	err := unix.Lstat(name, &stat)
	header := &tar.Header{
		Name: name, Mode: int64(stat.Mode & 0o7777), Uid: int(stat.Uid), Gid: int(stat.Gid),
		ChangeTime: time.Unix(stat.Ctim.Unix()), Format: tar.FormatPAX,
	}
	switch kind := stat.Mode & unix.S_IFMT; {
	case isAbsent(err):
		header.Typeflag = typeAbsent
	case err != nil:
		return err
	case kind == unix.S_IFDIR:
		header.Typeflag = tar.TypeDir
	case wantsDirectory:
		return nil // A deployment that replaces this lists it without the slash too.
	case kind == unix.S_IFLNK:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, _ = os.Readlink(name)
	case kind == unix.S_IFREG:
		header.Typeflag, header.Size = tar.TypeReg, stat.Size
		return saveFile(writer, header)
	default:
		return nil
	}
	return writer.WriteHeader(header)
}

func saveFile(writer *tar.Writer, header *tar.Header) error {
	file, err := os.Open(header.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err = writer.WriteHeader(header); err == nil {
		_, err = io.CopyN(writer, file, header.Size)
	}
	return err
}

// undo brings back the files from before a deployment that was not committed. It is safe to repeat.
func (a *agent) undo() error {
	var added []string
	err := eachSaved(func(header *tar.Header, _ io.Reader) error {
		if header.Typeflag == typeAbsent {
			added = append(added, header.Name)
		}
		return nil
	})
	if errors.Is(err, errNoUndo) {
		return nil
	}
	for _, name := range slices.Backward(added) {
		_ = os.Remove(name) // A directory stays if the sandbox has put something in it.
	}
	buffer := make([]byte, transferBuffer)
	if err := errors.Join(err, eachSaved(func(header *tar.Header, content io.Reader) error {
		return restore(header, content, buffer)
	})); err != nil {
		return err
	}
	return a.dropUndo()
}

var errNoUndo = errors.New("there is nothing to undo")

func eachSaved(visit func(*tar.Header, io.Reader) error) error {
	file, err := os.Open(undoPath)
	if isAbsent(err) {
		return errNoUndo
	}
	if err != nil {
		return err
	}
	defer file.Close()
	for reader := tar.NewReader(file); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(header, reader)
		}
		if err != nil {
			return err
		}
	}
}

func restore(header *tar.Header, content io.Reader, buffer []byte) error {
	var now unix.Stat_t
	exists := unix.Lstat(header.Name, &now) == nil
	isDirectory, wasDirectory := now.Mode&unix.S_IFMT == unix.S_IFDIR, header.Typeflag == tar.TypeDir
	switch {
	case header.Typeflag == typeAbsent, isDirectory && wasDirectory, exists && time.Unix(now.Ctim.Unix()).Equal(header.ChangeTime):
		return nil
	case exists && isDirectory != wasDirectory:
		if err := os.RemoveAll(header.Name); err != nil {
			return err
		}
	}
	if err := makeParents(header.Name, header); err != nil {
		return err
	}
	if err := replace(header.Name, header, content, buffer); err != nil || !wasDirectory {
		return err
	}
	return os.Chmod(header.Name, header.FileInfo().Mode())
}

// dropUndo makes the files as they are now outlast a crash, which no pod does.
func (a *agent) dropUndo() error {
	if a.pod == nil {
		if err := syncPath("/", unix.Syncfs); err != nil {
			return err
		}
	}
	if err := os.Remove(undoPath); err != nil && !isAbsent(err) {
		return err
	}
	_ = syncPath(driver.DeploymentDir, unix.Fsync) // The change is made, whatever this says.
	return nil
}
