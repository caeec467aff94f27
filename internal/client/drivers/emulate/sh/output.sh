# Prints the end of a session's output.
read -r keeper <"$1/keeper" || exit
tail -c 524288 "/proc/$keeper/fd/7" | base64 && echo .
