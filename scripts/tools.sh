#!/usr/bin/env bash
# Usage: scripts/tools.sh TOOL...
# Makes each tool available as $TOOLS_DIR/bin/TOOL: a link to the one on PATH if that is
# new enough, else a pinned version from conda-forge or from the tool's maker.
set -euo pipefail

tools=${TOOLS_DIR:-$(cd "$(dirname "$0")/.." && pwd)/.tools}
mkdir -p "$tools/bin"
os=$(uname -s | tr '[:upper:]' '[:lower:]')
case $(uname -m) in
x86_64) arch=amd64 ;;
aarch64 | arm64) arch=arm64 ;;
*) arch=$(uname -m) ;;
esac

# Sets least, pinned, package (on conda-forge), url, sums (the maker's checksum file) and member (the program in the download).
describe() {
  package=$1 member=$1
  case $1 in
  go)
    least=1.26 pinned=1.26.3 package=go-nocgo member=go/bin/go
    url=https://dl.google.com/go/go$pinned.$os-$arch.tar.gz sums=$url.sha256
    ;;
  terraform)
    least=1.14 pinned=1.15.5 base=https://releases.hashicorp.com/terraform/$pinned/terraform_$pinned
    url=${base}_${os}_$arch.zip sums=${base}_SHA256SUMS
    ;;
  tofu)
    least=1.11 pinned=1.11.5 package=opentofu base=https://github.com/opentofu/opentofu/releases/download/v$pinned/tofu_$pinned
    url=${base}_${os}_$arch.tar.gz sums=${base}_SHA256SUMS
    ;;
  runc)
    least=1.2 pinned=1.4.1 member=runc.$arch base=https://github.com/opencontainers/runc/releases/download/v$pinned
    url=$base/$member sums=$base/runc.sha256sum
    ;;
  golangci-lint)
    least=2.12 pinned=2.12.2 base=https://github.com/golangci/golangci-lint/releases/download/v$pinned/golangci-lint-$pinned
    url=$base-$os-$arch.tar.gz sums=$base-checksums.txt member=golangci-lint-$pinned-$os-$arch/golangci-lint
    ;;
  conftest)
    least=0.60 pinned=0.68.0 base=https://github.com/open-policy-agent/conftest/releases/download/v$pinned
    url=$base/conftest_${pinned}_$(uname -s)_${arch/amd64/x86_64}.tar.gz sums=$base/checksums.txt
    ;;
  actionlint)
    least=1.7 pinned=1.7.12 base=https://github.com/rhysd/actionlint/releases/download/v$pinned/actionlint_$pinned
    url=${base}_${os}_$arch.tar.gz sums=${base}_checksums.txt
    ;;
  goreleaser)
    least=2.11 pinned=2.11.2 base=https://github.com/goreleaser/goreleaser/releases/download/v$pinned
    url=$base/goreleaser_$(uname -s)_${arch/amd64/x86_64}.tar.gz sums=$base/checksums.txt
    ;;
  node)
    least=22 pinned=22.22.3 package=nodejs name=node-v$pinned-$os-${arch/amd64/x64}
    url=https://nodejs.org/dist/v$pinned/$name.tar.gz sums=https://nodejs.org/dist/v$pinned/SHASUMS256.txt member=$name/bin/node
    ;;
  *)
    echo "tools.sh: unknown tool $1" >&2
    exit 2
    ;;
  esac
}

new_enough() {
  local flag=--version found
  [ "$(basename "$1")" != go ] || flag=version
  found=$(CHECKPOINT_DISABLE=1 "$1" $flag 2>/dev/null | grep -oE '[0-9]+\.[0-9]+(\.[0-9]+)?' | sed -n 1p) || return 1
  printf '%s\n' "$least" "$found" | sort -CV
}

from_conda() {
  micromamba create --quiet --yes --prefix "$home" --override-channels --channel conda-forge "$package=$pinned" >&2
  program=$home/bin/$tool
}

from_maker() {
  local file=${url##*/} want got
  mkdir -p "$home"
  curl --fail --silent --show-error --location --retry 3 --output "$home/$file" "$url"
  want=$(curl --fail --silent --show-error --location --retry 3 "$sums" |
    awk -v file="$file" 'length($1) == 64 && (NF == 1 || $2 == file || $2 == "*" file) { print $1 }')
  got=$( (sha256sum "$home/$file" 2>/dev/null || shasum -a 256 "$home/$file") | cut -d' ' -f1)
  if [ "$got" != "$want" ]; then
    rm -rf "$home"
    echo "tools.sh: $url has checksum $got, but its maker lists '$want'" >&2
    exit 1
  fi
  case $file in
  *.zip) unzip -q "$home/$file" -d "$home" && rm "$home/$file" ;;
  *.tar.gz) tar -xzf "$home/$file" -C "$home" && rm "$home/$file" ;;
  esac
  program=$home/$member
  chmod +x "$program"
}

for tool in "$@"; do
  describe "$tool"
  new_enough "$tools/bin/$tool" && continue
  rm -f "$tools/bin/$tool"
  if ! program=$(command -v "$tool") || ! new_enough "$program"; then
    echo "Installing $tool $pinned into $tools" >&2
    home=$tools/$tool-$pinned
    rm -rf "$home"
    if command -v micromamba >/dev/null; then from_conda; else from_maker; fi
  fi
  ln -s "$program" "$tools/bin/$tool"
done
