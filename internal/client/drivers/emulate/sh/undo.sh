# Arguments: the directory of the undo record, and the file of variables. Undoes a deployment that was not committed.
[ ! -e "$2.undo" ] || mv "$2.undo" "$2" || exit
[ -d "$1" ] || exit 0
# A directory comes before its contents, so each pass removes one more level.
while [ -e "$1/absent" ] && [ -n "$(xargs -0 /bin/sh -c 'for name; do
  if [ -d "$name" ] && [ ! -L "$name" ]; then rmdir "$name"; else rm "$name"; fi 2>/dev/null && echo removed
done' sh <"$1/absent")" ]; do :; done
for saved in "$1"/*.tar; do
  [ ! -e "$saved" ] || tar -x -m -p --numeric-owner -f "$saved" -C / || exit
done
rm -rf "$1"
