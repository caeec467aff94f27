package client

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// DiskSpec is all that shapes a sandbox's disk, less its secrets. Empty fields are left out of
// the hash, so that adding one does not change the hashes that state already holds.
type DiskSpec struct {
	BootKind       BootKind          `json:"boot,omitempty"`
	Base           string            `json:"base,omitempty"`
	Files          []FileSpec        `json:"files,omitempty"`
	Workdir        string            `json:"workdir,omitempty"`
	Setup          []string          `json:"setup,omitempty"`
	Variables      map[string]string `json:"variables,omitempty"`
	References     map[string]string `json:"variable_references,omitempty"`
	SecretsVersion int64             `json:"variables_wo_version,omitempty"`
	Kits           []Kit             `json:"kits,omitempty"`
	EnvGroups      []string          `json:"env_groups,omitempty"`
}

// FileSpec is one file block's part of a DiskSpec.
type FileSpec struct {
	Path       string   `json:"path"`
	Mode       uint32   `json:"mode,omitempty"`
	Content    string   `json:"content,omitempty"`
	SourceHash string   `json:"source_hash,omitempty"`
	Exclude    []string `json:"exclude,omitempty"`
}

// Hash is a sandbox's spec_hash. State holds it, so its algorithm must not change.
func (d DiskSpec) Hash() string { return digest(d) }

func digest[T Recipe | DiskSpec](value T) string {
	encoded, _ := json.Marshal(value) // Strings and numbers always encode.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}
