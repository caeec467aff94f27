package yamlfile

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Shape is what a value may look like. Where several fields are set, any of them will do.
type Shape struct {
	Text bool
	// Each is the shape of a list's items.
	Each *Shape
	// Keys are the keys of a closed mapping, and Values is the shape of an open one's values.
	Keys   Keys
	Values *Shape
	// Anything is not looked into.
	Anything bool
}

// Keys gives the shape of each key.
type Keys map[string]Shape

func (k Keys) String() string { return strings.Join(slices.Sorted(maps.Keys(k)), ", ") }

// The shapes that formats have most.
var (
	Text     = Shape{Text: true}
	Texts    = Shape{Each: &Text}
	TextMap  = Shape{Values: &Text}
	Anything = Shape{Anything: true}
)

// Check gives the first place where a value lacks the shape. Null fits any.
func (s Shape) Check(node *Node, path string) error {
	switch {
	case s.Anything || node.Null || node.Kind == yaml.ScalarNode && s.Text:
	case node.Kind == yaml.SequenceNode && s.Each != nil:
		for _, item := range node.Items {
			if err := s.Each.Check(item, path+"[]"); err != nil {
				return err
			}
		}
	case node.Kind == yaml.MappingNode && (s.Keys != nil || s.Values != nil):
		for _, field := range node.Fields {
			inner := strings.TrimPrefix(path+"."+field.Key.Text, ".")
			shape, known := s.Keys[field.Key.Text]
			if s.Values != nil {
				shape = *s.Values
			} else if !known {
				return field.Key.Errorf("%s is not a known key: use one of %s", inner, s.Keys)
			}
			if err := shape.Check(field.Value, inner); err != nil {
				return err
			}
		}
	case path == "":
		return node.Errorf("the file must be %s", s)
	default:
		return node.Errorf("%s must be %s", path, s)
	}
	return nil
}

func (s Shape) String() string {
	var forms []string
	if s.Text {
		forms = append(forms, "a single value")
	}
	if s.Each != nil {
		forms = append(forms, "a list")
	}
	if s.Keys != nil {
		forms = append(forms, "a mapping with keys among "+s.Keys.String())
	}
	if s.Values != nil {
		forms = append(forms, `a mapping of "key: value" lines`)
	}
	return strings.Join(forms, " or ")
}
