# All that the provider needs, in the namespace of its sandboxes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: terraform-provider-sandbox
rules:
  - apiGroups: [agents.x-k8s.io]
    resources: [sandboxes]
    verbs: [create, get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, get, patch, delete]
  # For private_network and public_port.
  - apiGroups: [""]
    resources: [services]
    verbs: [create, patch, delete]
  # For public_port.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [create, get, delete]
  # For sandbox_volume.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, get, list, patch, delete]
