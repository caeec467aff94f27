package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// git runs a command in a directory, and returns what it prints.
func git(ctx context.Context, directory string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "git", append([]string{"-C", directory}, args...)...)
	// A run from a hook has variables that point at the hook's own repository.
	command.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}, name)
	})
	printed, err := command.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return "", &GitError{fmt.Sprintf("git cannot read %s (%s)", directory, bytes.TrimSpace(exit.Stderr))}
	}
	if err != nil {
		return "", &GitError{fmt.Sprintf("git cannot be run (%v)", err)}
	}
	return string(printed), nil
}

// GitError is a source that git cannot send.
type GitError struct{ cause string }

func (e *GitError) Error() string {
	return e.cause + ": with git set, source must be a directory in a repository, and git must be installed. Or leave git out"
}

// headCommit identifies what a clone of a repository holds.
func headCommit(source string) (string, error) {
	if _, err := os.Stat(source); err != nil {
		return "", err
	}
	printed, err := git(context.Background(), source, "rev-parse", "--show-prefix", "HEAD^{commit}")
	below, commit, _ := strings.Cut(printed, "\n")
	if below != "" {
		return "", &GitError{fmt.Sprintf(`only a whole repository can be cloned, and %s is its directory %s. Name its top, or use git = "files"`,
			source, below)}
	}
	return strings.TrimSpace(commit), err
}

// listClone clones HEAD into an empty directory, with no remote, hook or log that could hold a credential or a local path.
func listClone(ctx context.Context, source, clone string) ([]item, error) {
	if _, err := git(ctx, source, "-c", "core.logAllRefUpdates=false", "clone", "--quiet", "--no-local", "--single-branch", "--template=",
		"--origin", "origin", "--config", "core.autocrlf=false", ".", clone); err != nil {
		return nil, err
	}
	if _, err := git(ctx, clone, "remote", "remove", "origin"); err != nil {
		return nil, err
	}
	items, err := walk(clone, newFilter([]string{"/.git/logs", "/.git/refs/remotes"}))
	for index := range items {
		items[index].wanted = true
	}
	return items, err
}

// listGitFiles lists what git tracks under a directory, and the untracked files that neither git nor the defaults leave out.
func listGitFiles(root string, excludes []string) ([]item, error) {
	listing := gitListing{
		root: root, tracked: newFilter(excludes), untracked: newFilter(defaultExcludes, excludes),
		items: map[string]item{".": {name: ".", local: root, kind: fs.ModeDir}},
	}
	if err := listing.addRepository("."); err != nil {
		return nil, err
	}
	items := slices.Collect(maps.Values(listing.items))
	slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.local, b.local) })
	return items, nil
}

type gitListing struct {
	root               string
	tracked, untracked filter
	items              map[string]item
}

func (l gitListing) addRepository(directory string) error {
	printed, err := git(context.Background(), filepath.Join(l.root, directory),
		"ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
	for line := range strings.SplitSeq(printed, "\x00") {
		if tag, name, _ := strings.Cut(line, " "); name != "" && err == nil {
			err = l.add(path.Join(directory, name), tag != "?")
		}
	}
	return err
}

func (l gitListing) add(name string, tracked bool) error {
	local, rules := filepath.Join(l.root, name), l.untracked
	if tracked {
		rules = l.tracked
	}
	info, err := os.Lstat(local)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil // It is deleted, or outside a sparse checkout.
	}
	if err != nil {
		return err
	}
	excluded, wanted := rules.decide(name, info.IsDir())
	if excluded || info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 || !l.addDirectory(path.Dir(name), rules) {
		return nil
	}
	l.items[name] = item{name: name, local: local, kind: info.Mode().Type(), wanted: wanted || tracked}
	if info.IsDir() && exists(filepath.Join(local, ".git")) {
		return l.addRepository(name) // A submodule.
	}
	return nil
}

// addDirectory adds a directory and its parents, unless one is left out, is a store, or has become a link.
func (l gitListing) addDirectory(name string, rules filter) bool {
	if name == "." {
		return true
	}
	if excluded, _ := rules.decide(name, true); excluded || !l.addDirectory(path.Dir(name), rules) {
		return false
	}
	if _, known := l.items[name]; !known {
		local := filepath.Join(l.root, name)
		if info, err := os.Lstat(local); err != nil || !info.IsDir() || exists(filepath.Join(local, StoreMarker)) {
			return false
		}
		l.items[name] = item{name: name, local: local, kind: fs.ModeDir}
	}
	return l.items[name].kind.IsDir()
}
