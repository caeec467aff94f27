package driver

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Checkpoint is a captured disk.
type Checkpoint struct {
	ID        string // New with each capture, and kept by a rename.
	Name      string // Empty where the platform has no place for one.
	CreatedAt time.Time
}

// CheckpointRef finds a checkpoint by ID if that is set, and otherwise by name.
type CheckpointRef struct {
	ID   string
	Name string
}

// Ref refers to this capture and no other.
func (c Checkpoint) Ref() CheckpointRef { return CheckpointRef{ID: c.ID, Name: c.Name} }

func (r CheckpointRef) String() string {
	if r.Name != "" {
		return r.Name
	}
	return r.ID
}

// Find picks the checkpoint referred to from a list, or gives ErrNotFound.
func (r CheckpointRef) Find(checkpoints []Checkpoint) (Checkpoint, error) {
	found, err := Checkpoint{}, ErrNotFound
	for _, checkpoint := range checkpoints {
		switch {
		case r.Name != "" && checkpoint.Name == r.Name && (r.ID == "" || checkpoint.ID == r.ID):
			return checkpoint, nil
		case checkpoint.ID == r.ID:
			found, err = checkpoint, nil
		}
	}
	return found, err
}

// Recipe is all that decides a template's contents.
type Recipe struct {
	Image      string            `json:"image,omitempty"`
	Workdir    string            `json:"workdir,omitempty"`
	Steps      []string          `json:"steps,omitempty"`
	Variables  map[string]string `json:"variables,omitempty"`
	References map[string]string `json:"variable_references,omitempty"`
	Files      []File            `json:"files,omitempty"`
	// ImageDigest is set for an image whose builds a plan can tell apart.
	ImageDigest string `json:"image_digest,omitempty"`
}

// ID is the same for equal recipes. State holds it, so its algorithm must not change.
func (r Recipe) ID() string {
	r.Files = slices.Clone(r.Files)
	for index, file := range r.Files {
		if strings.HasSuffix(file.Path, "/") {
			r.Files[index].Path += "/" + filepath.Base(file.Source) // A source that is a file keeps its name.
		}
	}
	encoded, _ := json.Marshal(r) // Strings always encode.
	sum := sha256.Sum256(encoded)
	return "tpl-" + hex.EncodeToString(sum[:16])
}

// The labels of a sandbox in which a template is built.
const (
	RoleLabel   = "terraform-role"
	RoleBuilder = "template-builder"
	// CheckpointLabel holds the name of the checkpoint that the builder becomes.
	CheckpointLabel = "terraform-checkpoint"
)

// The prefixes of the names of the checkpoints that the client makes for itself.
const (
	InternalPrefix = "tf-internal-"
	// StepPrefix marks the leading steps of a template. A platform may delete these at any time.
	StepPrefix = InternalPrefix + "step-"
)
