// Package local runs sandboxes on this machine, as containers under runc.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local/image"
	"terraform-provider-sandbox/internal/client/local/store"
	"terraform-provider-sandbox/internal/client/local/supervisor"
)

// Name is the platform's name.
const Name = "local"

// Config is the provider's local block. Each empty field takes its default.
type Config struct {
	Directory    string
	Environment  string
	DefaultImage string
	Runtime      string
	// Executable is the provider's binary, if the calling program is not.
	Executable string
	UserAgent  string
}

// Platform is the driver.
type Platform struct {
	config     Config
	store      store.Store
	supervisor supervisor.Client
	images     *image.Puller
	scope      func() (string, error)
}

var (
	_ client.Platform = (*Platform)(nil)
	_ client.Locker   = (*Platform)(nil)
	_ client.Renamer  = (*Platform)(nil)
	_ client.Resumer  = (*Platform)(nil)
	_ client.Updater  = (*Platform)(nil)
	_ client.Dialer   = (*Platform)(nil)
)

// New touches nothing, so that planning works on any host.
func New(config Config) (*Platform, error) {
	directory := cmp.Or(config.Directory, os.Getenv("SANDBOX_LOCAL_DIR"), userDirectory("XDG_STATE_HOME", ".local/state"))
	if directory == "" {
		return nil, errors.New("there is no home directory to keep sandboxes in: set the local block's directory, or SANDBOX_LOCAL_DIR")
	}
	directory, err := filepath.Abs(directory)
	if err != nil {
		return nil, err
	}
	config.Environment = cmp.Or(config.Environment, "default")
	p := &Platform{config: config, store: store.Store(directory)}
	p.supervisor = supervisor.Client{Store: p.store, Executable: cmp.Or(config.Executable, "/proc/self/exe")}
	p.images = image.NewPuller(p.supervisor, config.UserAgent)
	p.scope = sync.OnceValues(func() (string, error) {
		if runtime.GOOS != "linux" {
			return "", fmt.Errorf("the local platform needs Linux, and this is %s: run Terraform in a Linux VM or WSL 2, or choose another platform", runtime.GOOS)
		}
		host, err := os.Hostname()
		return fmt.Sprintf("%s:%s#%s", host, directory, config.Environment), errors.Join(err, p.store.CheckFormat())
	})
	return p, nil
}

// userDirectory gives the provider's directory under an XDG base directory, or "" with no home.
func userDirectory(variable, underHome string) string {
	base := os.Getenv(variable)
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		base = filepath.Join(home, underHome)
	}
	return filepath.Join(base, "terraform-provider-sandbox")
}

// Scope names the host, the store and the environment.
func (p *Platform) Scope(context.Context) (string, error) { return p.scope() }

// Lock holds a name against every run that shares the store.
func (p *Platform) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return p.supervisor.Lock(ctx, p.config.Environment+" "+name)
}

// findRuntime looks on PATH, and then where "make install" puts runc.
func (p *Platform) findRuntime() (string, error) {
	program := cmp.Or(p.config.Runtime, "runc")
	for _, candidate := range []string{program, filepath.Join(userDirectory("XDG_DATA_HOME", ".local/share"), "bin", program), filepath.Join("/usr/sbin", program)} {
		if found, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(found)
		}
	}
	return "", fmt.Errorf("the local platform runs sandboxes with %s, which is not installed: install your system's runc package, or set the local block's runtime to its path", program)
}
