# Runs a script, and keeps its output in files that have no name, so that no capture holds them.
session=$1 file=/tmp/.sandbox-output-$$
exec 5>>"$file" && rm "$file" && exec 6>>"$file" && rm "$file" && exec 7>>"$file" && rm "$file" || exit
echo $$ >"$session/keeper"
# Pipes, since writing to /dev/stderr would empty a file.
mkfifo "$session/out" "$session/err" || exit
exec 2>/dev/null
{ tee -a "$3" <"$session/out" >&5 || : >"$session/lost"; : >"$session/out-ended"; } &
{ tee -a "$3" <"$session/err" >&6 || : >"$session/lost"; : >"$session/err-ended"; } &
(exec setsid /bin/sh -c 'echo $$ >"$1/group"; eval "$2"' sh "$session" "$2" >"$session/out" 2>"$session/err" 5>&- 6>&- 7>&-)
code=$? tries=0
# What it left in the background may hold the pipes open.
until [ -e "$session/out-ended" ] && [ -e "$session/err-ended" ] || [ $((tries += 1)) -gt 100 ]; do sleep 0.005; done
echo $code >"$session/exit"
exec sleep 2147483647
