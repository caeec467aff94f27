package files

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"terraform-provider-sandbox/internal/client/driver"
)

// StoreMarker is the file that marks a local platform's store, which is never sent.
const StoreMarker = "sandbox-store.json"

// item is something to send from a source. The source itself has the name ".".
type item struct {
	name  string // Relative to the source, with slashes.
	local string
	kind  fs.FileMode
	// wanted means that a "!pattern" names it, so it is sent even if it is a saved plan.
	wanted bool
	// fingerprint describes its name and contents, once it has been read. It is empty for what is not sent.
	fingerprint string
}

// list gives what an entry's source holds, in a fixed order. Links inside it are not followed.
func list(e driver.File) ([]item, error) {
	root, err := filepath.EvalSymlinks(e.Source)
	if err != nil {
		return nil, err
	}
	if e.Git == driver.GitFiles {
		return listGitFiles(root, e.Exclude)
	}
	return walk(root, newFilter(defaultExcludes, e.Exclude))
}

func walk(root string, rules filter) (items []item, err error) {
	err = filepath.WalkDir(root, func(local string, found fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative, _ := filepath.Rel(root, local)
		next := item{name: filepath.ToSlash(relative), local: local, kind: found.Type(), wanted: true}
		var excluded bool
		if next.name != "." {
			excluded, next.wanted = rules.decide(next.name, found.IsDir())
		}
		switch {
		case found.IsDir() && (excluded || exists(filepath.Join(local, StoreMarker))):
			return fs.SkipDir
		case !excluded && next.kind&^(fs.ModeDir|fs.ModeSymlink) == 0:
			items = append(items, next)
		}
		return nil
	})
	if err == nil && len(items) == 0 {
		err = fmt.Errorf("%s is not a regular file or a directory that can be sent", root)
	}
	return items, err
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// open gives a nil file for a saved plan: it holds secrets, and can have any name.
func (i item) open() (*os.File, fs.FileInfo, error) {
	file, err := os.Open(i.local)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !i.wanted && isSavedPlan(file, info.Size()) {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func isSavedPlan(file io.ReaderAt, size int64) bool {
	var magic [4]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil || string(magic[:]) != "PK\x03\x04" {
		return false
	}
	archive, err := zip.NewReader(file, size)
	return err == nil && slices.ContainsFunc(archive.File, func(member *zip.File) bool { return member.Name == "tfplan" })
}
