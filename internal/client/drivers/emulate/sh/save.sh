# Arguments: the directory of the undo record. Reads paths that end in NUL, parents first, and saves what is at them.
rm -rf "$1.new" && (umask 077 && mkdir -p "$1.new") && chmod 755 "${1%/*}" || exit
xargs -0 -n 500 /bin/sh -c 'undo=$1; shift
for name; do
  shift
  if [ ! -e "${name%/}" ] && [ ! -L "${name%/}" ]; then printf "%s\0" "${name%/}" >>"$undo/absent"
  elif [ "$name" = "${name%/}" ] || { [ -d "$name" ] && [ ! -L "${name%/}" ]; }; then set -- "$@" ".${name%/}"; fi
done
[ $# = 0 ] || tar -c --no-recursion -f "$undo/$$.tar" -C / "$@"' sh "$1.new" && mv "$1.new" "$1"
