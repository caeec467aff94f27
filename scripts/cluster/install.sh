#!/usr/bin/env bash
# Puts the programs and images of the test cluster in .tools/cluster. Debian's packages are unpacked, not installed.
set -euo pipefail
home=$PWD/.tools/cluster
mkdir -p "$home/bin"
cd "$home"

# Usage: once NAME COMMAND...
once() {
  [ ! -e "$1.done" ] || return 0
  echo "Installing the test cluster's $1" >&2
  "${@:2}"
  touch "$1.done"
}

from_conda() {
  command -v micromamba >/dev/null || { echo "Install micromamba: the programs come from conda-forge." >&2 && exit 1; }
  rm -rf conda
  micromamba create --quiet --yes --prefix "$home/conda" --override-channels --channel conda-forge \
    kubernetes-{server,node,client}=1.34.3 etcd coredns traefik=3.7.1 >&2
}

from_debian() {
  apt-get update -qq
  apt-get download -qq containerd containernetworking-plugins docker-registry busybox-static debootstrap ipset libipset13 \
    iptables libxtables12 libip4tc2 libip6tc2 libnftnl11 libmnl0 libnfnetlink0 libnetfilter-conntrack3 conntrack
  for deb in *.deb; do dpkg -x "$deb" debian && rm "$deb"; done
  for name in iptables{,-save,-restore} ip6tables{,-save,-restore}; do ln -sf ../debian/usr/sbin/xtables-nft-multi "bin/$name"; done
}

# Usage: from_module MODULE@VERSION PACKAGE
from_module() {
  local source
  source=$(go mod download -json "$1" | sed -n 's/^\t"Dir": "\(.*\)",$/\1/p')
  # Without optimisation these build in half the time.
  GOWORK=off CGO_ENABLED=0 go -C "$source" build -buildvcs=false -ldflags '-s -w' -gcflags 'all=-N -l -dwarf=false' -o "$home/bin/" "$2"
  [ ! -d "$source/k8s/crds" ] || cat "$source"/k8s/crds/agents.x-k8s.io_sandboxes.yaml >sandbox-crd.yaml
}

images() {
  rm -rf rootfs
  DEBOOTSTRAP_DIR=$home/debian/usr/share/debootstrap unshare --mount debian/usr/sbin/debootstrap --variant=minbase --include=curl \
    bookworm rootfs >debootstrap.log
  rm -rf rootfs/var/cache/apt/archives/*.deb rootfs/var/lib/apt/lists/* rootfs/usr/share/{doc,locale,man}
  tar -cf debian.tar --numeric-owner -C rootfs .
  rm -rf rootfs
  mkdir -p rootfs/bin
  cp debian/bin/busybox rootfs/bin/
  for applet in $(rootfs/bin/busybox --list); do [ "$applet" = busybox ] || ln -s busybox "rootfs/bin/$applet"; done
  tar -cf busybox.tar --numeric-owner -C rootfs .
  rm -rf rootfs
}

once programs from_conda
once packages from_debian
once images images
once controller from_module sigs.k8s.io/agent-sandbox@v1.0.13 ./cmd/agent-sandbox-controller
once enforcer from_module github.com/cloudnativelabs/kube-router/v2@v2.1.0 ./cmd/kube-router
