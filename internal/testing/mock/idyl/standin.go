// Package idyl is a stand-in for the idyl CLI. Its commands and manifest are IDYL's documented
// ones, and its output and errors are guesses, so it tests the provider and proves nothing of IDYL.
package idyl

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"terraform-provider-sandbox/internal/client/driver"
)

// The account that the stand-in holds.
const (
	Subnet    = "mock-subnet"
	Namespace = "mock-namespace"
)

// A Switch is a file in the stand-in's directory that changes what it does.
type Switch string

// The switches.
const (
	// SignedOut fails every command.
	SignedOut Switch = "signed-out"
	// ApplyFailsAfter makes the sandbox, and fails.
	ApplyFailsAfter Switch = "apply-fails-after"
	// ListsATable prints a list for people, whatever the output flag says.
	ListsATable Switch = "lists-a-table"
	// ClockAhead holds a duration to add to the clock.
	ClockAhead Switch = "clock-ahead"
)

// StandIn is a directory that holds the executable, each sandbox's manifest and a log of commands.
type StandIn string

// Install links a program that calls Main into a directory.
func Install(directory, program string) (StandIn, error) {
	return StandIn(directory), os.Symlink(program, filepath.Join(directory, "idyl"))
}

// Executable gives the path to run.
func (s StandIn) Executable() string { return s.file("idyl") }

// Env gives the variables that point the provider at it.
func (s StandIn) Env() []string {
	return []string{"SANDBOX_IDYL_EXECUTABLE=" + s.Executable(), "SANDBOX_IDYL_SUBNET=" + Subnet, "SANDBOX_IDYL_NAMESPACE=" + Namespace}
}

// Set turns a switch on, or off with an empty value.
func (s StandIn) Set(name Switch, value string) error {
	return os.WriteFile(s.file(string(name)), []byte(value), 0o600)
}

// Commands gives the command lines so far.
func (s StandIn) Commands() []string { return slices.Collect(strings.Lines(s.read("commands"))) }

// Manifest gives what a sandbox was applied with, and its read-only keys.
func (s StandIn) Manifest(name string) string { return s.read(name + ".yaml") }

func (s StandIn) file(name string) string { return filepath.Join(string(s), name) }

func (s StandIn) read(name string) string {
	content, _ := os.ReadFile(s.file(name))
	return string(content)
}

func (s StandIn) now() time.Time {
	ahead, _ := time.ParseDuration(s.read(string(ClockAhead)))
	return time.Now().Add(ahead).UTC()
}

// Main is the stand-in if the program was run by that name, and otherwise returns.
func Main() {
	if filepath.Base(os.Args[0]) != "idyl" {
		return
	}
	if err := StandIn(filepath.Dir(os.Args[0])).run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (s StandIn) run(args []string) error {
	if log, err := os.OpenFile(s.file("commands"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = fmt.Fprintln(log, strings.Join(args, " "))
		_ = log.Close()
	}
	flags := pflag.NewFlagSet("idyl", pflag.ContinueOnError)
	file, format := flags.StringP("filename", "f", "", ""), flags.StringP("output", "o", "", "")
	subnet, namespace := flags.String("subnet", "", ""), flags.StringP("namespace", "n", "", "")
	flags.StringP("context", "c", "", "")
	err := flags.Parse(args)
	input, _ := io.ReadAll(os.Stdin)
	switch command := flags.Arg(0) + " " + flags.Arg(1); {
	case err != nil:
		return err
	case s.read(string(SignedOut)) != "":
		return errors.New("not found: no identity in this context")
	case *subnet != Subnet || *namespace != Namespace || len(input) > 0:
		return errors.New("the subnet does not admit this account")
	case command == "apply ":
		return s.apply(*file)
	case command == "get sandboxes":
		return s.list(*format == "yaml" && s.read(string(ListsATable)) == "")
	case command != "get sandbox" && command != "delete sandbox":
		return fmt.Errorf("unknown command %q", command)
	case s.live(flags.Arg(2)) == nil:
		return errors.New("not found")
	case command == "get sandbox":
		_, err := fmt.Print(s.Manifest(flags.Arg(2)))
		return err
	}
	return os.Remove(s.file(flags.Arg(2) + ".yaml"))
}

// manifest has only the keys of IDYL's own examples.
type manifest struct {
	Kind     string
	Metadata struct {
		Name, Subnet, ID string
		CreatedAt        time.Time `yaml:"createdAt"`
	}
	Spec struct {
		TTL      string
		Template struct {
			Spec struct {
				Isolation  struct{ Class string }
				Containers []struct {
					Name          string
					ImageURI      string `yaml:"imageURI"`
					Command, Args []string
				}
			}
		}
	}
}

// Container returns the isolation class, image, and command with its arguments, of a sandbox that lives.
func (s StandIn) Container(name string) (class, image string, command []string) {
	pod := s.live(name).Spec.Template.Spec
	return pod.Isolation.Class, pod.Containers[0].ImageURI, append(pod.Containers[0].Command, pod.Containers[0].Args...)
}

func (s StandIn) live(name string) *manifest {
	var found manifest
	_ = yaml.Unmarshal([]byte(s.Manifest(name)), &found)
	if ttl, err := time.ParseDuration(found.Spec.TTL); err != nil || s.now().Sub(found.Metadata.CreatedAt) > ttl {
		return nil
	}
	return &found
}

// apply takes over a sandbox that has the name, as IDYL's does.
func (s StandIn) apply(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var applied manifest
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	if err := decoder.Decode(&applied); err != nil {
		return err
	}
	if unit := strings.TrimLeft(applied.Spec.TTL, "0123456789"); applied.Kind != "Sandbox" ||
		unit != "m" && unit != "h" || applied.Metadata.ID != "" {
		return errors.New("a Sandbox needs a ttl in one unit, and no read-only keys")
	}
	applied.Metadata.ID, applied.Metadata.CreatedAt = driver.RandomName(12), s.now()
	if existing := s.live(applied.Metadata.Name); existing != nil {
		applied.Metadata = existing.Metadata
	}
	text, err := yaml.Marshal(applied)
	stored := s.file(applied.Metadata.Name)
	if err = errors.Join(err, os.WriteFile(stored, text, 0o600), os.Rename(stored, stored+".yaml")); err != nil ||
		s.read(string(ApplyFailsAfter)) != "" {
		return errors.Join(err, errors.New("the connection was reset"))
	}
	_, err = fmt.Printf("✓ Sandbox %s created\n", applied.Metadata.Name)
	return err
}

func (s StandIn) list(asYAML bool) error {
	paths, err := filepath.Glob(s.file("*.yaml"))
	manifests, table := []*manifest{}, "NAME  TTL\n"
	for _, path := range paths {
		if found := s.live(strings.TrimSuffix(filepath.Base(path), ".yaml")); found != nil {
			manifests, table = append(manifests, found), table+found.Metadata.Name+"  "+found.Spec.TTL+"\n"
		}
	}
	if !asYAML {
		_, err = fmt.Print(table)
		return err
	}
	return errors.Join(err, yaml.NewEncoder(os.Stdout).Encode(manifests))
}
