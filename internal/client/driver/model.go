// Package driver is the contract between the client and each platform: the model of a sandbox,
// the interfaces that a driver implements, its errors and its features. It imports nothing of ours.
package driver

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Spec describes a sandbox.
type Spec struct {
	Name      string
	Labels    map[string]string
	Boot      Boot
	Lifetime  Lifetime
	Isolation Isolation // The weakest boundary accepted; empty accepts any.
	Network   Network
	Variables Variables
	CPU       float64 // Zero is the platform's default.
	Memory    int64   // Bytes; zero is the platform's default.
	Disk      int64   // The most bytes that it may write; zero is no limit.
	Workdir   string
	User      string // A name, uid or uid:gid. Empty is root.
	Mounts    []Mount
	Files     []File
	Setup     []string
	Services  []Service
	// Redeploy is set if files and variables may change in place.
	Redeploy *Redeploy
	// Renewable means that the lifetime may be started again.
	Renewable bool
	// Disposable marks a sandbox that no state will record, so its files need not survive a crash.
	Disposable bool
	Extensions []Extension
}

// Extension is a part of a spec that only one platform has. That platform's driver defines it.
type Extension interface {
	Feature() Feature
	// Hint says what to use on the other platforms.
	Hint() string
}

// ExtensionOf returns the spec's extension of a type, or a zero one.
func ExtensionOf[T Extension](spec Spec) (found T) {
	for _, extension := range spec.Extensions {
		if typed, ok := extension.(T); ok {
			return typed
		}
	}
	return found
}

// File is a file or directory to write in a sandbox. Its JSON is its part in a recipe's ID.
type File struct {
	Path string `json:"path"`
	// Mode holds Unix permission bits. Zero derives them from the source and from the file that it overwrites.
	Mode uint32 `json:"mode,omitempty"`
	// Owner is written as a user is. Empty is the sandbox's user.
	Owner   string `json:"owner,omitempty"`
	Content string `json:"content,omitempty"`
	// Source, if set, is a local file or directory that takes the place of Content. SourceHash stands for what it holds.
	Source     string   `json:"-"`
	SourceHash string   `json:"source_hash,omitempty"`
	Exclude    []string `json:"exclude,omitempty"`
	Git        GitMode  `json:"git,omitempty"`
	// Mounts are the sandbox's. What a source has under one that lies inside Path only seeds it.
	Mounts []Mount `json:"-"`
}

// GitMode says what git decides of a source. Empty is nothing.
type GitMode string

// The ways to send a repository.
const (
	GitFiles GitMode = "files"
	GitClone GitMode = "clone"
)

// Root is the user that needs no look-up.
const Root = "0"

// BootKind says where a sandbox's disk comes from. Each value is the attribute that chooses it.
type BootKind string

// The sources of a disk.
const (
	BootDefault    BootKind = ""
	BootImage      BootKind = "image"
	BootTemplate   BootKind = "template"
	BootCheckpoint BootKind = "checkpoint"
	BootFork       BootKind = "fork_of"
)

// Boot is a sandbox's source. Only the field that Kind names is set.
type Boot struct {
	Kind  BootKind
	Image string
	// ImageDigest, if set, is what a plan found Image to be.
	ImageDigest string
	Template    Recipe
	Checkpoint  CheckpointRef
	ForkOf      string
}

// The prefixes of references to images on the machine that runs the provider.
const (
	OCIArchive    = "oci-archive:"
	DockerArchive = "docker-archive:"
	DockerDaemon  = "docker-daemon:"
)

// IsLocalImage reports whether a reference names an image that is in no registry.
func IsLocalImage(reference string) bool {
	return strings.HasPrefix(reference, OCIArchive) || strings.HasPrefix(reference, DockerArchive) ||
		strings.HasPrefix(reference, DockerDaemon)
}

// Forever is the TTL of a sandbox with no deadline.
const Forever = time.Duration(math.MaxInt64)

