# Installs what the base lacks.
set -e
if ! command -v python3 || ! command -v curl || ! ls /usr/lib/postgresql/*/bin/initdb; then
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3 curl postgresql
fi
