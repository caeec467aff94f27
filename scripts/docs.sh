#!/usr/bin/env bash
# Usage: scripts/docs.sh PROVIDER OUTPUT
# Renders the manual from the provider's schemas, examples/ and templates/.
set -euo pipefail
provider=$1 output=$2 root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# tfplugindocs looks the schema up under the hashicorp namespace.
plugins=$work/plugins/registry.terraform.io/hashicorp/sandbox/0.0.1/$(go env GOOS)_$(go env GOARCH)
mkdir -p "$plugins"
ln -s "$provider" "$plugins/"
echo 'provider "sandbox" {}' >"$work/main.tf"
export TF_CLI_CONFIG_FILE=/dev/null
terraform -chdir="$work" init -plugin-dir "$work/plugins" >/dev/null
terraform -chdir="$work" providers schema -json >"$work/schema.json"

tfplugindocs() {
  go -C tools/generate tool tfplugindocs "$@" --provider-dir "$root" --provider-name sandbox --providers-schema "$work/schema.json" >"$work/log" 2>&1 ||
    { cat "$work/log" && exit 1; }
}
rm -rf "$output"
tfplugindocs generate --rendered-website-dir "$output"
go run ./tools/tables "$output/guides"
tfplugindocs validate
