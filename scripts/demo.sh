#!/usr/bin/env bash
# Usage: scripts/demo.sh CLI PROVIDER
# Applies examples/demo in a directory and store of its own, and leaves nothing behind.
set -euo pipefail
cli=$1 provider=$2
work=$(mktemp -d)
export TF_CLI_CONFIG_FILE=/dev/null SANDBOX_PLATFORM=local SANDBOX_LOCAL_DIR=$work/store TF_IN_AUTOMATION=1
plugins=$work/plugins/terraform.local/local/sandbox/0.0.1/$(go env GOOS)_$(go env GOARCH)
mkdir -p "$plugins"
ln -s "$provider" "$plugins/"
cp -R examples/demo "$work/demo"
cd "$work/demo"

# The plan is long, and the progress is what there is to watch.
step() {
  printf '\n$ %s %s\n' "$cli" "$*"
  "$cli" "$@" | grep --line-buffered -E 'complete|^Plan:'
}

clean_up() {
  [ ! -s terraform.tfstate ] || step destroy -auto-approve -no-color
  [ ! -d "$SANDBOX_LOCAL_DIR" ] || "$provider" clean "$SANDBOX_LOCAL_DIR"
  rm -rf "$work"
}
trap clean_up EXIT

"$cli" init -plugin-dir "$work/plugins" >/dev/null
step apply -auto-approve -no-color
printf '\n%s\n' "$("$cli" output -raw report)"
