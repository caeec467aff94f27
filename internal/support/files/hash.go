package files

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/client/driver"
)

// Hash covers the names, contents and executable bits of what an entry's source would send.
// State holds it, so its algorithm must not change. A missing source gives fs.ErrNotExist.
func Hash(entry driver.File) (string, error) {
	items, err := list(entry)
	if err != nil {
		return "", err
	}
	lines := make([]string, len(items))
	workers := runtime.GOMAXPROCS(0)
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() (err error) {
			buffer := make([]byte, 256<<10)
			for index := worker; index < len(items) && err == nil; index += workers {
				lines[index], err = items[index].fingerprint(buffer)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, line := range lines {
		_, _ = io.WriteString(sum, line)
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

func (i item) fingerprint(buffer []byte) (string, error) {
	switch i.kind {
	case fs.ModeDir:
		return fmt.Sprintf("directory %q\n", i.name), nil
	case fs.ModeSymlink:
		target, err := os.Readlink(i.local)
		return fmt.Sprintf("link %q %q\n", i.name, filepath.ToSlash(target)), err
	}
	file, info, err := i.open()
	if file == nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.CopyBuffer(sum, io.LimitReader(file, info.Size()), buffer)
	return fmt.Sprintf("file %q %o %x\n", i.name, portableMode(info.Mode()), sum.Sum(nil)), err
}
