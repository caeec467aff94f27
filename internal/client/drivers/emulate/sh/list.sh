# Prints each session under a directory, oldest first, with its exit code if it has ended.
[ -e "$1/.order" ] || exit 0
while read -r name; do
  [ ! -e "$1/$name/group" ] || echo "$name $(cat "$1/$name/exit" 2>/dev/null)"
done <"$1/.order"
