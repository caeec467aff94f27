package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"
)

// defaultExcludes hold secrets, or change between a plan and its apply.
var defaultExcludes = []string{
	".git", ".terraform", ".env*", "*.tfvars", "*.tfvars.json",
	"*.tfstate", "*.tfstate.*", "tfplan", "*.tfplan",
}

// CheckExclude refuses a malformed exclude pattern. A blank line or a comment is none, as in .gitignore.
func CheckExclude(pattern string) error {
	if problems := newFilter([]string{pattern}).Errors(); len(problems) > 0 {
		return fmt.Errorf(`%q is not an exclude pattern (%s): write it as in .gitignore, such as "node_modules", "/dist" or "!.env.example"`,
			pattern, problems[0].Message)
	}
	return nil
}

type filter struct{ *gitignore.Matcher }

func newFilter(excludes ...[]string) filter {
	matcher := gitignore.New("")
	for _, lines := range slices.Concat(excludes...) {
		matcher.AddPatterns([]byte(strings.TrimPrefix(lines, "\uFEFF")), "")
	}
	return filter{matcher}
}

// decide reports whether a name is left out, and whether a "!pattern" asks for it.
func (f filter) decide(name string, directory bool) (excluded, wanted bool) {
	if directory {
		name += "/"
	}
	match := f.MatchDetail(name)
	return match.Ignored, match.Negate
}
