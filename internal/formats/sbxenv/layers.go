package sbxenv

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"terraform-provider-sandbox/internal/formats/yamlfile"
)

type layer struct {
	root      *yamlfile.Node
	directory string // Absolute.
}

// readFile reads just enough of a large file for it to be refused.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, yamlfile.MaxBytes+1))
}

func readLayer(path string, ignore []string) (layer, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "sbxenv.yaml")
	}
	content, err := readFile(path)
	if err != nil {
		return layer{}, fmt.Errorf("%w: set paths to files, or to directories that hold sbxenv.yaml", err)
	}
	root, err := yamlfile.Parse(path, content)
	if err != nil {
		return layer{}, err
	}
	for _, key := range ignore {
		steps := strings.Split(key, ".")
		if parent := root.Get(steps[:len(steps)-1]...); parent != nil {
			parent.Fields = slices.DeleteFunc(parent.Fields, func(field yamlfile.Field) bool { return field.Key.Text == steps[len(steps)-1] })
		}
	}
	if err := shape().Check(root, ""); err != nil {
		return layer{}, fmt.Errorf("%w. To pass over a key, add it to ignore", err)
	}
	directory, err := filepath.Abs(filepath.Dir(path))
	return layer{root, directory}, err
}

func readHomeLayer(options Options) ([]layer, error) {
	home, err := readLayer(filepath.Join(options.Home, ".sbxenv.yaml"), options.Ignore)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if name := home.root.Get("name"); name != nil {
		return nil, name.Errorf("the home layer may not set name, which every project would share")
	}
	if workspace := workspaceOf(home.root); workspace != nil &&
		!strings.HasPrefix(strings.ReplaceAll(workspace.Text, " ", ""), "${{env.projectDir}}") {
		return nil, workspace.Errorf("the home layer's workspace must start with ${{ env.projectDir }}")
	}
	return []layer{home}, err
}

// mergeLayers also gives the project's directory.
func mergeLayers(options Options) (root *yamlfile.Node, project string, err error) {
	var layers []layer
	paths := options.Paths
	if len(paths) == 0 {
		if paths = []string{"."}; options.Home != "" {
			if layers, err = readHomeLayer(options); err != nil {
				return nil, "", err
			}
		}
	}
	for _, path := range paths {
		next, err := readLayer(path, options.Ignore)
		if err != nil {
			return nil, "", err
		}
		layers, project = append(layers, next), cmp.Or(project, next.directory)
	}
	var declared *yamlfile.Node
	for _, next := range layers {
		declared = merge(declared, next.root.Get("args"))
	}
	args, err := resolveArgs(declared, options.Args)
	if err != nil {
		return nil, "", err
	}
	for _, next := range layers {
		next.root.Fields = slices.DeleteFunc(next.root.Fields, func(field yamlfile.Field) bool { return field.Key.Text == "args" })
		expander := expander{args: args, projectDir: project, fileDir: next.directory}
		if err := cmp.Or(expander.expand(next.root), next.anchor()); err != nil {
			return nil, "", err
		}
		root = merge(root, next.root)
	}
	return root, project, nil
}

func workspaceOf(root *yamlfile.Node) *yamlfile.Node {
	if workspace := root.Get("workspace"); workspace == nil || workspace.Kind == yaml.ScalarNode {
		return workspace
	}
	return root.Get("workspace", "path")
}

// anchor makes a layer's relative paths start at its own directory.
func (l layer) anchor() error {
	if workspace := workspaceOf(l.root); workspace != nil {
		if strings.TrimSpace(workspace.Text) == "" {
			return workspace.Errorf("workspace is blank: give a directory, or leave it out")
		}
		if !filepath.IsAbs(workspace.Text) {
			workspace.Text = filepath.Join(l.directory, workspace.Text)
		}
	}
	for _, kit := range l.root.Get("kits").List() {
		if source := sourceOf(kit); onDisk(source.Text) && !filepath.IsAbs(source.Text) {
			source.Text = filepath.Join(l.directory, source.Text)
		}
	}
	return nil
}

// merge joins maps key by key and lists end to end. Otherwise the later value wins, unless it is null.
func merge(earlier, later *yamlfile.Node) *yamlfile.Node {
	switch {
	case later == nil || later.Null && earlier != nil:
		return earlier
	case earlier == nil || earlier.Kind != later.Kind || later.Kind == yaml.ScalarNode:
		return later
	}
	places := map[string]int{}
	for index, field := range earlier.Fields {
		places[field.Key.Text] = index
	}
	for _, field := range later.Fields {
		if index, found := places[field.Key.Text]; found {
			earlier.Fields[index].Value = merge(earlier.Fields[index].Value, field.Value)
		} else {
			earlier.Fields = append(earlier.Fields, field)
		}
	}
	earlier.Items = append(earlier.Items, later.Items...)
	return earlier
}
