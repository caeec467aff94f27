apiVersion: v1
kind: Namespace
metadata: {name: previews}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: terraform, namespace: previews}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: terraform-provider-sandbox}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: terraform}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: traefik}
spec: {controller: traefik.io/ingress-controller}
---
# This proves that a class reaches the pod. It is runc, and no microVM.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: stand-in}
handler: runc
