# Arguments: the session's directory, and how much of each stream has been read. Waits some
# seconds for news, and prints the state and what follows in each stream.
read -r keeper <"$1/keeper" && [ -e "/proc/$keeper/fd/5" ] || { echo missing; exit; }
out=/proc/$keeper/fd/5 err=/proc/$keeper/fd/6 tries=0 pause=0.005
until [ -s "$1/exit" ] || [ "$(wc -c <"$out")" -gt "$2" ] || [ "$(wc -c <"$err")" -gt "$3" ] || [ $((tries += 1)) -gt 120 ]; do
  [ $tries -lt 20 ] || pause=0.1
  sleep $pause
done
if [ -e "$1/lost" ]; then echo lost; elif [ -s "$1/exit" ]; then cat "$1/exit"; else echo running; fi
piece "$out" "$2" && piece "$err" "$3"
