#!/usr/bin/env bash
# Usage: scripts/cluster/push.sh LAYER.tar REPOSITORY TAG CMD_AS_JSON
# Puts an image of one layer in the cluster's registry.
set -euo pipefail
api=http://127.0.0.1:5000/v2/$2 config=$SANDBOX_TEST_CLUSTER/config.json

digest() { echo "sha256:$(sha256sum <"$1" | cut -d' ' -f1)"; }

# Usage: blob FILE MEDIA_TYPE. Prints its descriptor.
blob() {
  local sum upload
  sum=$(digest "$1") upload=$(curl -fsS -X POST -o /dev/null -w '%header{location}' "$api/blobs/uploads/")
  curl -fsS -T "$1" "$upload&digest=$sum"
  printf '{"mediaType": "application/vnd.oci.image.%s", "digest": "%s", "size": %s}' "$2" "$sum" "$(stat -c %s "$1")"
}

printf '{"os": "linux", "architecture": "%s", "config": {"Cmd": %s, "Env": ["PATH=%s"]}, "rootfs": {"type": "layers", "diff_ids": ["%s"]}}' \
  "$(go env GOARCH)" "$4" /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$(digest "$1")" >"$config"
type=application/vnd.oci.image.manifest.v1+json
curl -fsS -X PUT -H "Content-Type: $type" "$api/manifests/$3" \
  -d "{\"schemaVersion\": 2, \"mediaType\": \"$type\", \"config\": $(blob "$config" config.v1+json), \"layers\": [$(blob "$1" layer.v1.tar)]}"
