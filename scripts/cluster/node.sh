#!/usr/bin/env bash
# Usage: scripts/cluster/node.sh NUMBER
# Runs a node, in a network namespace that has eth0.
set -euo pipefail
. scripts/cluster/common.sh
number=$1 name=node-$1 address=172.30.0.1$1 home=$state/node-$1

# The node gets a cgroup of its own in each hierarchy, and sees that as the root.
hierarchies=$(awk '$3 ~ /^cgroup/ { print $2, $3, $4 }' /proc/mounts)
if [ $# = 1 ]; then
  while read -r root _; do
    group=$root
    for part in "${state##*/}" "$name"; do
      mkdir -p "$group/$part"
      if [ "$root" = /sys/fs/cgroup ]; then sed -E 's/(^| )/&+/g' "$group/cgroup.controllers" >"$group/cgroup.subtree_control"; fi
      for file in cpuset.cpus cpuset.mems; do [ ! -e "$group/cpuset.effective_cpus" ] || cat "$group/$file" >"$group/$part/$file"; done
      group=$group/$part
    done
    echo $$ >"$group/cgroup.procs"
  done <<<"$hierarchies"
  exec unshare --mount --cgroup --uts "$0" "$number" inside
fi
mount -t sysfs sysfs /sys
[ -z "${hierarchies##/sys/fs/cgroup *}" ] || mount -t tmpfs -o mode=755 cgroup /sys/fs/cgroup
while read -r root type options; do mkdir -p "$root" && mount -t "$type" -o "$options" cgroup "$root"; done <<<"$hierarchies"
if [ -e /sys/fs/cgroup/cgroup.procs ]; then # On cgroup v2, only a leaf may hold processes.
  mkdir /sys/fs/cgroup/node && echo $$ >/sys/fs/cgroup/node/cgroup.procs
  sed -E 's/(^| )/&+/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi
for directory in /var/lib /var/log; do mkdir -p "$home$directory" && mount --bind "$home$directory" $directory; done
mount -t tmpfs run /run
mount --make-rshared /
hostname "$name"

ip link set lo up
ip address add "$address/24" dev eth0
ip link set eth0 up
ip route add default via $bridge
ip route add 10.244.$((3 - number)).0/24 via 172.30.0.1$((3 - number))
echo 1 | tee /proc/sys/net/ipv4/ip_forward >/proc/sys/net/bridge/bridge-nf-call-iptables

mkdir -p "$home/cni" "$home"/hosts/{docker.io,127.0.0.1:5000}
for registry in "$home"/hosts/*; do printf 'server = "%s"\n[host."%s"]\n' "http://$bridge:5000"{,} >"$registry/hosts.toml"; done
cat >"$home/cni/pods.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.244.$number.0/24"}}]}
JSON
cat >"$home/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/busybox:1.37"
disable_apparmor = true
restrict_oom_score_adj = true
cni = {bin_dir = "$tools/debian/usr/lib/cni", conf_dir = "$home/cni"}
registry = {config_path = "$home/hosts"}
TOML
cat >"$home/kubelet.yaml" <<YAML
---
{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, cgroupDriver: cgroupfs, oomScoreAdj: 0, resolvConf: "",
 containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock", clusterDNS: [$bridge], clusterDomain: cluster.local,
 authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}, authorization: {mode: AlwaysAllow}, failSwapOn: false,
 imageGCHighThresholdPercent: 100, evictionHard: {nodefs.available: "1"}, volumePluginDir: /var/lib/volume-plugins}
YAML

# The kubelet would set these for the whole machine, so it gets files in their place.
kubelet_alone() {
  exec unshare --mount --propagation unchanged bash -ec '
    mount --make-rprivate /proc
    for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_maxkeys,keys/root_maxbytes}; do
      cat /proc/sys/$setting >/run/${setting##*/} && mount --bind /run/${setting##*/} /proc/sys/$setting
    done
    exec "$@"' bash kubelet --config "$home/kubelet.yaml" --kubeconfig "$admin" --node-ip "$address"
}

daemon "containerd-$number" containerd --config "$home/containerd.toml"
await "containerd-$number" test -S /run/containerd/containerd.sock
daemon "kubelet-$number" kubelet_alone
await "kubelet-$number" kubectl get node "$name"
daemon "proxy-$number" kube-proxy --kubeconfig "$admin" --conntrack-max-per-core 0 --oom-score-adj 0 \
  --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
daemon "enforcer-$number" kube-router --kubeconfig "$admin" --run-firewall --run-router=false --run-service-proxy=false \
  --enable-cni=false --service-cluster-ip-range 10.96.0.0/16
wait
