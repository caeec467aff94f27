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
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/image"
	"terraform-provider-sandbox/internal/engine/store"
	"terraform-provider-sandbox/internal/engine/supervisor"
)

// Name is the platform's name.
const Name = "local"

// Config is the provider's local block. Each empty field takes its default.
type Config struct {
	Directory    string
	Environment  string
	DefaultImage string
	Runtime      string
	// IngressListen and IngressURL are the ingress block.
	IngressListen, IngressURL string
	// Executable is the provider's binary, if the calling program is not.
	Executable string
	UserAgent  string
}

// Platform is the driver.
type Platform struct {
	agent.Locator
	config     Config
	store      store.Store
	ingress    store.Ingress
	supervisor supervisor.Client
	images     *image.Puller
	scope      func() (string, error)
	// recordHost notes the host's name in the store, once.
	recordHost func() error

	mu          sync.Mutex
	unconfirmed map[string]supervisor.Created
}

var (
	_ driver.Platform     = (*Platform)(nil)
	_ driver.Processes    = (*Platform)(nil)
	_ driver.Checkpoints  = (*Platform)(nil)
	_ driver.Forker       = (*Platform)(nil)
	_ driver.Confirmer    = (*Platform)(nil)
	_ driver.HostChecker  = (*Platform)(nil)
	_ driver.ScopeMatcher = (*Platform)(nil)
	_ driver.Locker       = (*Platform)(nil)
	_ driver.Renamer      = (*Platform)(nil)
	_ driver.Resumer      = (*Platform)(nil)
	_ driver.Updater      = (*Platform)(nil)
	_ driver.Dialer       = (*Platform)(nil)

	_ driver.Deployer        = (*Platform)(nil)
	_ driver.Reconfigurer    = (*Platform)(nil)
	_ driver.Volumes         = (*Platform)(nil)
	_ driver.VolumeUpdater   = (*Platform)(nil)
	_ driver.ConflictChecker = (*Platform)(nil)
	_ driver.URLPlanner      = (*Platform)(nil)
	_ driver.ImageInspector  = (*Platform)(nil)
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
	p := &Platform{config: config, store: store.Store(directory), unconfirmed: map[string]supervisor.Created{}}
	if p.ingress, err = parseIngress(config); err != nil {
		return nil, err
	}
	p.Locator = p.findAgent
	p.recordHost = sync.OnceValue(func() error {
		host, err := os.Hostname()
		return errors.Join(err, p.store.RecordHost(host))
	})
	p.supervisor = supervisor.Client{Store: p.store, Executable: cmp.Or(config.Executable, "/proc/self/exe")}
	p.images = image.NewPuller(p.supervisor, config.UserAgent)
	p.scope = sync.OnceValues(func() (string, error) {
		if runtime.GOOS != "linux" {
			return "", fmt.Errorf("the local platform needs Linux, and this is %s: run Terraform in a Linux VM or WSL 2, "+
				"or choose another platform", runtime.GOOS)
		}
		host, err := os.Hostname()
		if home, _ := os.UserHomeDir(); os.Geteuid() == 0 && directory == userDirectory("XDG_STATE_HOME", ".local/state") {
			// With "sudo -E", root would make its store where the user's belongs.
			err = errors.Join(err, store.CheckOwner(directory, filepath.Dir(directory), home))
		}
		return host + ":" + p.place(), cmp.Or(err, p.store.Check())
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

// place is the scope less the host's name.
func (p *Platform) place() string { return string(p.store) + "#" + p.config.Environment }

// MatchesScope recognises this store under an earlier name of the host: by that name, or by holding the resource.
func (p *Platform) MatchesScope(recorded, id string) bool {
	host, place, _ := strings.Cut(recorded, ":")
	_, sandboxErr := p.store.Sandbox(id)
	_, checkpointErr := p.store.Checkpoint(id)
	_, volumeErr := p.store.Volume(id)
	return place == p.place() && (p.store.KnowsHost(host) || sandboxErr == nil || checkpointErr == nil || volumeErr == nil)
}

// Lock holds a name against every run that shares the store.
func (p *Platform) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return p.supervisor.Lock(ctx, p.config.Environment+" "+name)
}

// findRuntime looks on PATH, and then where "make install" puts runc.
func (p *Platform) findRuntime() (string, error) {
	program := cmp.Or(p.config.Runtime, "runc")
	for _, candidate := range []string{program, filepath.Join(userDirectory("XDG_DATA_HOME", ".local/share"), "bin", program),
		filepath.Join("/usr/sbin", program)} {
		if found, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(found)
		}
	}
	return "", fmt.Errorf("the local platform runs sandboxes with %s, which is not installed: install your system's runc package, "+
		"or set the local block's runtime to its path", program)
}
