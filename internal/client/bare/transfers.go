package bare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/output"
)

// Transfers implements client.Transfers with the sandbox's tar, through a file in /tmp.
type Transfers struct {
	Processes client.Processes
	Spool     Spool
}

func spoolPath() string { return "/tmp/.sandbox-transfer-" + client.RandomName(16) }

// Upload extracts a tar at "/".
func (t Transfers) Upload(ctx context.Context, id string, tar io.Reader) error {
	path := spoolPath()
	if err := t.Spool.Put(ctx, id, path, tar); err != nil {
		_ = t.shell(ctx, id, `rm -f "$1"`, path)
		return transferFailed(err)
	}
	// Left to itself, tar replaces an empty directory with a file.
	const unpack = `trap 'rm -f "$1"' EXIT
mkdir -p "${` + WorkdirVariable + `:-/}" && tar -t -f "$1" | while IFS= read -r name; do
  case $name in */) continue ;; esac
  [ ! -d "/$name" ] || [ -L "/$name" ] || { echo "cannot overwrite directory \"$name\"" >&2; exit 1; }
done && tar -x -o -p -f "$1" -C /`
	return t.shell(ctx, id, unpack, path)
}

// Download writes a tar of the file or directory at path.
func (t Transfers) Download(ctx context.Context, id, path string, tar io.Writer) error {
	spooled := spoolPath()
	defer func() { _ = t.shell(ctx, id, `rm -f "$1"`, spooled) }()
	const pack = `[ -e "$2" ] || { echo "$2: no such file or directory" >&2; exit 1; }
real=$(readlink -f "$2") && cd "${real%/*}/" && tar -c -f "$1" --exclude '.sandbox-*' "./${real##*/}"`
	if err := t.shell(ctx, id, pack, spooled, path); err != nil {
		return err
	}
	return t.Spool.Get(ctx, id, spooled, tar)
}

// Secrets prints a sandbox's secret variables, for a client.SecretReader.
func Secrets(ctx context.Context, processes client.Processes, id string) ([]string, error) {
	var printed strings.Builder
	err := shell(ctx, processes, id, &printed, `for name in $`+client.SecretNamesVariable+`; do eval "printf '\\0%s' \"\$$name\""; done`)
	return strings.Split(printed.String(), "\x00")[1:], err
}

func (t Transfers) shell(ctx context.Context, id, script string, args ...string) error {
	return shell(ctx, t.Processes, id, io.Discard, script, args...)
}

func shell(ctx context.Context, processes client.Processes, id string, stdout io.Writer, script string, args ...string) error {
	handle, err := processes.Start(ctx, id, client.Process{
		Session: "helper-" + client.RandomName(16), Workdir: "/", Argv: append([]string{"/bin/sh", "-c", script, "sh"}, args...),
	})
	if err != nil {
		return transferFailed(err)
	}
	defer handle.Close()
	said := output.NewTail(2048)
	exit, err := handle.Wait(ctx, stdout, said)
	if err == nil && exit.Code != 0 {
		return helperFailed(exit.Code, said.String())
	}
	return transferFailed(err)
}

func helperFailed(code int, said string) error {
	return fmt.Errorf("in the sandbox: %s", cmp.Or(strings.TrimSpace(said), fmt.Sprint("a helper command exited with code ", code)))
}

// transferFailed keeps a transfer's trouble from reading as that of the user's command.
func transferFailed(err error) error {
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return errors.New(err.Error())
	}
	return err
}
