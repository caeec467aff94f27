package emulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/files"
	"terraform-provider-sandbox/internal/support/output"
)

// Transfers implements driver.Transfers with the sandbox's tar, through a file in /tmp.
type Transfers struct {
	Processes driver.Processes
	Spool     Spool
}

func spoolPath() string { return "/tmp/.sandbox-transfer-" + driver.RandomName(16) }

// Upload adapts a tar to what the sandbox has, and extracts it at "/".
func (t Transfers) Upload(ctx context.Context, id string, archive io.Reader) error {
	saved, err := os.CreateTemp("", "sandbox-upload")
	if err != nil {
		return err
	}
	defer os.Remove(saved.Name())
	defer saved.Close()
	found, err := t.survey(ctx, id, io.TeeReader(archive, saved))
	if err != nil {
		return err
	}
	path := spoolPath()
	if err := files.Pipe(
		func(to io.Writer) error { return found.adapt(to, io.NewSectionReader(saved, 0, math.MaxInt64)) },
		func(adapted io.Reader) error { return t.Spool.Put(ctx, id, path, adapted) },
	); err != nil {
		_ = t.shell(ctx, id, `rm -f "$1"`, path)
		return transferFailed(err)
	}
	if len(found.originals) > 0 {
		const keep = `umask 077; xargs -0 /bin/sh -c 'for name; do
  mkdir -p "$0${name%/*}" && rm -f "$0$name" && cp -pP "$name" "$0$name" || exit
done' "$1"`
		if err := shell(ctx, t.Processes, id, nulTerminated(found.originals), io.Discard, keep, driver.OriginalsDir); err != nil {
			return err
		}
	}
	const unpack = `trap 'rm -f "$1"' EXIT; umask 022 && tar -x -p --numeric-owner -f "$1" -C /`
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

func (t Transfers) shell(ctx context.Context, id, script string, args ...string) error {
	return shell(ctx, t.Processes, id, nil, io.Discard, script, args...)
}

func shell(
	ctx context.Context, processes driver.Processes, id string, stdin io.Reader, stdout io.Writer, script string, args ...string,
) error {
	handle, err := processes.Start(ctx, id, driver.Process{
		Session: "helper-" + driver.RandomName(16), Workdir: "/", User: driver.Root, Stdin: stdin,
		Argv: append([]string{"/bin/sh", "-c", script, "sh"}, args...),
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
	if errors.Is(err, driver.ErrOutcomeUnknown) {
		return errors.New(err.Error())
	}
	return err
}
