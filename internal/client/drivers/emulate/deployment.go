package emulate

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"net/url"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"terraform-provider-sandbox/internal/client/driver"
)

var (
	//go:embed sh/save.sh
	saveScript string
	//go:embed sh/undo.sh
	undoScript string
)

// Deployer implements driver.Deployer with the sandbox's sh and tar.
type Deployer struct{ Transfers Transfers }

// SetVariables adds to the file that each command reads. Only secrets go as a file, which costs a request more.
func (d Deployer) SetVariables(ctx context.Context, id string, set driver.Variables, unset []string) error {
	var text strings.Builder
	for _, name := range unset {
		fmt.Fprintln(&text, "unset", shellescape.Quote(name))
	}
	text.WriteString(Exports(set.Literal()))
	if len(set.Secret)+len(unset) > 0 {
		if err := d.keepMasking(ctx, id); err != nil {
			return err
		}
	}
	const add = `umask 077; { cat "$1" 2>/dev/null; %s; } >"$1.new" && mv "$1.new" "$1"`
	if len(set.Secret) == 0 && text.Len() < longestInline {
		return d.Transfers.shell(ctx, id, fmt.Sprintf(add, `printf %s "$2"`), VariablesFile, text.String())
	}
	added := VariablesFile + "-" + driver.RandomName(16)
	if err := d.Transfers.Spool.Put(ctx, id, added, strings.NewReader(text.String())); err != nil {
		return transferFailed(err)
	}
	return d.Transfers.shell(ctx, id, fmt.Sprintf(add, `cat "$2" && rm "$2"`), VariablesFile, added)
}

// keepMasking notes the sandbox's present secrets, which a file may still hold once they have been replaced.
func (d Deployer) keepMasking(ctx context.Context, id string) error {
	secrets, err := d.Transfers.Processes.Secrets(ctx, id)
	if err != nil {
		return err
	}
	return transferFailed(noteSecrets(ctx, d.Transfers.Spool, id, secrets.Values))
}

// BeginDeployment implements driver.Deployer.
func (d Deployer) BeginDeployment(ctx context.Context, id string, _ []driver.Service) (driver.Deployment, error) {
	// A copy of the disk may hold another sandbox's undo record.
	begun := &deployment{Transfers: d.Transfers, id: id, undo: driver.DeploymentDir + "/undo-" + url.PathEscape(id)}
	script := "(" + undoScript + `) && umask 077 && touch "$2" && cp "$2" "$2.undo" && { [ ! -e "$3" ] || echo found; }`
	var printed strings.Builder
	err := shell(ctx, d.Transfers.Processes, id, nil, &printed, script, begun.undo, VariablesFile, driver.ManifestPath)
	if err == nil && printed.Len() > 0 {
		err = transferFailed(d.Transfers.Spool.Get(ctx, id, driver.ManifestPath, &begun.manifest))
	}
	return begun, err
}

type deployment struct {
	Transfers
	id, undo string
	manifest bytes.Buffer
}

func nulTerminated(paths []string) io.Reader {
	return strings.NewReader(strings.Join(paths, "\x00") + "\x00")
}

func (d *deployment) Replace(ctx context.Context, paths driver.PathChanges, tar io.Reader) error {
	const remove = `xargs -0 /bin/sh -c 'for name; do
  case $name in */) rmdir "$name" 2>/dev/null; continue ;; esac
  [ -f "$name" ] || [ -L "$name" ] || continue
  rm -f "$name" && { [ ! -f "$0$name" ] && [ ! -L "$0$name" ] || cp -pP "$0$name" "$name"; } || exit
done; exit 0' "$1"`
	err := shell(ctx, d.Processes, d.id, nulTerminated(paths.Touched()), io.Discard, saveScript, d.undo)
	if err == nil && len(paths.Removed) > 0 {
		err = shell(ctx, d.Processes, d.id, nulTerminated(paths.Removed), io.Discard, remove, driver.OriginalsDir)
	}
	if err != nil {
		return err
	}
	return d.Upload(ctx, d.id, tar)
}

// Commit takes effect with the rename, however far the rest gets.
func (d *deployment) Commit(ctx context.Context, _ []driver.Service, _ string) error {
	return d.shell(ctx, d.id, `mv "$1" "$1.new" && rm -rf "$2.undo" "$1.new"`, d.undo, VariablesFile)
}

func (d *deployment) Rollback(ctx context.Context) error {
	return d.shell(ctx, d.id, undoScript, d.undo, VariablesFile)
}
func (d *deployment) Manifest() []byte                   { return d.manifest.Bytes() }
func (d *deployment) HoldRequests(context.Context) error { return nil }
func (d *deployment) Close()                             {}
