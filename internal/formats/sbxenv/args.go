package sbxenv

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"terraform-provider-sandbox/internal/formats/yamlfile"
)

// Values are arguments: those of files of NAME=VALUE lines, in order, and then those given directly.
type Values struct {
	Files []string
	Given map[string]string
}

// read never quotes a value, which may be a token.
func (v Values) read() (map[string]string, error) {
	values := map[string]string{}
	for _, path := range v.Files {
		content, err := readFile(path)
		if err == nil && len(content) > yamlfile.MaxBytes {
			err = fmt.Errorf("%s is larger than 1 MiB, which is the limit", path)
		}
		if err != nil {
			return nil, err
		}
		text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(content))
		for index, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
			name, value, found := strings.Cut(line, "=")
			switch name = strings.TrimSpace(name); {
			case strings.HasPrefix(name, "#") || name == "" && !found:
			case !found || name == "":
				return nil, fmt.Errorf("%s line %d is not NAME=VALUE", path, index+1)
			default:
				values[name] = value
			}
		}
	}
	maps.Copy(values, v.Given)
	return values, nil
}

func resolveArgs(declared *yamlfile.Node, supplied Values) (map[string]string, error) {
	given, err := supplied.read()
	if err != nil {
		return nil, err
	}
	args := map[string]string{}
	for _, field := range declared.Entries() {
		name, fallback := field.Key.Text, field.Value.Get("default")
		value, isGiven := given[name]
		switch required := strings.EqualFold(field.Value.Get("required").String(), "true"); {
		case required == (fallback != nil):
			return nil, field.Key.Errorf(`the argument %s needs exactly one of default and "required: true"`, name)
		case required && !isGiven:
			err = errors.Join(err, field.Key.Errorf("the argument %s is required: give it in args, or in one of args_files", name))
		case isGiven:
			err = errors.Join(err, checkArg(field, value, "value"))
		default:
			value = fallback.Text
		}
		if args[name] = value; fallback != nil {
			err = errors.Join(err, checkArg(field, fallback.Text, "default"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, found := args[name]; !found {
			return nil, fmt.Errorf("no layer declares the argument %s: they declare %q", name, slices.Sorted(maps.Keys(args)))
		}
	}
	return args, err
}

func checkArg(declared yamlfile.Field, value, what string) error {
	enum, pattern := declared.Value.Get("enum").List(), declared.Value.Get("pattern")
	if len(enum) > 0 && !slices.ContainsFunc(enum, func(allowed *yamlfile.Node) bool { return allowed.Text == value }) {
		return declared.Key.Errorf("the %s of the argument %s must be one of %q", what, declared.Key, enum)
	}
	if pattern == nil {
		return nil
	}
	whole, err := regexp.Compile(`^(?:` + pattern.Text + `)$`)
	if err != nil {
		return pattern.Errorf("the pattern of the argument %s: %w", declared.Key, err)
	}
	if !whole.MatchString(value) {
		return declared.Key.Errorf("the %s of the argument %s must match %s", what, declared.Key, pattern)
	}
	return nil
}

type expander struct {
	args                map[string]string
	projectDir, fileDir string
	written             int
}

// expand works within each scalar, so that no value can add a key. It never expands its own result.
func (e *expander) expand(node *yamlfile.Node) error {
	for _, field := range node.Fields {
		if err := e.expand(field.Value); err != nil {
			return err
		}
	}
	for _, item := range node.Items {
		if err := e.expand(item); err != nil {
			return err
		}
	}
	var text strings.Builder
	for rest := node.Text; ; {
		before, after, found := strings.Cut(rest, "${{")
		text.WriteString(before)
		if !found {
			node.Text = text.String()
			return nil
		}
		if strings.HasSuffix(before, "$") {
			text.WriteString("{{")
			rest = after
			continue
		}
		var reference string
		reference, rest, found = strings.Cut(after, "}}")
		value, known := e.lookUp(strings.TrimSpace(reference))
		if !found || !known {
			return node.Errorf("${{%.60s}} refers to nothing: use env.projectDir, env.fileDir or env.args.NAME with a declared NAME, "+
				"or write $${{ for the text itself", reference)
		}
		if e.written += len(value); e.written > 8*yamlfile.MaxBytes {
			return node.Errorf("with its arguments written out, the file is over 8 MiB, which is the limit")
		}
		text.WriteString(value)
	}
}

func (e *expander) lookUp(reference string) (value string, known bool) {
	if name, isArg := strings.CutPrefix(reference, "env.args."); isArg {
		value, known = e.args[name]
		return value, known
	}
	value, known = map[string]string{"env.projectDir": e.projectDir, "env.fileDir": e.fileDir}[reference]
	return value, known
}
