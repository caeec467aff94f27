# Arguments: a signal, and a command's marks in the environment and in the limits. Signals each
# marked process and its descendants. KILL is repeated until none is left.
family() {
  for pid; do
    grep -qs '^State:.[^ZX]' "/proc/$pid/status" && echo "$pid"
    family $(cat /proc/"$pid"/task/*/children 2>/dev/null)
  done
}
for round in 1 2 3 4 5 6 7 8 9 10; do
  marked=$({ grep -lsF "$2" /proc/[0-9]*/environ; grep -ls "^Max file locks  *$3 " /proc/[0-9]*/limits; } | cut -d/ -f3)
  pids=$(family $marked | sort -u)
  [ -n "$pids" ] || exit 0
  kill -s "$1" $pids 2>/dev/null
  [ "$1" = KILL ] || exit 0
  sleep 0.1
done
echo "some of its processes would not end" >&2
exit 1
