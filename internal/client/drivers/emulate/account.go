package emulate

import (
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"terraform-provider-sandbox/internal/client/driver"
)

// UserVariable holds a sandbox's user, on platforms that have no place for one.
const UserVariable = "SANDBOX_USER"

//go:embed sh/account.sh
var accountFunction string

// chooseAccount returns shell text that sets the shell's arguments to the words that account.sh prints of
// a process's user. It needs accountFunction, leaves none for root, and sets no variable that a user's could clash with.
func chooseAccount(user string) string {
	if user == driver.Root {
		return "set --\n"
	}
	name := `"$` + UserVariable + `"`
	if user != "" {
		name = shellescape.Quote(user)
	}
	return fmt.Sprintf("set --; [ -z %s ] || { set -- $(account %[1]s); [ $# -gt 0 ] || exit 126; }\n", name)
}

// enterWorkdir follows chooseAccount. It makes the sandbox's working directory if that is missing.
const enterWorkdir = `if [ -z "$` + WorkdirVariable + `" ]; then [ $# = 0 ] || cd "$4" 2>/dev/null || cd /
else { [ -d "$` + WorkdirVariable + `" ] ||
	{ mkdir -p "$` + WorkdirVariable + `" && chown "${1:-0}:${2:-0}" "$` + WorkdirVariable + `"; }; } &&
cd "$` + WorkdirVariable + `" || exit 126; fi
`

// setHome follows chooseAccount. A HOME other than root's is one that the configuration has set.
const setHome = `[ $# = 0 ] || [ "${HOME:-/root}" != /root ] || export HOME="$4"` + "\n"

// dropPrivileges turns chooseAccount's arguments into the start of a command line.
const dropPrivileges = `[ $# = 0 ] || set -- "$(command -v setpriv || echo setpriv)" --reuid "$1" --regid "$2" "$3" --` + "\n"

// owner is a user's IDs. It is nil for a sandbox's user where it has none.
type owner *struct{ uid, gid int }

// parseOwners reads one line of account.sh's for each name, or an empty one.
func parseOwners(printed string, names []string) (map[string]owner, error) {
	lines := strings.Split(printed, "\n")
	if len(lines) <= len(names) {
		return nil, errors.New("the sandbox did not say who its users are")
	}
	owners := map[string]owner{}
	for index, name := range names {
		var found struct{ uid, gid int }
		if _, err := fmt.Sscan(lines[index], &found.uid, &found.gid); err == nil {
			owners[name] = &found
		}
	}
	return owners, nil
}
