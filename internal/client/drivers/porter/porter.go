// Package porter is the driver for Porter's Sandbox API.
package porter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/emulate"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/support/endpoint"
	"terraform-provider-sandbox/internal/support/keylock"
)

// Name is the platform's name.
const Name = "porter"

// TokenVariable is where Porter's own SDKs look for a token.
const TokenVariable = "PORTER_SANDBOX_API_KEY"

// Config is the provider's porter block. Each empty field takes its default.
type Config struct {
	Token     string
	ClusterID string
	Endpoint  string
	UserAgent string
}

// Platform is the driver.
type Platform struct {
	driver.Processes
	emulate.Transfers
	emulate.Deployer
	config Config
	http   *httpapi.Client
	// unset says why there is no endpoint. Only a request needs one.
	unset error
	// capturing keeps to one new snapshot of a sandbox at a time.
	capturing keylock.Set
}

var (
	_ driver.Platform    = (*Platform)(nil)
	_ driver.Checkpoints = (*Platform)(nil)
	_ driver.Summarizer  = (*Platform)(nil)
	_ driver.Confirmer   = (*Platform)(nil)
	_ driver.Volumes     = (*Platform)(nil)
)

// New needs neither credentials nor the network.
func New(config Config) (*Platform, error) {
	p := &Platform{http: httpapi.New(config.UserAgent, nil)}
	exec := emulate.Exec(p.exec)
	p.Processes, p.Transfers = exec, emulate.Transfers{Processes: exec, Spool: exec}
	p.Deployer = emulate.Deployer{Transfers: p.Transfers}
	config.Token = cmp.Or(strings.TrimSpace(config.Token), endpoint.Getenv(TokenVariable))
	if config.ClusterID == "" {
		config.Endpoint, config.ClusterID = cmp.Or(config.Endpoint, endpoint.Getenv("PORTER_SANDBOX_BASE_URL")),
			endpoint.Getenv("PORTER_CLUSTER_ID")
	}
	config.Endpoint = strings.TrimRight(config.Endpoint, "/")
	switch {
	case config.Endpoint != "":
		if err := endpoint.Check(config.Endpoint); err != nil {
			return nil, err
		}
	case config.ClusterID != "":
		config.Endpoint, p.unset = gateway(config.Token, config.ClusterID)
	default:
		// In any Kubernetes pod, a CI runner's included, the SDKs go on to the cluster's own
		// address. That has no TLS, and a create carries secrets.
		p.unset = errors.New("no Porter cluster is set: set cluster_id in the provider's porter block, or PORTER_CLUSTER_ID")
	}
	p.config = config
	return p, nil
}

var errNoToken = errors.New("no Porter token is set: set token in the provider's porter block, or " + TokenVariable)

func gateway(token, clusterID string) (string, error) {
	if _, err := strconv.ParseUint(clusterID, 10, 64); err != nil {
		return "", fmt.Errorf("the cluster ID is %q: use the cluster's number", clusterID)
	}
	if token == "" {
		return "", errNoToken
	}
	project := httpapi.Claims[struct {
		ProjectID int64 `json:"project_id"`
	}](token).ProjectID
	if project <= 0 {
		return "", errors.New("the Porter token names no project: use an API token from the project's Settings > API tokens")
	}
	return fmt.Sprintf("https://dashboard.porter.run/api/v2/alpha/projects/%d/clusters/%s", project, clusterID), nil
}

// Scope is the cluster's endpoint.
func (p *Platform) Scope(context.Context) (string, error) {
	_, scope, _ := strings.Cut(p.config.Endpoint, "://")
	return scope, p.unset
}
