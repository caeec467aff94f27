// Package cli is the provider's binary as a command line.
package cli

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

// command is a first argument that makes the binary something other than a provider.
type command struct {
	name string
	// usage is empty for the commands that only the provider runs.
	usage, summary string
	run            func(args []string) error
}

// exitCode is the error of a command that ends as another program did, with nothing more to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit code ", int(e)) }

// Run runs the command that args name, or else serveProvider. It returns the exit code.
func Run(args []string, version string, serveProvider func(debug bool) error) int {
	err := dispatch(args, version, serveProvider)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func dispatch(args []string, version string, serveProvider func(debug bool) error) error {
	flags := flag.NewFlagSet("terraform-provider-sandbox", flag.ContinueOnError)
	debug := flags.Bool("debug", false, "serve the provider in the foreground, for a debugger")
	printVersion := flags.Bool("version", false, "print the version")
	flags.Usage = func() {
		fmt.Fprintln(flags.Output(), "Terraform and OpenTofu run this provider. By hand it takes:")
		for _, command := range commands {
			if command.usage != "" {
				fmt.Fprintf(flags.Output(), "  %s %s\n    \t%s\n", command.name, command.usage, command.summary)
			}
		}
		flags.PrintDefaults()
	}
	for _, command := range commands {
		if len(args) > 0 && args[0] == command.name {
			if err := flags.Parse(args[1:]); err != nil {
				return err
			}
			return command.run(flags.Args())
		}
	}
	switch err := flags.Parse(args); {
	case err != nil:
		return err
	case flags.NArg() > 0:
		return fmt.Errorf("there is no command %q: see -help", flags.Arg(0))
	case *printVersion:
		fmt.Println(flags.Name(), version)
		return nil
	}
	return serveProvider(*debug)
}
