package platforms

import (
	"cmp"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/client/drivers/kubernetes"
	"terraform-provider-sandbox/internal/support/endpoint"
)

// kubernetesVariable returns the variable that a setting falls back on.
func kubernetesVariable(setting string) string {
	return "SANDBOX_KUBERNETES_" + strings.ToUpper(strings.ReplaceAll(setting, ".", "_"))
}

func kubernetesPlatform() Platform {
	setting := func(name, about, fallback string) Setting {
		_, inner, _ := strings.Cut(name, ".")
		return Setting{Name: cmp.Or(inner, name), Description: about + " Default: `" + kubernetesVariable(name) + "`, else " + fallback + "."}
	}
	shaped := func(shape Shape, of Setting) Setting {
		of.Shape = shape
		return of
	}
	return Platform{
		Name:         kubernetes.Name,
		Description:  "Pods in a cluster that has the agent-sandbox controller.",
		Capabilities: kubernetes.Capabilities,
		Settings: []Setting{
			setting("config_path", "The kubeconfig file.", "kubectl's, and in a pod with none, its service account"),
			setting("context", "The kubeconfig's context.", "the current one"),
			setting("namespace", "Where sandboxes run.", "the context's"),
			setting("environment", "Keeps sandboxes, checkpoints, volumes and networks apart from others in the namespace.", "`default`"),
			setting("registry", "The repository for templates, checkpoints and forks, such as `registry.example.com/sandboxes`.", "none"),
			setting("microvm_runtime_class", "The RuntimeClass behind `isolation_class = \"microvm\"`, such as `kata-qemu`.", "none"),
			setting("default_image", "The image of a sandbox or template that names none.", "`"+kubernetes.DefaultImage+"`"),
			setting("agent_image", "An image with `sh`, through which each pod gets the agent.", "`"+kubernetes.DefaultAgentImage+"`"),
			setting("storage_class", "The StorageClass of volumes.", "the cluster's"),
			shaped(List, setting("image_pull_secrets", "The namespace's Secrets that nodes pull images with.", "none")),
			shaped(Map, setting("node_selector", "The labels of the nodes to run on.", "none")),
			setting("cluster_domain", "The cluster's DNS domain, for `hostname`.", "`cluster.local`"),
			setting("scheduling_timeout", "How long a pod may find no node, as while a cluster scales up.", "`5s`"),
			setting("network_policy", "`optional` accepts a cluster that ignores NetworkPolicy, where sandboxes reach everything.", "`required`"),
		},
		Blocks: []Block{{
			Name: "ingress", Description: "How `public_port` is published.",
			Settings: []Setting{
				setting("ingress.class", "The IngressClass.", "the cluster's"),
				setting("ingress.url", "Where visitors reach its controller, with `*` for a port's `subdomain`.", "none"),
			},
		}},
		Open: func(s Settings, options Options) (driver.Platform, error) {
			get := func(name string) string { return cmp.Or(s[name], endpoint.Getenv(kubernetesVariable(name))) }
			return kubernetes.New(kubernetes.Config{
				ConfigPath: get("config_path"), Context: get("context"), Namespace: get("namespace"), Environment: get("environment"),
				Registry: get("registry"), MicroVMClass: get("microvm_runtime_class"), StorageClass: get("storage_class"),
				DefaultImage: get("default_image"), AgentImage: get("agent_image"),
				PullSecrets: get("image_pull_secrets"), NodeSelector: get("node_selector"), ClusterDomain: get("cluster_domain"),
				SchedulingTimeout: get("scheduling_timeout"), NetworkPolicy: get("network_policy"),
				IngressClass: get("ingress.class"), IngressURL: get("ingress.url"), Executable: options.Executable, UserAgent: options.userAgent(),
			})
		},
	}
}
