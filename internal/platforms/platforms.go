// Package platforms is the one list of platforms and their settings.
package platforms

import (
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/docker"
	"terraform-provider-sandbox/internal/client/drivers/idyl"
	"terraform-provider-sandbox/internal/client/drivers/local"
	"terraform-provider-sandbox/internal/client/drivers/porter"
	"terraform-provider-sandbox/internal/client/drivers/railway"
	"terraform-provider-sandbox/internal/formats/image"
	"terraform-provider-sandbox/internal/support/endpoint"
)

// All maps each provider block to its driver. The first is the default.
var All = []Platform{
	{
		Name:         local.Name,
		Description:  "Containers on this machine, with no account.",
		Capabilities: local.Capabilities,
		Settings: []Setting{
			{Name: "directory", Description: "The store of sandboxes, checkpoints and image layers. Default: `SANDBOX_LOCAL_DIR`, " +
				"else `terraform-provider-sandbox` under `XDG_STATE_HOME` or `~/.local/state`."},
			{Name: "environment",
				Description: "Keeps sandboxes, checkpoints and the private network apart from others in the same store. Default: `default`."},
			{Name: "default_image", Description: "The image of a sandbox or template that names none. Default: the host's system directories.",
				Check: image.Check},
			{Name: "runtime", Description: "The name or path of the OCI runtime. Default: `runc`."},
		},
		Blocks: []Block{{
			Name: "ingress",
			Description: "One HTTP listener for the public ports of all the store's sandboxes, which routes by host name. " +
				"TLS and sign-in belong to a proxy in front. Default: none, so ports stay on loopback.",
			Settings: []Setting{
				{Name: "listen", Description: "The address and port, such as `0.0.0.0:8080`. The block needs it.", Check: local.CheckListen},
				{Name: "url", Description: "Where visitors reach the listener, with `*` for a port's `subdomain`. " +
					"Default: `http://*.localhost` and the port of `listen`.", Check: endpoint.CheckPattern},
			},
		}},
		Open: func(s Settings, options Options) (driver.Platform, error) {
			return local.New(local.Config{
				Directory: s["directory"], Environment: s["environment"], DefaultImage: s["default_image"],
				Runtime: s["runtime"], IngressListen: s["ingress.listen"], IngressURL: s["ingress.url"],
				Executable: options.Executable, UserAgent: options.userAgent(),
			})
		},
	},
	kubernetesPlatform(),
	{
		Name:           railway.Name,
		Description:    "Railway Sandboxes.",
		Capabilities:   railway.Capabilities,
		TokenVariables: railway.TokenVariables,
		Settings: []Setting{
			{Name: "token", Description: "An account or workspace token. Default: `RAILWAY_API_TOKEN`.", Sensitive: true},
			{Name: "project_token", Description: "A project token, which implies its environment. Default: `RAILWAY_TOKEN`, " +
				"which wins over `RAILWAY_API_TOKEN`.", Sensitive: true},
			{Name: "project", Description: "The project's name or ID, to find an environment by name. Default: `RAILWAY_PROJECT_ID`."},
			{Name: "environment", Description: "The environment's name or ID. Default: `RAILWAY_ENVIRONMENT_ID`, else the project token's."},
			{Name: "region", Description: "Where new sandboxes and template builds run. Copies stay in their source's region. Default: Railway's."},
			{Name: "identity_file", Description: "A private SSH key that Railway knows, for tunnels. Default: " +
				"`SANDBOX_RAILWAY_IDENTITY_FILE`, else the SSH agent's keys and the usual files in `~/.ssh`."},
			{Name: "endpoint", Description: "The GraphQL URL. Default: `RAILWAY_GRAPHQL_ENDPOINT`, else Railway's.", Check: endpoint.Check},
			{Name: "exec_endpoint", Description: "The exec socket's URL. Default: `RAILWAY_TCP_PROXY_WS_ENDPOINT`, else derived from `endpoint`.",
				Check: endpoint.Check},
			{Name: "ssh_endpoint",
				Description: "The SSH relay, as `host:port`. Default: `SANDBOX_RAILWAY_SSH_ENDPOINT`, else derived from `endpoint`."},
			{Name: "ssh_host_key", Description: "The `SHA256:` fingerprint of the relay's Ed25519 key. Default: " +
				"`SANDBOX_RAILWAY_SSH_HOST_KEY`, else the one that Railway's is known to have."},
		},
		Open: func(s Settings, options Options) (driver.Platform, error) {
			return railway.New(railway.Config{
				Token: s["token"], ProjectToken: s["project_token"], Project: s["project"], Environment: s["environment"],
				Region: s["region"], IdentityFile: s["identity_file"], Endpoint: s["endpoint"], ExecEndpoint: s["exec_endpoint"],
				SSHEndpoint: s["ssh_endpoint"], SSHHostKey: s["ssh_host_key"], UserAgent: options.userAgent(),
			})
		},
	},
	{
		Name:           docker.Name,
		Description:    "Docker Cloud Sandboxes, or the local `sbx` daemon.",
		Capabilities:   docker.Capabilities,
		TokenVariables: docker.TokenVariables,
		Settings: []Setting{
			{Name: "username", Description: "The Docker account. Default: `DOCKER_API_USERNAME`."},
			{Name: "token", Description: "With `username`, a personal access token with the scope `sandbox:use`; without, a ready bearer, " +
				"which lasts ten minutes. " +
				"Default: `DOCKER_API_PAT` or `DOCKER_ACCESS_TOKEN` with a username, else `DOCKER_API_TOKEN`.", Sensitive: true},
			{Name: "endpoint", Description: "The API's URL, or `unix://` and the local daemon's socket. Default: `SANDBOX_DOCKER_ENDPOINT`, " +
				"else Docker's.", Check: docker.CheckEndpoint},
			{Name: "auth_endpoint", Description: "Where a token is exchanged for a bearer. Default: `SANDBOX_DOCKER_AUTH_ENDPOINT`, " +
				"else Docker Hub's.", Check: endpoint.Check},
		},
		Open: func(s Settings, options Options) (driver.Platform, error) {
			return docker.New(docker.Config{
				Username: s["username"], Token: s["token"], Endpoint: s["endpoint"], AuthEndpoint: s["auth_endpoint"], UserAgent: options.userAgent(),
			})
		},
	},
	{
		Name:           porter.Name,
		Description:    "Porter Sandboxes, in your own cluster.",
		Capabilities:   porter.Capabilities,
		TokenVariables: []string{porter.TokenVariable},
		Settings: []Setting{
			{Name: "token", Description: "An API token with developer permissions. Default: `PORTER_SANDBOX_API_KEY`.", Sensitive: true},
			{Name: "cluster_id", Description: "The cluster's number, to reach it through Porter's gateway. Default: `PORTER_CLUSTER_ID`."},
			{Name: "endpoint", Description: "The API's base URL, which wins over `cluster_id`. Default: `PORTER_SANDBOX_BASE_URL`, " +
				"unless `cluster_id` is set here.", Check: endpoint.Check},
		},
		Open: func(s Settings, options Options) (driver.Platform, error) {
			return porter.New(porter.Config{Token: s["token"], ClusterID: s["cluster_id"], Endpoint: s["endpoint"], UserAgent: options.userAgent()})
		},
	},
	{
		Name:         idyl.Name,
		Description:  "IDYL Sandboxes, through the `idyl` CLI and its sign-in. Experimental.",
		Capabilities: idyl.Capabilities,
		Settings: []Setting{
			{Name: "subnet", Description: "The subnet's name or slug. Default: `SANDBOX_IDYL_SUBNET`."},
			{Name: "namespace", Description: "The namespace. Default: `SANDBOX_IDYL_NAMESPACE`."},
			{Name: "context", Description: "The CLI's context. Default: `SANDBOX_IDYL_CONTEXT`, else its current one."},
			{Name: "executable", Description: "The CLI's name or path. Default: `SANDBOX_IDYL_EXECUTABLE`, else `idyl`."},
		},
		Open: func(s Settings, _ Options) (driver.Platform, error) {
			return idyl.New(idyl.Config{Subnet: s["subnet"], Namespace: s["namespace"], Context: s["context"], Executable: s["executable"]}), nil
		},
	},
}
