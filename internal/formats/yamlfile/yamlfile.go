// Package yamlfile reads YAML into nodes that know their lines, within limits that keep a hostile file cheap.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxBytes is the size of the largest file.
	MaxBytes = 1 << 20
	// maxExpanded bounds a file's size once its aliases are written out.
	maxExpanded = 8 * MaxBytes
	nodeCost    = 16
	maxDepth    = 64
)

// Node is a value with no aliases or merge keys left in it.
type Node struct {
	Kind yaml.Kind
	// Text is a scalar as written, so that 1.10 stays "1.10".
	Text   string
	Null   bool
	Items  []*Node
	Fields []Field
	File   string
	Line   int
}

// Field is one key of a mapping.
type Field struct {
	Key   *Node
	Value *Node
}

// Errorf gives an error that names the node's place.
func (n *Node) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s line %d: %w", n.File, n.Line, fmt.Errorf(format, args...))
}

// Get follows keys, and gives nil where one is missing or null.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		index := n.Index(key)
		if index < 0 {
			return nil
		}
		n = n.Fields[index].Value
	}
	if n == nil || n.Null {
		return nil
	}
	return n
}

// Index gives a key's place among the fields, or -1.
func (n *Node) Index(key string) int {
	if n == nil {
		return -1
	}
	return slices.IndexFunc(n.Fields, func(field Field) bool { return field.Key.Text == key })
}

// String gives a scalar's text, and "" for nil.
func (n *Node) String() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// List gives a sequence's items, and none for nil.
func (n *Node) List() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// Entries gives a mapping's fields, and none for nil.
func (n *Node) Entries() []Field {
	if n == nil {
		return nil
	}
	return n.Fields
}

// Parse reads a file that holds at most one document. An empty one is an empty mapping.
func Parse(file string, content []byte) (*Node, error) {
	if len(content) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than 1 MiB, which is the limit", file)
	}
	root, found := &Node{Kind: yaml.MappingNode, File: file, Line: 1}, false
	reader := expander{file: file, budget: maxExpanded}
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s is not valid YAML (%w). If it looks right, check for tabs, non-breaking spaces and pasted ``` lines",
				file, err)
		}
		switch node, err := reader.expand(document.Content[0], 0); {
		case err != nil:
			return nil, err
		case node.Null:
		case found:
			return nil, node.Errorf("a second document starts here: keep one to a file")
		default:
			root, found = node, true
		}
	}
}

type expander struct {
	file   string
	budget int
}

func (e *expander) expand(source *yaml.Node, depth int) (*Node, error) {
	node := &Node{Kind: source.Kind, Text: source.Value, Null: source.ShortTag() == "!!null", File: e.file, Line: source.Line}
	if e.budget -= nodeCost + len(source.Value); e.budget < 0 || depth > maxDepth {
		return nil, node.Errorf("with its aliases written out, the file is over 8 MiB or %d levels deep, which is the limit", maxDepth)
	}
	if source.Kind == yaml.AliasNode {
		return e.expand(source.Alias, depth+1)
	}
	if node.Null {
		node.Text = ""
	}
	for _, child := range source.Content {
		item, err := e.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		node.Items = append(node.Items, item)
	}
	if source.Kind == yaml.MappingNode {
		return node, node.pairUp()
	}
	return node, nil
}

// pairUp turns a mapping's items into fields. Its own keys win over those that "<<" brings.
func (n *Node) pairUp() error {
	seen := map[string]bool{}
	var merged []Field
	for pair := range slices.Chunk(n.Items, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Kind != yaml.ScalarNode:
			return key.Errorf("a key must be text: quote it if it starts with { or [")
		case key.Text == "<<":
			for _, source := range append([]*Node{value}, value.Items...) {
				merged = append(merged, source.Fields...)
			}
		case seen[key.Text]:
			return key.Errorf("%s is set twice: keep one", key.Text)
		default:
			seen[key.Text], n.Fields = true, append(n.Fields, Field{key, value})
		}
	}
	for _, field := range merged {
		if !seen[field.Key.Text] {
			seen[field.Key.Text], n.Fields = true, append(n.Fields, field)
		}
	}
	n.Items = nil
	return nil
}
