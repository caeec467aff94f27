package sbxenv

import (
	"errors"
	"strings"

	"terraform-provider-sandbox/internal/formats/yamlfile"
)

// mostEntries bounds the kits and the ports of the merged layers.
const mostEntries = 1000

type keys = yamlfile.Keys

// shape does not look into a key that can only be ignored.
func shape() yamlfile.Shape {
	text, anything := yamlfile.Text, yamlfile.Anything
	options := keys{"cpus": text, "memory": text, "pullPolicy": text, "writableEnvFiles": text}
	all := keys{
		"schemaVersion": text, "name": text, "agent": text, "env": yamlfile.TextMap, "sandboxOptions": {Keys: options},
		"args": {Values: &yamlfile.Shape{
			Keys: keys{"default": text, "required": text, "description": text, "enum": yamlfile.Texts, "pattern": text},
		}},
		"kits":      {Each: &yamlfile.Shape{Text: true, Keys: keys{"source": text, "args": yamlfile.TextMap}}},
		"workspace": {Text: true, Keys: keys{"path": text, "clone": text}},
		"ports":     {Each: &yamlfile.Shape{Keys: keys{"sandbox": text, "host": text, "protocol": text, "hostIP": text}}},
		"secrets": {Values: &yamlfile.Shape{Keys: keys{
			"value": text, "ref": text, "command": text, "refresh": text, "backend": text, "noVerify": text, "snapshot": text,
		}}},
	}
	for _, group := range uncarriedKeys {
		for _, key := range group.keys {
			if option, isOption := strings.CutPrefix(key, "sandboxOptions."); isOption {
				options[option] = anything
			} else if !strings.Contains(key, ".") {
				all[key] = anything
			}
		}
	}
	return yamlfile.Shape{Keys: all}
}

var uncarriedKeys = []struct {
	why  string
	keys []string
}{
	{"its commands are for the host, and are never run. Put work for the sandbox in setup", []string{"lifecycle"}},
	{"its servers run on the host, or through it", []string{"mcp"}},
	{"host directories cannot be mounted. Send a copy with a file block", []string{"mounts", "additionalWorkspaces"}},
	{"the workspace is sent as its files are, and not as a clone", []string{"workspace.clone"}},
	{"a sandbox's main process cannot be set. Use a service block", []string{"entrypoint", "cmd"}},
	{"that consent is kept in the Docker account", []string{"bindings"}},
	{"a sandbox has no place for registry credentials", []string{"registries"}},
	{"a sandbox has no such setting", []string{
		"sandboxOptions.template", "sandboxOptions.profile", "sandboxOptions.skills", "sandboxOptions.display",
		"sandboxOptions.gpu", "sandboxOptions.usb",
		"sandboxOptions.fuse", "sandboxOptions.nested", "sandboxOptions.rootSize", "sandboxOptions.dockerSize",
		"sandboxOptions.clonedWorkspaceSize",
	}},
}

// refuseUncarried passes over a key that asks for nothing.
func refuseUncarried(root *yamlfile.Node) (err error) {
	for _, group := range uncarriedKeys {
		for _, key := range group.keys {
			value := root.Get(strings.Split(key, ".")...)
			if text := strings.ToLower(value.String()); text != "" && text != "false" && text != "off" ||
				len(value.List())+len(value.Entries()) > 0 {
				err = errors.Join(err, uncarried(value, key, group.why))
			}
		}
	}
	return err
}
