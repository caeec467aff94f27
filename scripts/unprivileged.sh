#!/usr/bin/env bash
# Run as root, after "make demo". Tests the local platform as an ordinary user, first with one user
# ID and then with a range. The user and the range exist only in a mount namespace of the run's own.
set -euo pipefail
export PATH=$PWD/.tools/bin:$PATH CGO_ENABLED=0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"

# The checkout may be closed to other users, so the test gets copies of what it runs.
TOOLS_DIR=$work/.tools PATH=${PATH//"$PWD/.tools/bin:"/} scripts/tools.sh runc terraform tofu
go test -c -o "$work/local.test" ./internal/client/drivers/local
go test -c -o "$work/e2e.test" ./internal/testing/e2e
cp -r .build/terraform-provider-sandbox examples "$work/"
cp -a /etc "$work/etc"
echo 'sandbox-test:x:61000:61000::/nonexistent:/bin/sh' >>"$work/etc/passwd"

# Usage: as_user RANGE COMMAND... The run has no route out. With a range it also has a mount under /usr, as WSL 2 has.
as_user() {
  echo "$1" | tee "$work/etc/subuid" >"$work/etc/subgid"
  RANGE=$1 WORK=$work unshare --mount --net sh -c 'ip link set lo up && { [ -z "$RANGE" ] || mount -t tmpfs none /usr/local/share; } &&
    mount --bind "$WORK/etc" /etc && cd "$WORK" && exec "$@"' sh \
    setpriv --reuid 61000 --regid 61000 --clear-groups \
    env -i PATH=/usr/bin:/bin:/usr/sbin:/sbin SANDBOX_TEST_ROOT="$work" SANDBOX_TEST_PROVIDER="$work/terraform-provider-sandbox" "${@:2}"
}

range=sandbox-test:1500000:65536
for granted in '' $range; do
  echo "The local platform as an ordinary user, with ID range '$granted':"
  as_user "$granted" ./local.test -test.parallel 4
done
echo "Previews as an ordinary user:"
as_user $range ./e2e.test -test.run Preview -test.v >"$work/log" || { cat "$work/log" && exit 1; }
grep -E '^ *--- ' "$work/log"
! grep -q -e '--- SKIP' "$work/log"
