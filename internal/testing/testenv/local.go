// Package testenv gives tests the provider's real binary, the real CLIs, and platforms to run them on.
// It reaches nothing but loopback.
package testenv

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terraform-provider-sandbox/internal/client/drivers/local"
)

// Root gives the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return cmp.Or(os.Getenv("SANDBOX_TEST_ROOT"), filepath.Join(filepath.Dir(file), "..", "..", ".."))
}

// built gives the program that a variable names, or else builds it once.
func built(variable, name, pkg string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		if path := os.Getenv(variable); path != "" {
			return path, nil
		}
		path := filepath.Join(Root(), ".build", "test", name)
		build := exec.Command("go", "build", "-o", path, pkg)
		build.Dir, build.Env, build.Stderr = Root(), append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		return path, build.Run()
	})
}

var executable = built("SANDBOX_TEST_PROVIDER", "terraform-provider-sandbox", ".")

// Executable gives the provider's binary: the one that "make test" built, or else a new build.
func Executable(t testing.TB) string {
	t.Helper()
	path, err := executable()
	require.NoError(t, err, "building the provider")
	return path
}

// FindTool gives the path of a program that "make test" installs.
func FindTool(name string) (string, error) {
	path, err := exec.LookPath(filepath.Join(Root(), ".tools", "bin", name))
	if err != nil {
		return "", fmt.Errorf(`run "make test" once, which installs %s: %w`, name, err)
	}
	return path, nil
}

// Tool is FindTool for a test.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := FindTool(name)
	require.NoError(t, err)
	return path
}

// Local opens the local platform on a new store. When the test ends, it deletes what is left
// there and requires the supervisor to leave.
func Local(t testing.TB) (*local.Platform, local.Config) {
	t.Helper()
	return LocalIn(t, filepath.Join(t.TempDir(), "store"))
}

// LocalIn is Local with the store's directory given.
func LocalIn(t testing.TB, directory string) (*local.Platform, local.Config) {
	t.Helper()
	config := local.Config{Directory: directory, Executable: Executable(t), Runtime: Tool(t, "runc")}
	platform, err := local.New(config)
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
		defer cancel()
		require.NoError(t, platform.Purge(ctx))
		log, _ := os.ReadFile(filepath.Join(directory, "supervisor.log"))
		require.NotRegexp(t, "DATA RACE|panic:", string(log))
	})
	return platform, config
}

// Sh requires a shell command on the host to succeed, and gives what it printed.
func Sh(t testing.TB, command string) string {
	t.Helper()
	printed, err := exec.Command("sh", "-c", command).CombinedOutput()
	require.NoError(t, err, "%s:\n%s", command, printed)
	return string(printed)
}
