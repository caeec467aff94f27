package agent

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/wire"
)

// A pod cannot see its own writable layer. So the agent lists the image's files before anything runs, and a capture is the difference.

// baselinePath holds each path of the image with the time of its last change, as "TIME PATH" and a NUL.
const baselinePath = driver.DeploymentDir + "/baseline"

// mountPoints lists what is mounted over the root.
func mountPoints() (map[string]bool, error) {
	mounts, err := mountinfo.GetMounts(nil)
	points := map[string]bool{}
	for _, mount := range mounts {
		points[mount.Mountpoint] = mount.Mountpoint != "/"
	}
	return points, err
}

// walkDisk visits each path under a directory, parents first, less the mounts and what the agent's user cannot list.
func walkDisk(directory string, mounts map[string]bool, visit func(name string, stat *unix.Stat_t) error) error {
	entries, err := os.ReadDir(directory)
	if errors.Is(err, fs.ErrPermission) && inspect(directory).UID != os.Getuid() {
		return nil
	}
	for _, entry := range entries {
		name := path.Join(directory, entry.Name())
		var stat unix.Stat_t
		if err != nil || mounts[name] || unix.Lstat(name, &stat) != nil {
			continue
		}
		if err = visit(name, &stat); err == nil && entry.IsDir() {
			err = walkDisk(name, mounts, visit)
		}
	}
	return err
}

func saveBaseline() error {
	mounts, mountsErr := mountPoints()
	file, err := os.OpenFile(baselinePath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err := errors.Join(mountsErr, err); err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(walkDisk("/", mounts, func(name string, stat *unix.Stat_t) error {
		_, err := fmt.Fprintf(buffered, "%d %s\x00", stat.Ctim.Nano(), name)
		return err
	}), buffered.Flush(), file.Close())
}

func readBaseline() (map[string]int64, error) {
	text, err := os.ReadFile(baselinePath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the sandbox was made while the provider had no registry, so it cannot be captured: replace it")
	}
	baseline := map[string]int64{}
	for entry := range strings.SplitSeq(string(text), "\x00") {
		if changed, name, ok := strings.Cut(entry, " "); ok {
			baseline[name], _ = strconv.ParseInt(changed, 10, 64)
		}
	}
	return baseline, err
}

// headerOf describes a path for a tar. It returns nil for a socket, which no tar holds.
func headerOf(name string) (*tar.Header, error) {
	info, err := os.Lstat(name)
	if err != nil || info.Mode()&fs.ModeSocket != 0 {
		return nil, err
	}
	target, _ := os.Readlink(name)
	header, err := tar.FileInfoHeader(info, target)
	if err == nil {
		header.Name, header.Uname, header.Gname, header.Format = name, "", "", tar.FormatPAX
		header.AccessTime, header.ChangeTime = time.Time{}, time.Time{}
	}
	return header, err
}

// layer writes the members of an OCI layer.
type layer struct {
	*tar.Writer
	written map[string]bool
	// linked holds the first name of each file that has several.
	linked map[[2]uint64]string
}

// add writes a path, after any of its parents that are not written yet.
func (l *layer) add(name string) error {
	if name == "/" || l.written[name] {
		return nil
	}
	l.written[name] = true
	header, err := headerOf(name)
	if err = errors.Join(err, l.add(path.Dir(name))); err != nil || header == nil {
		return err
	}
	header.PAXRecords = attributesOf(name)
	var stat unix.Stat_t
	if unix.Lstat(name, &stat) == nil && header.Typeflag == tar.TypeReg && stat.Nlink > 1 {
		file := [2]uint64{stat.Dev, stat.Ino}
		if first := l.linked[file]; first != "" {
			header.Typeflag, header.Linkname, header.Size = tar.TypeLink, first, 0
		}
		l.linked[file] = cmp.Or(l.linked[file], name)
	}
	if header.Typeflag == tar.TypeReg {
		return saveFile(l.Writer, header)
	}
	return l.WriteHeader(header)
}

// attributesOf returns a file's capabilities and its user's own extended attributes.
func attributesOf(name string) map[string]string {
	records, buffer := map[string]string{}, make([]byte, 4<<10)
	size, _ := unix.Llistxattr(name, buffer)
	for key := range strings.SplitSeq(string(buffer[:max(size, 0)]), "\x00") {
		if key != "security.capability" && !strings.HasPrefix(key, "user.") {
			continue
		}
		if size, err := unix.Lgetxattr(name, key, buffer); err == nil {
			records["SCHILY.xattr."+key] = string(buffer[:size])
		}
	}
	return records
}

// mark writes one of the empty files by which a layer deletes from those below.
func (l *layer) mark(directory, name string) error {
	return errors.Join(l.add(directory), l.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: path.Join(directory, ".wh."+name)}))
}

// sendLayer also sends the whole of some mounts, each in place of the image's directory that it was seeded from.
func sendLayer(conn *wire.Conn, whole []string) error {
	baseline, baselineErr := readBaseline()
	mounts, err := mountPoints()
	if err := errors.Join(baselineErr, err); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(conn, transferBuffer)
	l := &layer{Writer: tar.NewWriter(buffered), written: map[string]bool{}, linked: map[[2]uint64]string{}}
	for _, mount := range whole {
		mount, _ = filepath.EvalSymlinks(mount)
		mounts[mount] = false
		err = errors.Join(err, l.mark(mount, ".wh..opq"))
	}
	directories := map[string]bool{"/": true}
	err = errors.Join(err, walkDisk("/", mounts, func(name string, stat *unix.Stat_t) error {
		changed, known := baseline[name]
		if delete(baseline, name); stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			directories[name] = true
		}
		if known && changed == stat.Ctim.Nano() {
			return nil
		}
		return l.add(name)
	}))
	// What is left of the baseline has been deleted.
	for _, name := range slices.Sorted(maps.Keys(baseline)) {
		if directories[path.Dir(name)] && err == nil {
			err = l.mark(path.Dir(name), path.Base(name))
		}
	}
	if err := errors.Join(err, l.Close(), buffered.Flush()); err != nil {
		return err
	}
	return conn.Send(wire.End, nil)
}
