package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// ReleasedCommit wrote state version 1 and store format 1.
const ReleasedCommit = "b019d53"

var released = sync.OnceValues(func() (string, error) {
	source := filepath.Join(Root(), ".build", "released-"+ReleasedCommit)
	path := source + ".bin"
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	defer os.RemoveAll(source)
	build := exec.Command("sh", "-c",
		`mkdir -p "$1" && git archive "$2" | tar -x -C "$1" && go -C "$1" build -trimpath -buildvcs=false -o "$3" .`,
		"sh", source, ReleasedCommit, path)
	build.Dir, build.Env, build.Stderr = Root(), append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return path, build.Run()
})

// Released returns the provider's binary as ReleasedCommit builds it.
func Released(t testing.TB) string {
	t.Helper()
	path, err := released()
	require.NoError(t, err, `building the released provider needs the clone's history: run "git fetch --unshallow"`)
	return path
}
