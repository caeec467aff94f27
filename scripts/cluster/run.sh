#!/usr/bin/env bash
# Usage: scripts/cluster/run.sh COMMAND
# Runs a shell command beside a two-node Kubernetes cluster, in namespaces with no route out, and then removes the cluster.
set -euo pipefail
[ "$(id -u)" = 0 ] || { echo "The cluster's nodes need root: run sudo make cluster." >&2; exit 1; }
scripts/cluster/install.sh

export SANDBOX_TEST_CLUSTER
SANDBOX_TEST_CLUSTER=$(mktemp -d /var/tmp/cluster.XXXXXX)
remove() {
  for _ in $(seq 50); do
    find /sys/fs/cgroup -depth -type d -path "*/${SANDBOX_TEST_CLUSTER##*/}*" -delete 2>/dev/null && break
    sleep 0.2
  done
  rm -rf "$SANDBOX_TEST_CLUSTER"
}
trap remove EXIT
# Every process of the cluster ends with the first one in this PID namespace.
unshare --net --mount --pid --uts --ipc --fork --kill-child --mount-proc scripts/cluster/control-plane.sh "$1"
