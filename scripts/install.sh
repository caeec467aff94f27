#!/usr/bin/env bash
# Usage: scripts/install.sh PROVIDER
# Puts the provider where "terraform init" and "tofu init" find it from any directory.
set -euo pipefail
provider=$1
mirror=$HOME/.terraform.d/plugins/terraform.local/local/sandbox
target=$(go env GOOS)_$(go env GOARCH)

# A lock file refuses another binary of the same version, so each new build gets the next one.
latest=$(find "$mirror" -maxdepth 1 -name '0.0.*' 2>/dev/null | sed 's/.*\.//' | sort -n | tail -n 1 || true)
if ! cmp -s "$provider" "$mirror/0.0.${latest:=0}/$target/terraform-provider-sandbox"; then
  latest=$((latest + 1))
  mkdir -p "$mirror/0.0.$latest/$target"
  cp "$provider" "${provider%/*}"/sandbox-agent-linux-* "$mirror/0.0.$latest/$target/"
fi
echo "Installed terraform.local/local/sandbox 0.0.$latest in $mirror"
[ "$latest" = 1 ] || echo 'Where an earlier build is in use, run "terraform init -upgrade".'

if [ "$(go env GOOS)" = linux ]; then
  # The provider looks here when runc is not on PATH. The checkout's own tools may not last.
  PATH=${PATH//"$PWD/.tools/bin:"/} TOOLS_DIR=${XDG_DATA_HOME:-$HOME/.local/share}/terraform-provider-sandbox scripts/tools.sh runc
fi
