package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"terraform-provider-sandbox/internal/agent"
	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/engine/store"
)

// connect is the command "STORE/bin/terraform-provider-sandbox connect ID". It exits as the shell does.
func connect(args []string) error {
	executable, err := os.Executable()
	if err != nil || len(args) != 1 || !store.ValidID(args[0]) {
		return errors.New("usage: run a sandbox's connect_command as it stands")
	}
	inside := agent.At(store.Store(filepath.Dir(filepath.Dir(executable))).AgentSocket(args[0]))
	run := pipedShell
	if term.IsTerminal(syscall.Stdin) {
		run = interactiveShell
	}
	exit, err := run(context.Background(), inside)
	if errors.Is(err, driver.ErrNotRunning) {
		return fmt.Errorf("sandbox %s is not running: apply again to bring it back", args[0])
	}
	if err == nil && exit.Code != 0 {
		return exitCode(exit.Code)
	}
	return err
}

func pipedShell(ctx context.Context, inside agent.Client) (driver.Exit, error) {
	handle, err := inside.Start(ctx, agent.Process{Session: "shell-" + driver.RandomName(16), Argv: []string{"/bin/sh"}}, os.Stdin)
	if err != nil {
		return driver.Exit{}, err
	}
	return handle.Wait(ctx, os.Stdout, os.Stderr)
}

func interactiveShell(ctx context.Context, inside agent.Client) (driver.Exit, error) {
	before, err := term.MakeRaw(syscall.Stdin)
	if err != nil {
		return driver.Exit{}, err
	}
	defer term.Restore(syscall.Stdin, before) //nolint:errcheck // There is nothing else to try.
	terminal := func() agent.Terminal {
		columns, rows, _ := term.GetSize(syscall.Stdin)
		return agent.Terminal{Name: os.Getenv("TERM"), Rows: uint16(rows), Columns: uint16(columns)}
	}
	changes, resizes := make(chan os.Signal, 1), make(chan agent.Terminal)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		for range changes {
			resizes <- terminal()
		}
	}()
	return inside.Shell(ctx, terminal(), resizes, os.Stdin, os.Stdout)
}
