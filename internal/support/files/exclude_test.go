package files_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/files"
)

func TestExcludeLeavesOutWhatGitDoes(t *testing.T) {
	source := t.TempDir()
	for name := range strings.FieldsSeq("a/a/a a/a/b.log a/b a/B a/c.log b/a/c/d b/c c/a.b/c d !a #a [a] a.b ab a-b .a é") {
		write(t, source, name, "")
	}
	write(t, source, "a b", "")
	write(t, source, "d ", "")
	repository, patterns := t.TempDir(), filepath.Join(t.TempDir(), "patterns")
	git := func(t require.TestingT, args ...string) string {
		command := exec.Command("git", append([]string{"--git-dir", repository, "--work-tree", source}, args...)...)
		command.Dir, command.Env = source, []string{"GIT_CONFIG_NOSYSTEM=1"}
		printed, err := command.Output()
		require.NoError(t, err)
		return string(printed)
	}
	git(t, "init")
	// Versions of git differ on "a**", which its manual reads as "a*".
	part := `(a|b|c|d|B|\*|\*\*|\?|\?\?|\*\.log|a\*|\*b|\[a-c\]|\[!a\]|\[\^b\]|\[\[:upper:\]\]|\\\[a\]|\\!a|\\#a|#a|a b|d\\ |a\.b|\.|\{a,b\})`
	pattern := rapid.StringMatching(`(|||!| )/?` + part + `(/` + part + `){0,2}(|||/| |\r)|`)
	for range 5 {
		rapid.Check(t, func(r *rapid.T) {
			excludes := rapid.SliceOfN(pattern, 1, 4).Draw(r, "excludes")
			require.NoError(r, os.WriteFile(patterns, []byte(strings.Join(excludes, "\n")+"\n"), 0o644))
			want := strings.FieldsFunc(git(r, "ls-files", "-z", "--others", "--exclude-from", patterns), func(c rune) bool { return c == 0 })
			require.ElementsMatch(r, want, sentFiles(t, driver.File{Path: "/", Source: source, Exclude: excludes}))
			for _, exclude := range excludes {
				require.NoError(r, files.CheckExclude(exclude))
			}
		})
	}
}
