// Package store is the local platform's directory. Only the supervisor writes records and
// layers; anyone may read records, so a refresh starts nothing.
//
//	sandbox-store.json     the format's version
//	sandboxes/ID/          record.json, agent.sock, and the writable layer
//	checkpoints/ID.json
//	images/DIGEST.json     the layers and settings of an image
//	layers/ID/
//	trash/                 what is half made or being deleted
//	bin/                   the copy of the provider that runs as supervisor and agent
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/client"
	"terraform-provider-sandbox/internal/client/files"
)

// Format is the version of the layout and the records.
const Format = 1

// Store is the absolute path of a store.
type Store string

type marker struct {
	Format int `json:"format"`
}

// Path gives a path inside the store.
func (s Store) Path(parts ...string) string { return filepath.Join(string(s), filepath.Join(parts...)) }

// SandboxDir gives the directory that holds all of a sandbox.
func (s Store) SandboxDir(id string) string { return s.Path("sandboxes", id) }

// AgentSocket gives the socket on which a running sandbox takes calls.
func (s Store) AgentSocket(id string) string { return s.Path("sandboxes", id, "agent.sock") }

// Executable gives the store's copy of the provider.
func (s Store) Executable() string { return s.Path("bin", "terraform-provider-sandbox") }

// CheckFormat refuses a store that a newer provider wrote. One that is not made yet passes.
func (s Store) CheckFormat() error {
	found, err := Read[marker](s.Path(files.StoreMarker))
	if errors.Is(err, client.ErrNotFound) || err == nil && found.Format == Format {
		return nil
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("the store %s has format %d and this provider reads format %d: upgrade the provider, or set another local directory", s, found.Format, Format)
}

// Init makes the store if it is missing. It refuses a directory that holds anything else,
// since the supervisor deletes what it does not recognise.
func (s Store) Init() error {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(string(s))
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return entry.Name() == "lost+found" || strings.HasPrefix(entry.Name(), temporaryPrefix)
	})
	if _, err := os.Stat(s.Path(files.StoreMarker)); err != nil {
		if len(entries) > 0 {
			return fmt.Errorf("%s holds other files and is not a sandbox store: set the local directory to one that is new or empty", s)
		}
		if err := errors.Join(os.Chmod(string(s), 0o700), Write(s.Path(files.StoreMarker), marker{Format}, true)); err != nil {
			return err
		}
	}
	for _, name := range []string{"sandboxes", "checkpoints", "images", "layers", "trash", "bin"} {
		if err := os.MkdirAll(s.Path(name), 0o700); err != nil {
			return err
		}
	}
	return s.CheckFormat()
}

// HostBoot identifies the present boot of the host.
var HostBoot = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

// IDs become paths, and come from configurations.
var idSyntax = regexp.MustCompile(`^[a-z0-9-]{1,64}$`)

// ValidID tells whether text can name a record.
func ValidID(text string) bool { return idSyntax.MatchString(text) }

// Sandbox reads a record, or gives client.ErrNotFound.
func (s Store) Sandbox(id string) (Sandbox, error) {
	if !ValidID(id) {
		return Sandbox{}, client.ErrNotFound
	}
	record, err := Read[Sandbox](s.Path("sandboxes", id, "record.json"))
	if _, torn := errors.AsType[*json.SyntaxError](err); torn {
		// A running sandbox's record is not synced, so a crash of the host can tear it.
		return Sandbox{}, client.ErrNotFound
	}
	return record, err
}

// SaveSandbox replaces a record. That of a stopped sandbox is on disk when it returns.
func (s Store) SaveSandbox(record Sandbox) error {
	return Write(s.Path("sandboxes", record.ID, "record.json"), record, record.UnsyncedInBoot == "")
}

// Sandboxes reads the records of every environment.
func (s Store) Sandboxes() ([]Sandbox, error) { return readAll(s.Path("sandboxes"), s.Sandbox) }

// Checkpoint reads a record, or gives client.ErrNotFound.
func (s Store) Checkpoint(id string) (Checkpoint, error) {
	if !ValidID(id) {
		return Checkpoint{}, client.ErrNotFound
	}
	return Read[Checkpoint](s.checkpointFile(id))
}

// SaveCheckpoint returns once the record is on disk.
func (s Store) SaveCheckpoint(record Checkpoint) error {
	return Write(s.checkpointFile(record.ID), record, true)
}

// RemoveCheckpoint returns once the removal is on disk, so that no record can outlast its layers.
func (s Store) RemoveCheckpoint(id string) error {
	if err := os.Remove(s.checkpointFile(id)); err != nil {
		return err
	}
	return syncDirectory(s.Path("checkpoints"))
}

// Checkpoints reads the records of every environment, newest first.
func (s Store) Checkpoints() ([]Checkpoint, error) {
	records, err := readAll(s.Path("checkpoints"), func(name string) (Checkpoint, error) {
		return s.Checkpoint(strings.TrimSuffix(name, ".json"))
	})
	slices.SortFunc(records, func(a, b Checkpoint) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return records, err
}

func (s Store) checkpointFile(id string) string { return s.Path("checkpoints", id+".json") }
