#!/usr/bin/env bash
# Runs every test, and the acceptance tests under both CLIs. In CI no test may skip.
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

echo "Every package, with acceptance tests under Terraform:"
SANDBOX_TEST_CLI=terraform run ./...
echo "Acceptance tests under OpenTofu:"
SANDBOX_TEST_CLI=tofu run ./internal/provider

skipped=$(grep -cE '^ *--- SKIP' "$log" || true)
if [ "$skipped" != 0 ]; then
  grep -B1 -E '^ *--- SKIP' "$log"
  [ -z "${CI:-}" ] || { echo "A test that should run was skipped." >&2 && exit 1; }
fi
echo "$(grep -cE '^ *--- PASS' "$log") passed, 0 failed, $skipped skipped"
