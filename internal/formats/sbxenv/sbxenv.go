// Package sbxenv reads Docker's sbxenv.yaml, schema version 1. It runs nothing, and never reads the environment.
package sbxenv

import (
	"cmp"
	"errors"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"terraform-provider-sandbox/internal/formats/yamlfile"
)

// Options say what to read, as the flags of "sbx env create" do.
type Options struct {
	// Paths are files, or directories that hold sbxenv.yaml. With none, Home's layer and then the working directory's are read.
	Paths         []string
	Home          string
	Args, KitArgs Values
	// Ignore lists dotted keys to leave out, and "kits.HANDLE" for one kit.
	Ignore []string
}

// Environment is what a sandbox can carry of the merged layers.
type Environment struct {
	Name        string
	Kits        []Kit
	Variables   map[string]string
	CPUs        int   // Zero is automatic.
	Memory      int64 // Bytes; zero is automatic.
	Ports       []Port
	Workspace   string // Relative to the working directory, unless the first path is absolute.
	SecretNames []string
}

// Port is a TCP port, with a zero Host for any.
type Port struct{ Sandbox, Host int }

// Load reads and merges the layers. It reports every key that a sandbox cannot carry at once.
func Load(options Options) (Environment, error) {
	root, project, err := mergeLayers(options)
	if err != nil {
		return Environment{}, err
	}
	if version := root.Get("schemaVersion"); version.String() != "1" {
		return Environment{}, cmp.Or(version, root).Errorf(`schemaVersion is %q: it must be "1"`, version)
	}
	agent := root.Get("agent").String()
	if agent == "" {
		return Environment{}, root.Errorf(`agent is not set: name a built-in one, such as "shell", or the workload kit`)
	}
	environment := Environment{Variables: map[string]string{}, SecretNames: []string{}}
	for _, variable := range root.Get("env").Entries() {
		environment.Variables[variable.Key.Text] = variable.Value.Text
	}
	for _, secret := range root.Get("secrets").Entries() {
		environment.SecretNames = append(environment.SecretNames, secret.Key.Text)
	}
	slices.Sort(environment.SecretNames)
	workspace := workspaceOf(root).String()
	environment.Name = cmp.Or(root.Get("name").String(), agent+"-"+filepath.Base(cmp.Or(workspace, project)))
	if environment.Workspace = workspace; workspace != "" && (len(options.Paths) == 0 || !filepath.IsAbs(options.Paths[0])) {
		environment.Workspace = relative(workspace)
	}
	environment.Kits, err = readKits(root.Get("kits"), agent, options)
	return environment,
		errors.Join(err, environment.readSize(root.Get("sandboxOptions")), environment.readPorts(root.Get("ports")), refuseUncarried(root))
}

// relative keeps a plan the same in every checkout.
func relative(path string) string {
	here, _ := filepath.Abs(".")
	if shorter, err := filepath.Rel(here, path); err == nil {
		return filepath.ToSlash(shorter)
	}
	return path
}

func (e *Environment) readSize(options *yamlfile.Node) (err error) {
	if cpus := options.Get("cpus"); cpus.String() != "" {
		if e.CPUs, err = strconv.Atoi(cpus.Text); err != nil || e.CPUs < 0 {
			return cpus.Errorf("sandboxOptions.cpus is %q: write a whole number, or 0 for automatic", cpus)
		}
	}
	if memory := options.Get("memory"); memory.String() != "" {
		if e.Memory, err = units.RAMInBytes(memory.Text); err != nil || e.Memory < 0 {
			return memory.Errorf(`sandboxOptions.memory is %q: write a size such as "8g" or "512m"`, memory)
		}
	}
	return nil
}

func (e *Environment) readPorts(ports *yamlfile.Node) error {
	for _, entry := range ports.List() {
		inner, innerErr := strconv.ParseUint(entry.Get("sandbox").String(), 10, 16)
		host, hostErr := strconv.ParseUint(cmp.Or(entry.Get("host").String(), "0"), 10, 16)
		address, _ := netip.ParseAddr(cmp.Or(entry.Get("hostIP").String(), "127.0.0.1"))
		switch protocol := strings.ToLower(entry.Get("protocol").String()); {
		case innerErr != nil || hostErr != nil || inner == 0:
			return entry.Errorf("a port needs sandbox, from 1 to 65535, and may have host, from 0 to 65535")
		case !slices.Contains([]string{"", "tcp", "tcp4", "tcp6"}, protocol) || !address.IsLoopback():
			return uncarried(entry, "ports", "public_port publishes only TCP, and only on the host's loopback")
		}
		if port := (Port{int(inner), int(host)}); !slices.Contains(e.Ports, port) {
			e.Ports = append(e.Ports, port)
		}
		if len(e.Ports) > mostEntries {
			return entry.Errorf("there are over %d ports, which is the limit", mostEntries)
		}
	}
	return nil
}

func uncarried(at *yamlfile.Node, key, why string) error {
	return at.Errorf("%s cannot be carried over: %s. To go on without it, add %q to ignore", key, why, key)
}
