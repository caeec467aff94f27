package provider

import (
	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/docker"
	"terraform-provider-sandbox/internal/client/idyl"
	"terraform-provider-sandbox/internal/client/local"
	"terraform-provider-sandbox/internal/client/porter"
	"terraform-provider-sandbox/internal/client/railway"
)

// platforms maps each provider block to its driver. The first is the default.
var platforms = []platform{
	{
		name:         local.Name,
		description:  "Containers on this machine, with no account.",
		capabilities: local.Capabilities,
		settings: []setting{
			{name: "directory", description: "The store of sandboxes, checkpoints and image layers. Default: `SANDBOX_LOCAL_DIR`, else `terraform-provider-sandbox` under `XDG_STATE_HOME` or `~/.local/state`."},
			{name: "environment", description: "Keeps sandboxes, checkpoints and the private network apart from others in the same store. Default: `default`."},
			{name: "default_image", description: "The image of a sandbox or template that names none. Default: the host's system directories.", check: checkImage},
			{name: "runtime", description: "The name or path of the OCI runtime. Default: `runc`."},
		},
		open: func(s settings, options Options) (client.Platform, error) {
			return local.New(local.Config{
				Directory: s.get("directory"), Environment: s.get("environment"), DefaultImage: s.get("default_image"),
				Runtime: s.get("runtime"), Executable: options.Executable, UserAgent: options.userAgent(),
			})
		},
	},
	{
		name:           railway.Name,
		description:    "Railway Sandboxes.",
		capabilities:   railway.Capabilities,
		tokenVariables: railway.TokenVariables,
		settings: []setting{
			{name: "token", description: "An account or workspace token. Default: `RAILWAY_API_TOKEN`.", sensitive: true},
			{name: "project_token", description: "A project token, which implies its environment. Default: `RAILWAY_TOKEN`, which wins over `RAILWAY_API_TOKEN`.", sensitive: true},
			{name: "project", description: "The project's name or ID, to find an environment by name. Default: `RAILWAY_PROJECT_ID`."},
			{name: "environment", description: "The environment's name or ID. Default: `RAILWAY_ENVIRONMENT_ID`, else the project token's."},
			{name: "region", description: "Where new sandboxes and template builds run. Copies stay in their source's region. Default: Railway's."},
			{name: "identity_file", description: "A private SSH key that Railway knows, for tunnels. Default: `SANDBOX_RAILWAY_IDENTITY_FILE`, else the SSH agent's keys and the usual files in `~/.ssh`."},
			{name: "endpoint", description: "The GraphQL URL. Default: `RAILWAY_GRAPHQL_ENDPOINT`, else Railway's.", check: client.CheckEndpoint},
			{name: "exec_endpoint", description: "The exec socket's URL. Default: `RAILWAY_TCP_PROXY_WS_ENDPOINT`, else derived from `endpoint`.", check: client.CheckEndpoint},
			{name: "ssh_endpoint", description: "The SSH relay, as `host:port`. Default: `SANDBOX_RAILWAY_SSH_ENDPOINT`, else derived from `endpoint`."},
			{name: "ssh_host_key", description: "The `SHA256:` fingerprint of the relay's Ed25519 key. Default: `SANDBOX_RAILWAY_SSH_HOST_KEY`, else the one that Railway's is known to have."},
		},
		open: func(s settings, options Options) (client.Platform, error) {
			return railway.New(railway.Config{
				Token: s.get("token"), ProjectToken: s.get("project_token"), Project: s.get("project"), Environment: s.get("environment"),
				Region: s.get("region"), IdentityFile: s.get("identity_file"), Endpoint: s.get("endpoint"), ExecEndpoint: s.get("exec_endpoint"),
				SSHEndpoint: s.get("ssh_endpoint"), SSHHostKey: s.get("ssh_host_key"), UserAgent: options.userAgent(),
			})
		},
	},
	{
		name:           docker.Name,
		description:    "Docker Cloud Sandboxes, or the local `sbx` daemon.",
		capabilities:   docker.Capabilities,
		tokenVariables: docker.TokenVariables,
		settings: []setting{
			{name: "username", description: "The Docker account. Default: `DOCKER_API_USERNAME`."},
			{name: "token", description: "With `username`, a personal access token with the scope `sandbox:use`; without, a ready bearer, which lasts ten minutes. " +
				"Default: `DOCKER_API_PAT` or `DOCKER_ACCESS_TOKEN` with a username, else `DOCKER_API_TOKEN`.", sensitive: true},
			{name: "endpoint", description: "The API's URL, or `unix://` and the local daemon's socket. Default: `SANDBOX_DOCKER_ENDPOINT`, else Docker's.", check: docker.CheckEndpoint},
			{name: "auth_endpoint", description: "Where a token is exchanged for a bearer. Default: `SANDBOX_DOCKER_AUTH_ENDPOINT`, else Docker Hub's.", check: client.CheckEndpoint},
		},
		open: func(s settings, options Options) (client.Platform, error) {
			return docker.New(docker.Config{
				Username: s.get("username"), Token: s.get("token"), Endpoint: s.get("endpoint"), AuthEndpoint: s.get("auth_endpoint"), UserAgent: options.userAgent(),
			})
		},
	},
	{
		name:           porter.Name,
		description:    "Porter Sandboxes, in your own cluster.",
		capabilities:   porter.Capabilities,
		tokenVariables: []string{porter.TokenVariable},
		settings: []setting{
			{name: "token", description: "An API token with developer permissions. Default: `PORTER_SANDBOX_API_KEY`.", sensitive: true},
			{name: "cluster_id", description: "The cluster's number, to reach it through Porter's gateway. Default: `PORTER_CLUSTER_ID`."},
			{name: "endpoint", description: "The API's base URL, which wins over `cluster_id`. Default: `PORTER_SANDBOX_BASE_URL`, unless `cluster_id` is set here.", check: client.CheckEndpoint},
		},
		open: func(s settings, options Options) (client.Platform, error) {
			return porter.New(porter.Config{Token: s.get("token"), ClusterID: s.get("cluster_id"), Endpoint: s.get("endpoint"), UserAgent: options.userAgent()})
		},
	},
	{
		name:         idyl.Name,
		description:  "IDYL Sandboxes, through the `idyl` CLI and its sign-in. Experimental.",
		capabilities: idyl.Capabilities,
		settings: []setting{
			{name: "subnet", description: "The subnet's name or slug. Default: `SANDBOX_IDYL_SUBNET`."},
			{name: "namespace", description: "The namespace. Default: `SANDBOX_IDYL_NAMESPACE`."},
			{name: "context", description: "The CLI's context. Default: `SANDBOX_IDYL_CONTEXT`, else its current one."},
			{name: "executable", description: "The CLI's name or path. Default: `SANDBOX_IDYL_EXECUTABLE`, else `idyl`."},
		},
		open: func(s settings, _ Options) (client.Platform, error) {
			return idyl.New(idyl.Config{Subnet: s.get("subnet"), Namespace: s.get("namespace"), Context: s.get("context"), Executable: s.get("executable")}), nil
		},
	},
}
