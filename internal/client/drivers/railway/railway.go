// Package railway is the driver for Railway Sandboxes.
package railway

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/emulate"
	"terraform-provider-sandbox/internal/client/drivers/httpapi"
	"terraform-provider-sandbox/internal/client/drivers/railway/api"
	"terraform-provider-sandbox/internal/support/cache"
	"terraform-provider-sandbox/internal/support/endpoint"
)

// Name is the platform's name.
const Name = "railway"

// TokenVariables are where Railway's own tools look for a project token and for any other.
var TokenVariables = []string{"RAILWAY_TOKEN", "RAILWAY_API_TOKEN"}

// Config is the provider's railway block. Each empty field takes its default.
type Config struct {
	Token        string
	ProjectToken string
	Project      string
	Environment  string
	Region       string
	IdentityFile string
	Endpoint     string
	ExecEndpoint string
	SSHEndpoint  string
	SSHHostKey   string
	UserAgent    string
}

// Platform is the driver. Requests are rationed by the hour, so it shares them among its callers.
type Platform struct {
	emulate.Transfers
	emulate.Deployer
	config Config
	http   *httpapi.Client
	// minute is the unit of idle timeouts, which tests shorten.
	minute time.Duration

	environment cache.Cache[struct{}, string]
	tokens      cache.Cache[tokenKey, string]
	builds      cache.Cache[string, struct{}]
	reads       httpapi.Batch[string, api.Sandbox]
	destroys    httpapi.Batch[string, api.Sandbox]
	sessions    httpapi.Batch[string, sessionList]
	checkpoints httpapi.Batch[struct{}, []driver.Checkpoint]

	// hourlyBudget is what the last reply announced, or zero.
	hourlyBudget atomic.Int64
	// clockOffset is Railway's clock less this machine's.
	clockOffset atomic.Int64

	mu sync.Mutex
	// made holds the sandboxes that this run has made.
	made map[string]*boot
	// shortestBoot is how long the latest boot is known to have taken, or negative.
	shortestBoot time.Duration
}

var (
	_ driver.Platform        = (*Platform)(nil)
	_ driver.Processes       = (*Platform)(nil)
	_ driver.Checkpoints     = (*Platform)(nil)
	_ driver.Summarizer      = (*Platform)(nil)
	_ driver.Forker          = (*Platform)(nil)
	_ driver.TemplateBuilder = (*Platform)(nil)
	_ driver.Dialer          = (*Platform)(nil)
	_ driver.Renamer         = (*Platform)(nil)
	_ driver.PollScheduler   = (*Platform)(nil)
)

const (
	// batchWindow is long enough for the resources that Terraform starts together to arrive.
	batchWindow = 60 * time.Millisecond
	batchLimit  = 50
)

// New needs neither credentials nor the network.
func New(config Config) (*Platform, error) {
	config.Token, config.ProjectToken = strings.TrimSpace(config.Token), strings.TrimSpace(config.ProjectToken)
	switch {
	case config.Token != "" && config.ProjectToken != "":
		return nil, errors.New("both token and project_token are set: keep one")
	case config.Token == "" && config.ProjectToken == "":
		config.ProjectToken, config.Token = endpoint.Getenv(TokenVariables[0]), endpoint.Getenv(TokenVariables[1])
	}
	config.Project = cmp.Or(config.Project, endpoint.Getenv("RAILWAY_PROJECT_ID"))
	config.Environment = cmp.Or(config.Environment, endpoint.Getenv("RAILWAY_ENVIRONMENT_ID"))
	config.Endpoint = cmp.Or(config.Endpoint, endpoint.Getenv("RAILWAY_GRAPHQL_ENDPOINT"), "https://backboard.railway.com/graphql/v2")
	if err := endpoint.Check(config.Endpoint); err != nil {
		return nil, err
	}
	parsed, _ := url.Parse(config.Endpoint)
	relay := "ssh." + strings.TrimPrefix(parsed.Hostname(), "backboard.")
	config.ExecEndpoint = cmp.Or(config.ExecEndpoint, endpoint.Getenv("RAILWAY_TCP_PROXY_WS_ENDPOINT"), "wss://"+relay+":2226/ws/exec")
	config.SSHEndpoint = cmp.Or(config.SSHEndpoint, endpoint.Getenv("SANDBOX_RAILWAY_SSH_ENDPOINT"), relay+":22")
	config.SSHHostKey = cmp.Or(config.SSHHostKey, endpoint.Getenv("SANDBOX_RAILWAY_SSH_HOST_KEY"), relayHostKey)
	config.IdentityFile = cmp.Or(config.IdentityFile, endpoint.Getenv("SANDBOX_RAILWAY_IDENTITY_FILE"))
	if _, _, err := net.SplitHostPort(config.SSHEndpoint); err != nil {
		return nil, fmt.Errorf("ssh_endpoint is %q: write it as host:port", config.SSHEndpoint)
	}
	if err := endpoint.Check(config.ExecEndpoint); err != nil {
		return nil, err
	}

	p := &Platform{config: config, http: httpapi.New(config.UserAgent, nil), made: map[string]*boot{}, shortestBoot: -1, minute: time.Minute}
	p.Transfers = emulate.Transfers{Processes: p, Spool: fileSocket{p}}
	p.Deployer = emulate.Deployer{Transfers: p.Transfers}
	p.environment.Life, p.tokens.Life, p.builds.Life = 24*time.Hour, 4*time.Minute, 10*time.Minute
	p.reads = httpapi.Batch[string, api.Sandbox]{Window: batchWindow / 3, Limit: batchLimit, Fetch: p.readMany}
	p.destroys = httpapi.Batch[string, api.Sandbox]{Window: batchWindow, Limit: batchLimit, Fetch: p.destroyMany}
	p.sessions = httpapi.Batch[string, sessionList]{Window: batchWindow, Limit: batchLimit, Fetch: p.readSessions}
	p.checkpoints = httpapi.Batch[struct{}, []driver.Checkpoint]{Window: batchWindow / 3, Limit: batchLimit, Fetch: p.readCheckpoints}
	return p, nil
}
