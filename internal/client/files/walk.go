package files

import (
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
)

// StoreMarker is the file that marks a local platform's store, which is never sent.
const StoreMarker = "sandbox-store.json"

// defaultExcludes hold secrets, or change between a plan and its apply.
var defaultExcludes = []string{
	".git", ".terraform", ".env*", "*.tfvars", "*.tfvars.json",
	"*.tfstate", "*.tfstate.*", "tfplan", "*.tfplan",
}

// item is something to send from a source. The source itself has the name ".".
type item struct {
	name  string // Relative to the source, with slashes.
	local string
	kind  fs.FileMode
	// wanted means that a "!pattern" names it, so it is sent even if it is a saved plan.
	wanted bool
}

// CheckExclude refuses a malformed exclude pattern.
func CheckExclude(pattern string) error {
	if _, err := newFilter([]string{pattern}); err != nil {
		return fmt.Errorf("%q is not an exclude pattern (%w): write it as in .gitignore, such as \"node_modules\", \"/dist\" or \"!.env.example\"", pattern, err)
	}
	return nil
}

// filter decides by the last pattern that matches a name, as .gitignore does.
type filter []rule

type rule struct {
	matches         func(name string) bool
	restores        bool
	directoriesOnly bool
}

func newFilter(excludes []string) (filter, error) {
	var rules filter
	for _, text := range slices.Concat(defaultExcludes, excludes) {
		pattern, restores := strings.CutPrefix(strings.TrimSpace(text), "!")
		pattern, directoriesOnly := strings.CutSuffix(pattern, "/")
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return nil, path.ErrBadPattern
		}
		matches := func(name string) bool {
			matched, _ := path.Match(pattern, path.Base(name))
			return matched
		}
		if strings.Contains(pattern, "/") {
			anchored, err := patternmatcher.New([]string{strings.TrimPrefix(pattern, "/")})
			if err != nil {
				return nil, err
			}
			matches = func(name string) bool {
				matched, _ := anchored.MatchesUsingParentResult(name, false) //nolint:staticcheck // The walk has already decided on the parents.
				return matched
			}
		}
		rules = append(rules, rule{matches, restores, directoriesOnly})
	}
	return rules, nil
}

func (f filter) decide(name string, directory bool) (excluded, wanted bool) {
	for _, rule := range slices.Backward(f) {
		if (directory || !rule.directoriesOnly) && rule.matches(name) {
			return !rule.restores, rule.restores
		}
	}
	return false, false
}

// list gives what an entry's source holds, in a fixed order. Links inside it are not followed.
func (e Entry) list() ([]item, error) {
	rules, err := newFilter(e.Exclude)
	if err != nil {
		return nil, err
	}
	root, err := filepath.EvalSymlinks(e.Source)
	if err != nil {
		return nil, err
	}
	var items []item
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
		err = fmt.Errorf("%s is not a regular file or a directory that can be sent", e.Source)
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
