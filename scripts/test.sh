#!/usr/bin/env bash
# Usage: scripts/test.sh [cluster]
# Runs every test that needs no cluster, or within "make cluster" those that do. In CI no test may skip.
set -euo pipefail
export RAPID_SEED=${RAPID_SEED:-1} RAPID_NOFAILFILE=true
log=.build/test.log
: >"$log"

run() {
  go test -count 1 -timeout 30m -parallel 4 -v "$@" >"$log.part" 2>&1 || {
    grep -vE '^ *(=== |--- PASS)' "$log.part"
    exit 1
  }
  grep -E '^ok' "$log.part"
  cat "$log.part" >>"$log"
}

# Prints a pattern for the tests of a package that take their platform from testenv.
on_any_platform() {
  awk -F'[ (]' '/^func / { name = $2 } /^}/ { name = "" } name ~ /^Test/ && /[eE]achPlatform|testenv\.(Full)?Platforms|testenv\.Kubernetes/ { print "^" name "$" }' \
    "$1"/*_test.go | sort -u | paste -sd'|'
}

if [ "${1:-}" = cluster ]; then
  # One package at a time, since some tests disturb the whole cluster.
  for package in internal/provider internal/testing/{e2e,soak}; do
    run -tags cluster -run "$(on_any_platform $package)" ./$package
  done
  run -tags cluster ./internal/client/drivers/kubernetes
else
  echo "Every package, with acceptance tests under Terraform:"
  SANDBOX_TEST_CLI=terraform run ./...
  echo "Acceptance tests under OpenTofu:"
  SANDBOX_TEST_CLI=tofu run ./internal/provider
fi

skipped=$(grep -cE '^ *--- SKIP' "$log" || true)
if [ "$skipped" != 0 ]; then
  grep -B1 -E '^ *--- SKIP' "$log"
  [ -z "${CI:-}" ] || { echo "A test that should run was skipped." >&2 && exit 1; }
fi
echo "$(grep -cE '^ *--- PASS' "$log") passed, 0 failed, $skipped skipped"
