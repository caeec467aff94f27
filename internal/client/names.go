package client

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

// RandomName gives lower-case letters and digits, with five bits of chance in each of at most 26.
func RandomName(length int) string { return strings.ToLower(rand.Text()[:length]) }

// Slug gives a name in lower-case letters, digits and inner hyphens. It may be empty.
func Slug(name string) string {
	slug := strings.TrimLeft(notInSlug().ReplaceAllString(strings.ToLower(name), "-"), "-")
	return strings.TrimRight(slug[:min(len(slug), longestSlug)], "-")
}

// Unique adds a suffix, for a platform that wants unique names. A create whose reply is lost is found by it.
func Unique(name string) string {
	return strings.TrimPrefix(name+"-"+suffixMark+RandomName(suffixLength), "-")
}

// Plain takes off what Unique added.
func Plain(name string) string { return suffix().ReplaceAllString(name, "") }

// Named tells whether a sandbox was given a name, of which its platform may hold only the slug.
func (s Sandbox) Named(name string) bool {
	return s.Name != "" && (s.Name == name || s.Name == Slug(name))
}
