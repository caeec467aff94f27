package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/formats/image"
	"terraform-provider-sandbox/internal/formats/quantity"
	"terraform-provider-sandbox/internal/support/endpoint"
)

// Name is the platform's name.
const Name = "kubernetes"

// The images of a provider block that names none.
const (
	DefaultImage      = "debian:13"
	DefaultAgentImage = "busybox:1.37"
)

// Config is the provider's kubernetes block. Each empty field takes its default.
type Config struct {
	ConfigPath, Context, Namespace, Environment string
	Registry, MicroVMClass, StorageClass        string
	DefaultImage, AgentImage                    string
	// PullSecrets is written "a,b", and NodeSelector "key=value,key=value".
	PullSecrets, NodeSelector                       string
	ClusterDomain, SchedulingTimeout, NetworkPolicy string
	IngressClass, IngressURL                        string
	// Executable is the provider's binary, if the calling program is not.
	Executable string
	UserAgent  string
}

// Platform is the driver.
type Platform struct {
	agent.Locator
	config            Config
	nodeSelector      map[string]string
	schedulingTimeout time.Duration
	connect           func() (*cluster, error)
	links             links
	creating          atomic.Int32
	// unconfirmed holds, by ID, the deadline that a new sandbox gets once its create has ended. Nil is none.
	unconfirmed sync.Map
	// accounts holds the IDs of the users that this run has looked up, by image and name.
	accounts sync.Map
}

var (
	_ driver.Platform      = (*Platform)(nil)
	_ driver.Processes     = (*Platform)(nil)
	_ driver.Deployer      = (*Platform)(nil)
	_ driver.Checkpoints   = (*Platform)(nil)
	_ driver.Renamer       = (*Platform)(nil)
	_ driver.Confirmer     = (*Platform)(nil)
	_ driver.Updater       = (*Platform)(nil)
	_ driver.Reconfigurer  = (*Platform)(nil)
	_ driver.Summarizer    = (*Platform)(nil)
	_ driver.CommandReader = (*Platform)(nil)
	_ driver.URLPlanner    = (*Platform)(nil)
	_ driver.Volumes       = (*Platform)(nil)
	_ driver.VolumeUpdater = (*Platform)(nil)
)

const (
	policyRequired = "required"
	policyOptional = "optional"
)

// New reads no kubeconfig, so that planning needs none.
func New(config Config) (_ *Platform, err error) {
	config.Environment, config.ClusterDomain = cmp.Or(config.Environment, "default"), cmp.Or(config.ClusterDomain, "cluster.local")
	config.DefaultImage, config.AgentImage = cmp.Or(config.DefaultImage, DefaultImage), cmp.Or(config.AgentImage, DefaultAgentImage)
	config.NetworkPolicy, config.Registry = cmp.Or(config.NetworkPolicy, policyRequired), strings.TrimSuffix(config.Registry, "/")
	if config.IngressURL != "" {
		config.IngressURL, err = endpoint.ParsePattern(config.IngressURL)
	}
	p := &Platform{config: config}
	var selectorErr, timeoutErr error
	p.nodeSelector, selectorErr = labels.ConvertSelectorToLabelsMap(strings.Trim(config.NodeSelector, ","))
	p.schedulingTimeout, timeoutErr = quantity.ParseDuration(cmp.Or(config.SchedulingTimeout, "5s"))
	if err := errors.Join(err, selectorErr, timeoutErr, config.check()); err != nil {
		return nil, err
	}
	p.connect = sync.OnceValues(func() (*cluster, error) { return newCluster(config) })
	p.Locator = func(id string) (agent.Client, error) { return p.agentOf(id), nil }
	return p, nil
}

func (c Config) check() error {
	switch _, registryErr := name.NewRepository(c.Registry, name.StrictValidation); {
	case len(validation.IsDNS1123Label(c.Environment)) > 0:
		return fmt.Errorf("environment is %q: use up to 63 lower-case letters, digits and inner hyphens", c.Environment)
	case c.NetworkPolicy != policyRequired && c.NetworkPolicy != policyOptional:
		return fmt.Errorf("network_policy is %q: use %q or %q", c.NetworkPolicy, policyRequired, policyOptional)
	case c.Registry != "" && registryErr != nil || strings.Contains(c.Registry, "//"):
		return fmt.Errorf(`registry is %q: write a host and a repository, with no scheme or tag, such as "registry.example.com/sandboxes"`,
			c.Registry)
	}
	return errors.Join(image.Check(c.DefaultImage), image.Check(c.AgentImage))
}

// Scope names the API server, the namespace and the environment.
func (p *Platform) Scope(context.Context) (string, error) {
	c, err := p.connect()
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(c.config.Host, "https://") + "/" + c.namespace + "#" + p.config.Environment, nil
}
