// Package image reads references to OCI images.
package image

import (
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"terraform-provider-sandbox/internal/client/driver"
)

// CheckAny is Check, and also takes the references of images on this machine.
func CheckAny(text string) error {
	switch _, rest, _ := strings.Cut(text, ":"); {
	case !driver.IsLocalImage(text):
		return Check(text)
	case strings.HasPrefix(text, driver.DockerDaemon):
		return Check(rest)
	case strings.TrimSpace(rest) == "":
		return fmt.Errorf(`%q names no file: add the archive's path, as in "docker-archive:build/app.tar"`, text)
	}
	return nil
}

// Check refuses a malformed reference to a registry's image.
func Check(text string) error {
	if _, err := name.ParseReference(text); err != nil || driver.IsLocalImage(text) {
		return fmt.Errorf(`%q is not an image reference: write it in lower case and with no scheme, `+
			`such as "debian:13" or "ghcr.io/owner/app@sha256:..."`, text)
	}
	return nil
}

// FullName returns a reference with its registry and tag, so that two spellings of one image are equal.
func FullName(text string) (string, error) {
	if driver.IsLocalImage(text) {
		return text, nil
	}
	parsed, err := name.ParseReference(text)
	if err != nil {
		return text, err
	}
	return parsed.Name(), nil
}
