package provider

import (
	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/local"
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
}
