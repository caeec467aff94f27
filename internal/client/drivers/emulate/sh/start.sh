# Arguments: the session's directory, keep.sh, the script, and the file for both streams together.
for program in setsid mkfifo base64 tee tail head; do
  command -v $program >/dev/null || { echo "the image has no $program, which commands need on this platform" >&2; exit 127; }
done
mkdir -p "${1%/*}" || exit
# Only the first of several attempts makes the directory. The second setsid forks, as "&" would
# but without ignoring INT.
if mkdir "$1" 2>/dev/null; then
  echo "${1##*/}" >>"${1%/*}/.order"
  setsid setsid /bin/sh -c "$2" sh "$1" "$3" "$4" </dev/null >/dev/null 2>"$1/trouble"
fi
tries=0
until [ -s "$1/group" ]; do
  [ $((tries += 1)) -lt 2000 ] && [ ! -s "$1/trouble" ] || { cat "$1/trouble" >&2; exit 1; }
  sleep 0.005
done
