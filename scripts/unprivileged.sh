#!/usr/bin/env bash
# Run as root, after "make demo". Tests the local platform as an ordinary user, first with one user
# ID and then with a range. The user and the range exist only in a mount namespace of the run's own.
set -euo pipefail
export PATH=$PWD/.tools/bin:$PATH CGO_ENABLED=0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"

# The checkout may be closed to other users, so the test gets copies of what it runs.
TOOLS_DIR=$work/.tools PATH=${PATH//"$PWD/.tools/bin:"/} scripts/tools.sh runc
go test -c -o "$work/local.test" ./internal/client/drivers/local
cp .build/terraform-provider-sandbox "$work/"
cp -a /etc "$work/etc"
echo 'sandbox-test:x:61000:61000::/nonexistent:/bin/sh' >>"$work/etc/passwd"

for range in '' 'sandbox-test:1500000:65536'; do
  echo "The local platform as an ordinary user, with ID range '$range':"
  # The run with a range also has a mount under /usr, as WSL 2 has.
  echo "$range" | tee "$work/etc/subuid" >"$work/etc/subgid"
  RANGE=$range unshare --mount sh -c '{ [ -z "$RANGE" ] || mount -t tmpfs none /usr/local/share; } && mount --bind "$1/etc" /etc && cd "$1" && shift && exec "$@"' sh "$work" \
    setpriv --reuid 61000 --regid 61000 --clear-groups \
    env -i PATH=/usr/bin:/bin:/usr/sbin:/sbin SANDBOX_TEST_ROOT="$work" SANDBOX_TEST_PROVIDER="$work/terraform-provider-sandbox" \
    ./local.test -test.parallel 4
done
