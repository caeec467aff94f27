// Package docker is the driver for Docker Cloud Sandboxes, and for the local sbx daemon that serves the same API.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/emulate"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/support/cache"
	"terraform-provider-sandbox/internal/support/endpoint"
)

// Name is the platform's name.
const Name = "docker"

// TokenVariables are where Docker's examples keep a personal access token, and a ready bearer.
var TokenVariables = []string{"DOCKER_API_PAT", "DOCKER_API_TOKEN"}

// bearerLife is two minutes short of a bearer's.
const bearerLife = 8 * time.Minute

// Config is the provider's docker block. Each empty field takes its default.
type Config struct {
	Username string
	// Token is a personal access token if there is a Username, and otherwise a bearer.
	Token        string
	Endpoint     string
	AuthEndpoint string
	UserAgent    string
}

// Platform is the driver.
type Platform struct {
	emulate.Transfers
	emulate.Deployer
	config Config
	// socket is the local daemon's, which takes no bearer.
	socket string
	base   string
	http   *httpapi.Client
	bearer cache.Cache[struct{}, string]
}

var (
	_ driver.Platform     = (*Platform)(nil)
	_ driver.Processes    = (*Platform)(nil)
	_ driver.Checkpoints  = (*Platform)(nil)
	_ driver.Summarizer   = (*Platform)(nil)
	_ driver.Resumer      = (*Platform)(nil)
	_ driver.Updater      = (*Platform)(nil)
	_ driver.Deployer     = (*Platform)(nil)
	_ driver.Reconfigurer = (*Platform)(nil)
)

// CheckEndpoint takes a unix socket too.
func CheckEndpoint(address string) error {
	if strings.HasPrefix(address, "unix://") {
		return nil
	}
	return endpoint.Check(address)
}

// New needs neither credentials nor the network.
func New(config Config) (*Platform, error) {
	config.Username = cmp.Or(strings.TrimSpace(config.Username), endpoint.Getenv("DOCKER_API_USERNAME"))
	config.Token = strings.TrimSpace(config.Token)
	if config.Username != "" {
		config.Token = cmp.Or(config.Token, endpoint.Getenv(TokenVariables[0]), endpoint.Getenv("DOCKER_ACCESS_TOKEN"))
	}
	if config.Token == "" {
		config.Username, config.Token = "", endpoint.Getenv(TokenVariables[1])
	}
	config.Endpoint = strings.TrimRight(cmp.Or(config.Endpoint, endpoint.Getenv("SANDBOX_DOCKER_ENDPOINT"), "https://public-api.docker.com"),
		"/")
	config.AuthEndpoint = cmp.Or(config.AuthEndpoint, endpoint.Getenv("SANDBOX_DOCKER_AUTH_ENDPOINT"), "https://hub.docker.com/v2/auth/token")
	if err := cmp.Or(CheckEndpoint(config.Endpoint), endpoint.Check(config.AuthEndpoint)); err != nil {
		return nil, err
	}

	p := &Platform{config: config, base: config.Endpoint, http: httpapi.New(config.UserAgent, nil)}
	if socket, local := strings.CutPrefix(config.Endpoint, "unix://"); local {
		p.socket, p.base = socket, "http://localhost"
		p.http = httpapi.New(config.UserAgent, func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		})
	}
	p.http.Final = func(body []byte) bool { return parseRefusal(body).Details.Reason == reasonQuota }
	p.Transfers = emulate.Transfers{Processes: p, Spool: spool{p}}
	p.Deployer = emulate.Deployer{Transfers: p.Transfers}
	p.bearer.Life = bearerLife
	return p, nil
}

var errNoToken = errors.New("no Docker credentials are set: set username and token in the provider's docker block, " +
	"or DOCKER_API_USERNAME and " + TokenVariables[0])

// Scope is the account at an endpoint, or the local daemon's socket.
func (p *Platform) Scope(context.Context) (string, error) {
	if p.socket != "" {
		return p.config.Endpoint, nil
	}
	account := cmp.Or(strings.ToLower(p.config.Username), httpapi.Claims[struct{ Sub string }](p.config.Token).Sub)
	if p.config.Token == "" || account == "" {
		return "", errNoToken
	}
	_, host, _ := strings.Cut(p.base, "://")
	return account + "@" + host, nil
}

func (p *Platform) currentBearer(ctx context.Context) (string, error) {
	if _, err := p.Scope(ctx); err != nil || p.config.Username == "" {
		return p.config.Token, err
	}
	return p.bearer.Get(ctx, struct{}{}, func() (string, error) {
		reply, err := p.http.Do(ctx, httpapi.Request{
			Operation: "exchange the token", Method: http.MethodPost, URL: p.config.AuthEndpoint, Repeatable: true,
			Header: http.Header{"Content-Type": {"application/json"}},
			Body:   httpapi.Encode(map[string]string{"identifier": p.config.Username, "secret": p.config.Token}),
		})
		if err == nil && reply.Status != http.StatusOK {
			err = fmt.Errorf("the token of %s was refused by Docker Hub (HTTP %d): use a personal access token with the scope sandbox:use",
				p.config.Username, reply.Status)
		}
		answer, err := httpapi.Decode[struct {
			AccessToken string `json:"access_token"`
		}](reply, err)
		return answer.AccessToken, err
	})
}
