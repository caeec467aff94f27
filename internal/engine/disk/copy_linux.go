package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// maxDepth is deeper than any path that a program can name.
const maxDepth = 2048

// treeCopy copies a writable layer with its owners, times, attributes, whiteouts, holes and hard
// links. It works through descriptors and follows no link: the workload can wake itself from a
// pause, and must not be able to steer the copy out of its layer.
type treeCopy struct {
	target  int
	workers *errgroup.Group
	mu      sync.Mutex
	// redirects is set once a renamed directory is met.
	redirects atomic.Bool
	linked    map[uint64]string // The first copy of each inode that has several names.
}

// copyTree copies the contents of one directory into another, and reports whether it holds renamed directories.
func copyTree(from, to string) (redirects bool, err error) {
	source, err := os.Open(from)
	if err != nil {
		return false, err
	}
	defer source.Close()
	target, err := os.Open(to)
	if err != nil {
		return false, err
	}
	defer target.Close()
	c := &treeCopy{target: int(target.Fd()), workers: &errgroup.Group{}, linked: map[uint64]string{}}
	c.workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	err = c.contents(source, c.target, ".", 0)
	return c.redirects.Load(), err
}

func (c *treeCopy) contents(source *os.File, target int, path string, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("directories nest over %d deep", maxDepth)
	}
	entries, err := source.ReadDir(-1)
	if err != nil {
		return err
	}
	sourceFD := int(source.Fd())
	failures := make([]error, len(entries))
	var pending sync.WaitGroup
	for index, entry := range entries {
		copyEntry := func() error {
			defer pending.Done()
			failures[index] = c.entry(sourceFD, target, entry, path+"/"+entry.Name(), depth)
			return nil
		}
		pending.Add(1)
		// Files of one directory contend for its lock, so the work is shared out by directory.
		if !entry.IsDir() || !c.workers.TryGo(copyEntry) {
			_ = copyEntry()
			if failures[index] != nil {
				break
			}
		}
	}
	pending.Wait()
	for _, failure := range failures {
		if failure != nil {
			return failure
		}
	}
	return nil
}

func (c *treeCopy) entry(source, target int, entry fs.DirEntry, path string, depth int) (err error) {
	name := entry.Name()
	var stat unix.Stat_t
	if entry.IsDir() || entry.Type().IsRegular() {
		err = c.openable(source, target, name, path, depth, &stat)
	} else {
		err = special(source, target, name, &stat)
	}
	if err == nil {
		err = unix.UtimesNanoAt(target, name, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
	}
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		err = &fs.PathError{Op: "copy", Path: path, Err: err}
	}
	return err
}

