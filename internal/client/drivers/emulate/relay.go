package emulate

// Relayed gives the argv that runs a Script in a process group of its own, for a platform that
// signals a single process. TERM goes on to the group, and USR1 kills it.
func Relayed(script string) []string {
	const relay = `trap 'kill -TERM -$group' TERM
trap 'kill -KILL -$group' USR1
(trap - INT QUIT; exec setsid /bin/sh -c "$1") & group=$!
while wait $group; code=$?; kill -0 $group; do :; done 2>/dev/null
exit $code`
	return []string{"/bin/sh", "-c", relay, "sh", script}
}
