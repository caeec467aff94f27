package driver

import (
	"crypto/rand"
	"regexp"
	"strings"
	"sync"
)

const (
	suffixMark   = "tf-"
	suffixLength = 8
	// longestSlug leaves room for the suffix in a DNS label.
	longestSlug = 63 - len("-"+suffixMark) - suffixLength
)

var (
	notInSlug = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^a-z0-9]+`) })
	suffix    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|-)` + suffixMark + `[a-z2-7]{8}$`) })
)

// RandomName returns up to 26 random lower-case letters and digits.
func RandomName(length int) string { return strings.ToLower(rand.Text()[:length]) }

// Slug gives a name in lower-case letters, digits and inner hyphens. It may be empty.
func Slug(name string) string {
	slug := strings.TrimLeft(notInSlug().ReplaceAllString(strings.ToLower(name), "-"), "-")
	return strings.TrimRight(slug[:min(len(slug), longestSlug)], "-")
}

// UniqueName adds a suffix, for a platform that wants unique names. A create whose reply is lost is found by it.
func UniqueName(name string) string {
	return strings.TrimPrefix(name+"-"+suffixMark+RandomName(suffixLength), "-")
}

// TrimUnique takes off what UniqueName added.
func TrimUnique(name string) string { return suffix().ReplaceAllString(name, "") }

// Named tells whether a sandbox was given a name, of which its platform may hold only the slug.
func (s Sandbox) Named(name string) bool {
	return s.Name != "" && (s.Name == name || s.Name == Slug(name))
}
