#!/usr/bin/env bash
# Usage: scripts/bench.sh PROVIDER [PATTERN]
# Runs the benchmarks beside their peers, in a network namespace with no route out.
set -euo pipefail
[ "$(id -u)" = 0 ] || { echo "The peer, Docker Engine, needs root: run sudo make bench." >&2; exit 1; }
export SANDBOX_TEST_PROVIDER=$1

# A private Docker Engine, unpacked and not installed.
if ! command -v dockerd >/dev/null; then
  if [ ! -x .tools/docker/usr/sbin/dockerd ]; then
    mkdir -p .tools/docker
    apt-get update -qq
    (cd .tools/docker && apt-get download -qq docker.io containerd libdevmapper1.02.1 && for deb in *.deb; do dpkg -x "$deb" . && rm "$deb"; done)
  fi
  PATH=$PWD/.tools/docker/usr/sbin:$PWD/.tools/docker/usr/bin:$PATH
  export LD_LIBRARY_PATH=$PWD/.tools/docker/lib/$(uname -m)-linux-gnu
fi
# Docker resolves the names of containers with rules in their own namespaces.
command -v iptables >/dev/null || apt-get install -y -qq iptables >/dev/null
[ -d .tools/docker-provider ] ||
  micromamba create --quiet --yes --prefix "$PWD/.tools/docker-provider" --override-channels --channel conda-forge --no-deps terraform-provider-docker=4.2.0

[ -d .tools/docker-compose ] ||
  micromamba create --quiet --yes --prefix "$PWD/.tools/docker-compose" --override-channels --channel conda-forge --no-deps docker-compose=5.5.1

[ -d .tools/kubernetes-provider ] ||
  micromamba create --quiet --yes --prefix "$PWD/.tools/kubernetes-provider" --override-channels --channel conda-forge --no-deps terraform-provider-kubernetes=3.1.0

go test -c -tags bench -o .build/bench ./tools/bench
only=${2:-.}
export BENCH=".build/bench -test.run ^$ -test.benchtime 1x -test.timeout 60m" ONLY=$only
{
  unshare --net --mount sh -c 'ip link set lo up && exec $BENCH -test.bench "$ONLY" -test.skip ^BenchmarkCluster'
  CLUSTER_ONLY=$(.build/bench -test.list "${only%%/*}" | grep ^BenchmarkCluster | paste -sd'|') || true
  [ -z "$CLUSTER_ONLY" ] || ONLY=$CLUSTER_ONLY scripts/cluster/run.sh '$BENCH -test.bench "$ONLY"'
} | grep --line-buffered -vE '^(goos|goarch|pkg|PASS|Benchmark\S+\s*($|1\s))'
