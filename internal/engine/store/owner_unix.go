//go:build unix

package store

import (
	"fmt"
	"os"
	"syscall"
)

// CheckOwner refuses the first of some paths that exists, if it belongs to another user.
// Root could write there, and would leave files that lock the owner out.
func CheckOwner(paths ...string) error {
	for _, path := range paths {
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) != nil {
			continue
		}
		if int(stat.Uid) == os.Geteuid() {
			return nil
		}
		return fmt.Errorf("%s belongs to user %d, and this run is user %d's: a store has one user. "+
			"Run as its owner, without sudo, or set SANDBOX_LOCAL_DIR to a directory of this user's own", path, stat.Uid, os.Geteuid())
	}
	return nil
}