// DeadlineSlack is how far a deadline may be from the planned one: it covers a boot, and clocks that differ.
const DeadlineSlack = 2 * time.Minute

// Lifetime says when a sandbox ends, and how.
type Lifetime struct {
	TTL         time.Duration // Zero is the platform's default.
	OnExpiry    ExpiryAction
	IdleTimeout time.Duration // Zero is none.
}

// Deadline gives the end of a lifetime that began at start, or the zero time if it has none.
func (l Lifetime) Deadline(start time.Time) time.Time {
	if l.TTL == 0 || l.TTL == Forever {
		return time.Time{}
	}
	return start.Add(l.TTL)
}

// Persistent reports whether the sandbox is meant to last: no deadline deletes it.
func (l Lifetime) Persistent() bool {
	return l.TTL == Forever || l.OnExpiry == ExpiryStop || l.OnExpiry == ExpiryRestart
}

// ExpiryAction is what happens at the deadline.
type ExpiryAction string

// The actions at a deadline.
const (
	ExpiryDelete  ExpiryAction = "delete"
	ExpiryStop    ExpiryAction = "stop"
	ExpiryRestart ExpiryAction = "restart"
)

// Isolation is the kind of boundary around a sandbox.
type Isolation string

// The isolation classes, weakest first.
const (
	Container Isolation = "container"
	MicroVM   Isolation = "microvm"
)

// Satisfies reports whether a boundary is at least as strong as the one requested. Empty requests nothing.
func (i Isolation) Satisfies(requested Isolation) bool {
	classes := []Isolation{"", Container, MicroVM}
	rank := slices.Index(classes, requested)
	return rank >= 0 && slices.Index(classes, i) >= rank
}

// Network says what a sandbox reaches, and what reaches it.
type Network struct {
	Private bool
	// Name chooses among the scope's private networks. Empty is DefaultNetwork.
	Name     string
	Hostname string
	// AllowedEgress is nil for the platform's default, and empty for nothing at all.
	AllowedEgress []string
	Ports         []Port
}

// DefaultNetwork is what a configuration calls the private network that has no name.
const DefaultNetwork = "default"

// PublicInternet is the entry of AllowedEgress that allows every public address.
const PublicInternet = "*"

// Restricted reports whether some of the public internet is closed.
func (n Network) Restricted() bool {
	return n.AllowedEgress != nil && !slices.Contains(n.AllowedEgress, PublicInternet)
}

// Port is a port to publish.
type Port struct {
	Number    int
	Subdomain string
	HostPort  int
}

// URLVariable returns the variable in which a sandbox's commands see the URL of a port.
func URLVariable(port int) string { return "SANDBOX_URL_" + strconv.Itoa(port) }

// SecretNamesVariable lists, in a sandbox that has any, the names of its secret variables.
const SecretNamesVariable = "SANDBOX_SECRET_NAMES"

// Variables are a sandbox's or a build's environment, by how each may be stored.
type Variables struct {
	Plain      map[string]string
	References map[string]string
	Secret     map[string]string
	// SecretParts are the referenced values within Secret's, which a command can print alone.
	SecretParts []string
}

// SecretValues lists the text to mask.
func (v Variables) SecretValues() []string {
	return slices.AppendSeq(slices.Clone(v.SecretParts), maps.Values(v.Secret))
}

// Literal gives the plain and the secret variables together.
func (v Variables) Literal() map[string]string {
	all := make(map[string]string, len(v.Plain)+len(v.Secret))
	maps.Copy(all, v.Plain)
	maps.Copy(all, v.Secret)
	return all
}

// SecretNames lists, sorted, the variables whose values stay out of state.
func (v Variables) SecretNames() []string {
	names := slices.AppendSeq(slices.AppendSeq([]string{}, maps.Keys(v.Secret)), maps.Keys(v.References))
	slices.Sort(names)
	return names
}
