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
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/client/driver"
)

// Hash covers the names, contents and executable bits of what an entry's source would send.
// State holds it, so its algorithm must not change. A missing source gives fs.ErrNotExist.
func Hash(entry driver.File) (string, error) {
	if entry.Git == driver.GitClone {
		return headCommit(entry.Source)
	}
	items, err := list(entry)
	if err == nil {
		err = fingerprintAll(items)
	}
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, item := range items {
		_, _ = io.WriteString(sum, item.fingerprint)
	}
	entry.SourceHash = hex.EncodeToString(sum.Sum(nil))
	recent().Add(listingKey(entry), items)
	return entry.SourceHash, nil
}

// recent holds the latest listings. Terraform plans each change again just before it applies it, so an upload finds its own.
var recent = sync.OnceValue(func() *lru.Cache[string, []item] {
	listings, _ := lru.New[string, []item](16)
	return listings
})

func listingKey(entry driver.File) string {
	return fmt.Sprintf("%q%q%q%q", entry.Source, entry.Exclude, entry.Git, entry.SourceHash)
}

func fingerprintAll(items []item) error {
	workers := runtime.GOMAXPROCS(0)
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() (err error) {
			buffer := make([]byte, 256<<10)
			for index := worker; index < len(items) && err == nil; index += workers {
				items[index].fingerprint, err = items[index].read(buffer)
			}
			return err
		})
	}
	return group.Wait()
}

// read returns the item's fingerprint.
func (i item) read(buffer []byte) (string, error) {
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
