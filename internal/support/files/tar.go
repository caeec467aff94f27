package files

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
)

type tarWriter struct {
	*tar.Writer
	buffer []byte
	// now dates every file, so that build tools see a file that was sent again as changed.
	now time.Time
	// records are the PAX records of each file.
	records map[string]string
	owner   string
}

func newTarWriter(to io.Writer) tarWriter {
	return tarWriter{Writer: tar.NewWriter(to), buffer: make([]byte, 256<<10), now: time.Now().Truncate(time.Second)}
}

// Target returns where a source that is a regular file goes.
func Target(entry driver.File) string {
	if strings.HasSuffix(entry.Path, "/") {
		return entry.Path + filepath.Base(entry.Source)
	}
	return entry.Path
}

func (w tarWriter) addMember(member member) error {
	entry := member.entry
	if w.owner = entry.Owner; entry.Mode != 0 {
		member.marks += markExactMode
	}
	if member.marks != "" {
		w.records = map[string]string{marksKey: member.marks}
	}
	if entry.Source == "" {
		return w.addFile(member.path, cmp.Or(entry.Mode, 0o644), int64(len(entry.Content)), strings.NewReader(entry.Content))
	}
	return w.addItem(member.path, member.item, func(found fs.FileMode) uint32 { return cmp.Or(entry.Mode, sentMode(found)) })
}

func (w tarWriter) addItem(name string, item item, mode func(fs.FileMode) uint32) error {
	header := &tar.Header{Name: strings.TrimLeft(name, "/"), Mode: 0o755, ModTime: w.now, Uname: w.owner, PAXRecords: w.records}
	switch item.kind {
	case fs.ModeDir:
		info, err := os.Stat(item.local)
		if err != nil {
			return err
		}
		header.Typeflag, header.Name, header.Mode = tar.TypeDir, cmp.Or(header.Name, ".")+"/", int64(sentMode(info.Mode()))
		return w.WriteHeader(header)
	case fs.ModeSymlink:
		target, err := os.Readlink(item.local)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, filepath.ToSlash(target)
		return w.WriteHeader(header)
	}
	file, info, err := item.open()
	if file == nil {
		return err
	}
	defer file.Close()
	return w.addFile(name, mode(info.Mode()), info.Size(), file)
}

func (w tarWriter) addFile(name string, mode uint32, size int64, content io.Reader) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: strings.TrimLeft(name, "/"), Mode: int64(mode), Size: size, ModTime: w.now}
	header.PAXRecords, header.Uname = w.records, w.owner
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	copied, err := io.CopyBuffer(w.Writer, io.LimitReader(content, size), w.buffer)
	if err == nil && copied < size {
		err = fmt.Errorf("%s shrank while it was being read", name)
	}
	return err
}

// Pack writes the file or directory at source as a tar with one top-level entry, for Extract.
func Pack(to io.Writer, source string) error {
	root, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	writer := newTarWriter(to)
	err = filepath.WalkDir(root, func(local string, found fs.DirEntry, err error) error {
		if err != nil || found.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		relative, _ := filepath.Rel(root, local)
		name := path.Join(filepath.Base(source), filepath.ToSlash(relative))
		return writer.addItem(name, item{local: local, kind: found.Type(), wanted: true},
			func(mode fs.FileMode) uint32 { return uint32(mode.Perm()) })
	})
	if err != nil {
		return err
	}
	return writer.Close()
}
