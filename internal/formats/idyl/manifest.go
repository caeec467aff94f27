// Package idyl reads and writes IDYL's Sandbox manifest.
package idyl

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"terraform-provider-sandbox/internal/formats/quantity"
	"terraform-provider-sandbox/internal/formats/yamlfile"
)

// Sandbox is what a manifest says. What it leaves out is zero.
type Sandbox struct {
	Name   string
	Subnet string
	TTL    time.Duration
	Image  string
	Argv   []string
	// Args follow the image's entrypoint. Only Encode takes them.
	Args []string

	IsolationClass string
	CPU            float64
	Memory         int64
}

// CheckTTL refuses what IDYL's documented units, hours and minutes, cannot say.
func CheckTTL(ttl time.Duration) error {
	if ttl <= 0 || ttl%time.Minute != 0 {
		return errors.New(`a ttl is required, in whole minutes, such as "45m" or "2h"`)
	}
	return nil
}

func (s Sandbox) check() error {
	switch {
	case s.Name == "" || s.Image == "":
		return errors.New("a manifest needs a name (metadata.name) and an image (imageURI)")
	case s.IsolationClass != "" && s.IsolationClass != "container" && s.IsolationClass != "microvm":
		return fmt.Errorf(`the isolation class is %q: use "container" or "microvm"`, s.IsolationClass)
	}
	return nil
}

type manifest struct {
	Kind     string
	Metadata struct {
		Name   string
		Subnet string `yaml:",omitempty"`
	}
	Spec struct {
		TTL      string
		Template struct {
			Spec struct {
				Isolation  struct{ Class string } `yaml:",omitempty"`
				Containers []container
			}
		}
	}
}

type container struct {
	Name      string
	ImageURI  string   `yaml:"imageURI"`
	Command   []quoted `yaml:",omitempty,flow"`
	Args      []quoted `yaml:",omitempty,flow"`
	Resources struct {
		Limits struct {
			CPU    string `yaml:",omitempty"`
			Memory string `yaml:",omitempty"`
		}
	} `yaml:",omitempty"`
}

// quoted is text that no version of YAML can read as anything else.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

// Encode writes a manifest.
func Encode(sandbox Sandbox) (string, error) {
	if err := cmp.Or(sandbox.check(), CheckTTL(sandbox.TTL)); err != nil {
		return "", err
	}
	main := container{Name: "main", ImageURI: sandbox.Image}
	for _, argument := range sandbox.Argv {
		main.Command = append(main.Command, quoted(argument))
	}
	for _, argument := range sandbox.Args {
		main.Args = append(main.Args, quoted(argument))
	}
	if sandbox.CPU != 0 {
		main.Resources.Limits.CPU = fmt.Sprintf("%.0fm", sandbox.CPU*1000)
	}
	if sandbox.Memory != 0 {
		main.Resources.Limits.Memory = quantity.FormatSize(sandbox.Memory)
	}
	written := manifest{Kind: "Sandbox"}
	written.Metadata.Name, written.Metadata.Subnet, written.Spec.TTL = sandbox.Name, sandbox.Subnet, quantity.FormatDuration(sandbox.TTL)
	written.Spec.Template.Spec.Isolation.Class, written.Spec.Template.Spec.Containers = sandbox.IsolationClass, []container{main}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(written), encoder.Close())
	return text.String(), err
}

type keys = yamlfile.Keys

// shape holds the keys that a Sandbox carries, and those that only describe or locate one.
// Any other key, such as env or network, would be dropped, so it is an error.
func shape() yamlfile.Shape {
	text, anything := yamlfile.Text, yamlfile.Anything
	size := yamlfile.Shape{Keys: keys{"cpu": text, "memory": text}}
	return yamlfile.Shape{Keys: keys{
		"kind": text, "status": anything,
		"metadata": {Keys: keys{
			"name": text, "subnet": text, "namespace": anything, "labels": anything, "annotations": anything,
			"id": anything, "subnetSlug": anything, "ownerReferences": anything, "createdAt": anything, "updatedAt": anything,
		}},
		"spec": {Keys: keys{"ttl": text, "template": {Keys: keys{"metadata": anything, "spec": {Keys: keys{
			"isolation": {Keys: keys{"class": text}},
			"containers": {Each: &yamlfile.Shape{Keys: keys{
				"name": text, "imageURI": text, "imageDigest": text, "imagePullPolicy": text, "command": yamlfile.Texts, "args": yamlfile.Texts,
				"resources": {Keys: keys{"limits": size, "requests": size}},
			}}},
		}}}}}},
	}}
}

// Decode reads a manifest.
func Decode(text string) (Sandbox, error) {
	root, err := yamlfile.Parse("the manifest", []byte(text))
	if err == nil {
		err = shape().Check(root, "")
	}
	if err != nil {
		return Sandbox{}, err
	}
	pod := root.Get("spec", "template", "spec")
	containers := pod.Get("containers").List()
	switch kind := root.Get("kind"); {
	case kind.String() != "Sandbox":
		return Sandbox{}, cmp.Or(kind, root).Errorf(`kind is %q: it must be "Sandbox", in that letter case`, kind)
	case len(containers) != 1:
		return Sandbox{}, cmp.Or(pod, root).Errorf("spec.template.spec.containers has %d entries, and a sandbox runs one", len(containers))
	}
	main := containers[0]
	sandbox := Sandbox{
		Name: root.Get("metadata", "name").String(), Subnet: root.Get("metadata", "subnet").String(),
		Image: main.Get("imageURI").String(), IsolationClass: pod.Get("isolation", "class").String(),
	}
	if err := sandbox.check(); err != nil {
		return Sandbox{}, root.Errorf("%w", err)
	}
	if digest := main.Get("imageDigest").String(); digest != "" && !strings.Contains(sandbox.Image, "@") {
		sandbox.Image += "@" + digest
	}
	if args := main.Get("args"); len(args.List()) > 0 && len(main.Get("command").List()) == 0 {
		return Sandbox{}, args.Errorf("args follow the image's entrypoint, which is not known here: add command")
	}
	for _, argument := range append(main.Get("command").List(), main.Get("args").List()...) {
		sandbox.Argv = append(sandbox.Argv, argument.Text)
	}
	ttl := root.Get("spec", "ttl")
	if sandbox.TTL, err = quantity.ParseDuration(ttl.String()); err != nil {
		return Sandbox{}, cmp.Or(ttl, root).Errorf("spec.ttl: %w", err)
	}
	return sandbox, sandbox.readSize(main.Get("resources"))
}

func (s *Sandbox) readSize(resources *yamlfile.Node) (err error) {
	if cpu := cmp.Or(resources.Get("limits", "cpu"), resources.Get("requests", "cpu")); cpu != nil {
		cores, milli := strings.CutSuffix(cpu.Text, "m")
		if s.CPU, err = strconv.ParseFloat(cores, 64); milli {
			s.CPU /= 1000
		}
		if err != nil || math.IsNaN(s.CPU) || s.CPU < 0.001 || s.CPU > 1e6 {
			return cpu.Errorf(`cpu is %q: write a number of cores, such as 1, 0.5 or "500m"`, cpu.Text)
		}
	}
	if memory := cmp.Or(resources.Get("limits", "memory"), resources.Get("requests", "memory")); memory != nil {
		text := memory.Text
		if strings.Trim(text, "0123456789") == "" {
			text += "B"
		}
		if s.Memory, err = quantity.ParseSize(text); err != nil {
			return memory.Errorf("memory: %w", err)
		}
	}
	return nil
}
