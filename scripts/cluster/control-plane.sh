#!/usr/bin/env bash
# The first process of the cluster's namespaces. It starts everything, and then runs its argument.
set -euo pipefail
callers_path=$PATH
. scripts/cluster/common.sh
trap 'exit 130' INT TERM

mount -t tmpfs run /run
ip link set lo up
ip link add cluster type bridge
ip address add $bridge/24 dev cluster
ip link set cluster up
# This stands for the public internet.
ip address add 203.0.113.10/32 dev lo

kubeconfig() {
  cat <<YAML
---
{apiVersion: v1, kind: Config, current-context: test,
 clusters: [{name: test, cluster: {server: "https://$bridge:6443", certificate-authority: $state/apiserver.crt}}],
 users: [{name: test, user: {token: "$1"}}],
 contexts: [{name: test, context: {cluster: test, user: test, namespace: previews}}]}
YAML
}
admin_token=$(openssl rand -hex 16) user_token=$(openssl rand -hex 16)
printf '%s\n' "$admin_token,admin,admin,system:masters" "$user_token,terraform,terraform" >"$state/tokens.csv"
kubeconfig "$admin_token" >"$admin"
kubeconfig "$user_token" >"$state/kubeconfig"
openssl ecparam -name prime256v1 -genkey -noout -out "$state/accounts.key"
export KUBECONFIG=$admin KUBECACHEDIR=$state/cache

daemon etcd etcd --data-dir /run/etcd --logger zap --log-level error
daemon apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address $bridge --advertise-address $bridge \
  --cert-dir "$state" --token-auth-file "$state/tokens.csv" --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/16 \
  --service-account-key-file "$state/accounts.key" --service-account-signing-key-file "$state/accounts.key" \
  --service-account-issuer https://kubernetes.default.svc --kubelet-preferred-address-types InternalIP \
  --enable-admission-plugins OwnerReferencesPermissionEnforcement

cat >"$state/registry.yaml" <<YAML
{version: 0.1, log: {level: error, accesslog: {disabled: true}}, http: {addr: ":5000"},
 storage: {filesystem: {rootdirectory: $state/registry}, delete: {enabled: true}}}
YAML
daemon registry docker-registry serve "$state/registry.yaml"
await registry curl -f http://127.0.0.1:5000/v2/
scripts/cluster/push.sh "$tools/busybox.tar" library/busybox 1.37 '["sleep", "2147483647"]'
scripts/cluster/push.sh "$tools/debian.tar" library/debian 12 '["bash"]'

await apiserver kubectl get --raw /readyz
for node in 1 2; do
  ip netns add node-$node
  ip link add node-$node type veth peer eth0 netns node-$node
  ip link set node-$node master cluster up
  ip route add 10.244.$node.0/24 via 172.30.0.1$node
  nsenter --net=/run/netns/node-$node scripts/cluster/node.sh $node </dev/null >"$state/node-$node.log" 2>&1 &
done

# The controllers look for kinds of object only as they start.
kubectl apply --server-side -f "$tools/sandbox-crd.yaml" >/dev/null
await apiserver kubectl wait --for condition=Established crd/sandboxes.agents.x-k8s.io
quick=(--kubeconfig "$admin" --leader-elect=false --secure-port 0 --kube-api-qps 200 --kube-api-burst 400)
daemon scheduler kube-scheduler "${quick[@]}"
daemon controller-manager kube-controller-manager "${quick[@]}" --root-ca-file "$state/apiserver.crt" --node-monitor-grace-period 30s
daemon controller agent-sandbox-controller --leader-elect=false --metrics-bind-address=0 --health-probe-bind-address=0

# The times to live are kubeadm's.
cat >"$state/Corefile" <<CONF
.:53 {
  bind $bridge
  kubernetes cluster.local {
    kubeconfig $admin test
    ttl 30
  }
  template ANY ANY {
    match ^(?:[^.]+[.]|.*[.](?:test|com|org)[.])$
    rcode NXDOMAIN
    fallthrough
  }
  cache 30
}
CONF
daemon dns coredns -quiet -conf "$state/Corefile"
daemon ingress traefik --entrypoints.web.address=127.0.0.1:8080 --providers.kubernetesingress --providers.providersthrottleduration=100ms \
  --global.checknewversion=false --global.sendanonymoususage=false

kubectl apply --server-side -f scripts/cluster/objects.yaml >/dev/null
kubectl apply --server-side --namespace previews -f examples/kubernetes/role.yaml >/dev/null
for index in $(seq 40); do
  mkdir -p "$state/volumes/$index"
  cat <<YAML
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk-$index}, spec: {storageClassName: standard, accessModes: [ReadWriteOnce],
 capacity: {storage: 10Gi}, local: {path: $state/volumes/$index},
 nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}}}
YAML
done | kubectl create -f - >/dev/null
await 'kubelet-?' kubectl wait --for condition=Ready node/node-1 node/node-2
await controller-manager kubectl get serviceaccount default

PATH=$tools/conda/kubectl:$callers_path
mkdir -p "$tools/conda/kubectl" && ln -sf ../bin/kubectl "$tools/conda/kubectl/"
unset LD_LIBRARY_PATH XTABLES_LIBDIR
export KUBECONFIG=$state/kubeconfig SANDBOX_KUBERNETES_NAMESPACE=previews \
  SANDBOX_KUBERNETES_REGISTRY=127.0.0.1:5000/sandboxes SANDBOX_KUBERNETES_DEFAULT_IMAGE=127.0.0.1:5000/library/debian:12 \
  SANDBOX_KUBERNETES_INGRESS_CLASS=traefik SANDBOX_KUBERNETES_INGRESS_URL='http://*.localhost:8080'
bash -c "$1"
