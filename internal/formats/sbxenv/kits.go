package sbxenv

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/formats/yamlfile"
)

// Kit is an OCI reference, with its arguments.
type Kit struct {
	Ref  string
	Args map[string]string
}

func sourceOf(entry *yamlfile.Node) *yamlfile.Node { return cmp.Or(entry.Get("source"), entry) }

func onDisk(source string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(source), "/")
	return first == "." || first == ".." || first == "~" || filepath.IsAbs(source) ||
		strings.HasSuffix(source, ".zip") && !strings.Contains(source, "://")
}

// handle is what agent and kit arguments call a kit.
func handle(source string) string {
	source, fragment, _ := strings.Cut(filepath.ToSlash(source), "#")
	options, _ := url.ParseQuery(fragment)
	name := path.Base(cmp.Or(options.Get("dir"), source))
	name, _, _ = strings.Cut(name, "@")
	name, _, _ = strings.Cut(name, ":")
	return strings.TrimSuffix(strings.TrimSuffix(name, ".git"), ".zip")
}

// pinned drops the tag of a reference that also has a digest, as Docker's API wants.
func pinned(ref string) string {
	name, digest, found := strings.Cut(ref, "@")
	if colon := strings.LastIndex(name, ":"); found && colon > strings.LastIndex(name, "/") {
		return name[:colon] + "@" + digest
	}
	return ref
}

// readKits folds the entries that have one source, and adds the agent's kit unless it is listed.
func readKits(entries *yamlfile.Node, agent string, options Options) (kits []Kit, err error) {
	if len(entries.List()) > mostEntries {
		return nil, entries.Errorf("there are over %d kits, which is the limit", mostEntries)
	}
	agentListed := false
	for _, entry := range entries.List() {
		source := sourceOf(entry).Text
		if source == "" && len(entry.Entries()) > 0 && entry.Index("source") < 0 {
			return nil, entry.Errorf("a kit needs a source")
		}
		key := "kits." + handle(source)
		agentListed = agentListed || handle(source) == agent
		switch {
		case source == "" || slices.Contains(options.Ignore, key): // Files make a kit optional with an empty argument.
			continue
		case onDisk(source) || strings.HasPrefix(source, "git+"):
			why := "only a kit in a registry can be used. Publish it, and add a kit block with its reference"
			if handle(source) == agent {
				why += ", since it is the agent's workload"
			}
			err = errors.Join(err, uncarried(entry, key, why))
			continue
		}
		index := slices.IndexFunc(kits, func(kit Kit) bool { return kit.Ref == pinned(source) })
		if index < 0 {
			index, kits = len(kits), append(kits, Kit{pinned(source), map[string]string{}})
		}
		for _, arg := range entry.Get("args").Entries() {
			kits[index].Args[arg.Key.Text] = arg.Value.Text
		}
	}
	if !agentListed {
		kits = slices.Insert(kits, 0, Kit{"docker.io/sbx/" + agent + ":latest", map[string]string{}})
	}
	return kits, errors.Join(err, overrideArgs(kits, options.KitArgs))
}

// overrideArgs gives NAME to every kit, and then HANDLE.NAME to one.
func overrideArgs(kits []Kit, supplied Values) error {
	values, err := supplied.read()
	for _, forOne := range []bool{false, true} {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			dot, used := strings.LastIndex(key, "."), false
			if forOne != (dot >= 0) {
				continue
			}
			for _, kit := range kits {
				if !forOne || handle(kit.Ref) == key[:dot] {
					kit.Args[key[dot+1:]], used = values[key], true
				}
			}
			if !used {
				return fmt.Errorf("the kit argument %s is for no kit: write NAME, or HANDLE.NAME with the last part of a kit's repository", key)
			}
		}
	}
	return err
}
