// Package image reads references to OCI images.
package image

import (
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
)

// Check refuses a malformed reference.
func Check(text string) error {
	if _, err := name.ParseReference(text); err != nil {
		return fmt.Errorf(`%q is not an image reference: write it in lower case and with no scheme, `+
			`such as "debian:13" or "ghcr.io/owner/app@sha256:..."`, text)
	}
	return nil
}

// FullName returns a reference with its registry and tag, so that two spellings of one image are equal.
func FullName(text string) (string, error) {
	parsed, err := name.ParseReference(text)
	if err != nil {
		return text, err
	}
	return parsed.Name(), nil
}
