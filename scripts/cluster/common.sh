# What the control plane and the nodes share.
state=$SANDBOX_TEST_CLUSTER
tools=$PWD/.tools/cluster
bridge=172.30.0.1
export PATH=$tools/bin:$tools/conda/bin:$tools/debian/usr/bin:$tools/debian/usr/sbin:$PATH:/usr/sbin:/sbin
libraries=$tools/debian/usr/lib/$(uname -m)-linux-gnu
export LD_LIBRARY_PATH=$libraries XTABLES_LIBDIR=$libraries/xtables
admin=$state/admin.kubeconfig

# Usage: daemon NAME COMMAND...
# Starts a program again whenever it ends. A test can kill the process in NAME.pid, and keep it down with a file NAME.down.
daemon() {
  while :; do
    "${@:2}" &
    echo $! >"$state/$1.pid"
    wait $! || true
    while sleep 0.2 && [ -e "$state/$1.down" ]; do :; done
  done </dev/null >>"$state/$1.log" 2>&1 &
}

# Usage: await LOG COMMAND...
await() {
  local deadline=$((SECONDS + 90))
  until "${@:2}" >/dev/null 2>&1; do
    [ $SECONDS -lt $deadline ] || { echo "The cluster did not start: ${*:2}" >&2 && tail -n 3 "$state"/$1.log >&2 && exit 1; }
    sleep 0.2
  done
}
