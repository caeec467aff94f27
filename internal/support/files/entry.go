// Package files turns file blocks into hashes and tar streams, and tar streams into downloads.
package files

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// CheckPath refuses anything but a plain absolute path in a sandbox.
func CheckPath(name string) error {
	if !path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") || strings.ContainsRune(name, 0) || len(name) > 4095 {
		return fmt.Errorf(`%q is not a path in the sandbox: write it from the root and without "..", such as "/app/config.json"`, name)
	}
	return nil
}

var modeSyntax = regexp.MustCompile(`^[0-7]{3,4}$`)

// ParseMode reads octal permission bits.
func ParseMode(text string) (uint32, error) {
	mode, err := strconv.ParseUint(text, 8, 32)
	if err != nil || mode == 0 || !modeSyntax.MatchString(text) {
		return 0, fmt.Errorf(`%q is not a file mode: write three or four octal digits, not all zero, such as "0644"`, text)
	}
	return uint32(mode), nil
}

// portableMode keeps only what Git keeps, so that a checkout's umask changes nothing.
func portableMode(mode fs.FileMode) uint32 {
	if mode.IsDir() || mode&0o100 != 0 {
		return 0o755
	}
	return 0o644
}

// sentMode is portableMode, less the access that the source denies to its group or to others.
func sentMode(mode fs.FileMode) uint32 { return portableMode(mode) & readers(uint32(mode.Perm())) }

// readers returns all the bits of the owner, and of each other class that a mode lets read.
func readers(mode uint32) uint32 { return 0o700 | (mode&0o044>>2)*7 }
