package files

import (
	"archive/tar"
	"fmt"
	"path"
	"strings"
)

// marksKey is the PAX record that holds a member's marks. Every tar ignores this key.
const marksKey = "comment"

// The marks of a member. Each is one letter.
const (
	// markExactMode is for a file whose mode the configuration states.
	markExactMode = "m"
	// markSeed is for what is written only where nothing is.
	markSeed = "s"
	// markFirst is for a path that a sandbox's blocks have not written before.
	markFirst = "f"
)

func marked(header *tar.Header, mark string) bool {
	return strings.Contains(header.PAXRecords[marksKey], mark)
}

// HidesOriginal reports whether the file that a member overwrites must first be copied to driver.OriginalsDir.
func HidesOriginal(header *tar.Header, existing Existing) bool {
	return marked(header, markFirst) && header.Typeflag != tar.TypeDir && (existing.Regular || existing.Link)
}

// Existing is what a sandbox has at the path of an uploaded member.
type Existing struct {
	Directory bool // Also true of a link to one.
	Link      bool
	// Regular is true of a regular file, which the other fields describe.
	Regular  bool
	Mode     uint32
	UID, GID int
}

// Overwriting adapts a member of an upload to what is at its path, and reports whether to write it. A directory
// stays as it is. A file keeps its owner, unless the member names one, and gets no new readers, unless the configuration states a mode.
func Overwriting(header *tar.Header, existing Existing) (write bool, err error) {
	switch {
	case marked(header, markSeed) && existing != Existing{}:
		return false, nil
	case existing.Link && header.Typeflag == tar.TypeSymlink:
		return true, nil
	case existing.Directory && header.Typeflag != tar.TypeDir:
		return false, fmt.Errorf("/%s is a directory in the sandbox, and a file cannot take its place: add the file's name to path", header.Name)
	case existing.Regular && header.Typeflag == tar.TypeDir:
		return false, fmt.Errorf("/%s is a file in the sandbox, and a directory cannot take its place: choose another path",
			path.Clean(header.Name))
	case existing.Directory:
		return false, nil
	case !existing.Regular || header.Typeflag != tar.TypeReg:
		return true, nil
	}
	if header.Uname == "" {
		header.Uid, header.Gid = existing.UID, existing.GID
	}
	if !marked(header, markExactMode) {
		mode := existing.Mode & 0o666 & readers(uint32(header.Mode))
		if header.Mode&0o100 != 0 {
			mode |= mode & 0o444 >> 2
		}
		header.Mode = int64(mode)
	}
	return true, nil
}