func (c *treeCopy) openable(sourceDir, targetDir int, name, path string, depth int, stat *unix.Stat_t) error {
	source, err := unix.Openat(sourceDir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.Fstat(source, stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		defer unix.Close(source)
		if err != nil {
			return err
		}
		return c.file(source, targetDir, name, path, stat)
	}
	directory := os.NewFile(uintptr(source), path)
	defer directory.Close()
	if err := unix.Mkdirat(targetDir, name, 0o700); err != nil {
		return err
	}
	target, err := unix.Openat(targetDir, name, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	if err := c.contents(directory, target, path, depth+1); err != nil {
		return err
	}
	marks, err := copyAttributes(source, target, stat)
	for name, value := range marks {
		if strings.HasSuffix(name, ".redirect") {
			c.redirects.Store(true)
		}
		err = errors.Join(err, unix.Fsetxattr(target, name, value, 0))
	}
	return err
}

func (c *treeCopy) file(source, targetDir int, name, path string, stat *unix.Stat_t) error {
	if stat.Nlink > 1 {
		c.mu.Lock()
		defer c.mu.Unlock()
		if first, seen := c.linked[stat.Ino]; seen {
			return unix.Linkat(c.target, first, targetDir, name, 0)
		}
		c.linked[stat.Ino] = path
	}
	target, err := unix.Openat(targetDir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	if err := copyData(source, target, stat); err != nil {
		return err
	}
	_, err = copyAttributes(source, target, stat)
	return err
}

// copyData leaves holes as holes. Where the file system can, the copy shares its blocks.
func copyData(source, target int, stat *unix.Stat_t) (err error) {
	if stat.Blocks*512 >= stat.Size {
		return copyRange(source, target, 0, stat.Size)
	}
	for start, end := int64(0), int64(0); err == nil && end < stat.Size; {
		if start, err = unix.Seek(source, end, unix.SEEK_DATA); err == nil {
			if end, err = unix.Seek(source, start, unix.SEEK_HOLE); err == nil {
				err = copyRange(source, target, start, end)
			}
		}
	}
	if err != nil && !errors.Is(err, unix.ENXIO) {
		return err
	}
	return unix.Ftruncate(target, stat.Size)
}

func copyRange(source, target int, start, end int64) error {
	for written := start; start < end; {
		copied, err := unix.CopyFileRange(source, &start, target, &written, int(min(end-start, 1<<30)), 0)
		if errors.Is(err, unix.EXDEV) { // From a mounted overlay, for a volume.
			if _, err = unix.Seek(target, start, io.SeekStart); err == nil {
				copied, err = unix.Sendfile(target, source, &start, int(min(end-start, 1<<30)))
			}
		}
		if err != nil {
			return err
		}
		if copied == 0 {
			return io.ErrUnexpectedEOF
		}
	}
	return nil
}

// copyAttributes copies the owner, the mode and the extended attributes. It leaves out those of overlayfs,
// and returns the two of them that hold in a lower layer: that a directory is opaque, and where it was renamed from.
func copyAttributes(source, target int, stat *unix.Stat_t) (marks map[string][]byte, err error) {
	// In this order, since a change of owner clears set-ID bits and capabilities.
	if err := errors.Join(ignoreUnmapped(unix.Fchown(target, int(stat.Uid), int(stat.Gid))),
		unix.Fchmod(target, stat.Mode&0o7777)); err != nil {
		return nil, err
	}
	if size, _ := unix.Flistxattr(source, nil); size <= 0 {
		return nil, nil
	}
	buffer := make([]byte, 64<<10)
	size, err := unix.Flistxattr(source, buffer)
	if err != nil {
		return nil, err
	}
	marks = map[string][]byte{}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		_, mark, isOverlay := strings.Cut(name, ".overlay.")
		if name == "" || name == "security.selinux" || isOverlay && mark != "opaque" && mark != "redirect" {
			continue
		}
		size, err := unix.Fgetxattr(source, name, buffer)
		if err == nil && isOverlay {
			marks[name] = bytes.Clone(buffer[:size])
		} else if err == nil {
			err = unix.Fsetxattr(target, name, buffer[:size], 0)
		}
		if err != nil {
			return nil, fmt.Errorf("attribute %s: %w", name, err)
		}
	}
	return marks, nil
}

// special copies a link, a pipe, a socket or a whiteout.
func special(source, target int, name string, stat *unix.Stat_t) error {
	err := unix.Fstatat(source, name, stat, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		buffer := make([]byte, unix.PathMax)
		var size int
		if size, err = unix.Readlinkat(source, name, buffer); err == nil {
			err = unix.Symlinkat(string(buffer[:size]), target, name)
		}
	} else if err = unix.Mknodat(target, name, stat.Mode, 0); err == nil {
		err = unix.Fchmodat(target, name, stat.Mode&0o777, 0)
	}
	if err != nil {
		return err
	}
	return ignoreUnmapped(unix.Fchownat(target, name, int(stat.Uid), int(stat.Gid), unix.AT_SYMLINK_NOFOLLOW))
}

// ignoreUnmapped leaves a copy to root where its owner is one that sandboxes lack, as the host base's owner is for an ordinary user.
func ignoreUnmapped(chownErr error) error {
	if errors.Is(chownErr, unix.EINVAL) {
		return nil
	}
	return chownErr
}
