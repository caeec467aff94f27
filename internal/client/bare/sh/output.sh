# Prints the end of a session's output. The secrets are masked here, since the platform logs the answer.
read -r keeper <"$1/keeper" || exit
command -v awk >/dev/null || { echo "the image has no awk, which logs need on this platform" >&2; exit 127; }
{ tail -c 524288 "/proc/$keeper/fd/7"; echo; } | LC_ALL=C awk -v list="$2" '
{ text = text separator $0; separator = "\n" }
END {
  for (count = split(ENVIRON[list], names, " "); count > 0; count--) {
    longest = 1
    for (i = 2; i <= count; i++) if (length(ENVIRON[names[i]]) > length(ENVIRON[names[longest]])) longest = i
    secret = ENVIRON[names[longest]]; names[longest] = names[count]; masked = ""
    gsub(/^[ \t\r\n]+|[ \t\r\n]+$/, "", secret)
    while (secret != "" && (at = index(text, secret))) { masked = masked substr(text, 1, at - 1) "***"; text = substr(text, at + length(secret)) }
    text = masked text
  }
  printf "%s", text
}' | base64 && echo .
