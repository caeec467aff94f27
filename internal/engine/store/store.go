// Package store is the local platform's directory. Only supervisors write layers and the records
// of sandboxes, checkpoints and volumes. The provider writes the rest, and reads records, so a refresh starts nothing.
//
//	sandbox-store.json     the format's version
//	sandboxes/ID/          record.json, agent.sock, the fingerprints of commands' secrets, and the writable layer
//	checkpoints/ID.json
//	volumes/ID/            record.json and, from its first mount on, data/
//	images/                the layers and settings of each image, and the digest of each tag
//	hosts/NAME             the names that the host has had
//	layers/ID/
//	trash/                 what is half made or being deleted
//	bin/                   the copy of the provider that runs as supervisor and agent
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/client/driver"
	"terraform-provider-sandbox/internal/support/files"
)

// Format is the version of the layout and the records. Format 2 only adds to format 1, and keeps the
// first release from taking the sandboxes of a newer supervisor for its own.
const Format = 2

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

// Agent gives the store's copy of the agent built alone. It is missing if the provider came without one.
func (s Store) Agent() string { return s.Path("bin", "agent") }

// Executable gives the store's copy of the provider.
func (s Store) Executable() string { return s.Path("bin", "terraform-provider-sandbox") }

// Check refuses a store that a newer provider wrote, or that belongs to another user. One that is not made yet passes.
func (s Store) Check() error {
	if err := CheckOwner(s.Path(files.StoreMarker), string(s)); err != nil {
		return err
	}
	found, err := Read[marker](s.Path(files.StoreMarker))
	if err != nil || found.Format >= 1 && found.Format <= Format {
		return driver.IgnoreNotFound(err)
	}
	return fmt.Errorf("the store %s has format %d and this provider reads up to format %d: upgrade the provider, "+
		"or set another local directory",
		s, found.Format, Format)
}

// RecordHost notes a name that the host has had, since state names the store by it.
func (s Store) RecordHost(name string) error {
	return os.MkdirAll(s.Path("hosts", url.PathEscape(name)), 0o700)
}

// KnowsHost reports whether RecordHost was given a name.
func (s Store) KnowsHost(name string) bool {
	_, err := os.Stat(s.Path("hosts", url.PathEscape(name)))
	return name != "" && err == nil
}

// Init makes the store if it is missing, and migrates an older one. It refuses a directory that holds anything else,
// since the supervisor deletes what it does not recognise.
func (s Store) Init() error {
	if err := s.Check(); err != nil {
		return err
	}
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
	if found, err := Read[marker](s.Path(files.StoreMarker)); found.Format != Format {
		if err != nil && len(entries) > 0 {
			return fmt.Errorf("%s holds other files and is not a sandbox store: set the local directory to one that is new or empty", s)
		}
		if err := errors.Join(os.Chmod(string(s), 0o700), Write(s.Path(files.StoreMarker), marker{Format}, true)); err != nil {
			return err
		}
	}
	for _, name := range []string{"sandboxes", "checkpoints", "volumes", "images", "layers", "trash", "bin"} {
		if err := os.MkdirAll(s.Path(name), 0o700); err != nil {
			return err
		}
	}
	return nil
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

// Sandbox reads a record, or gives driver.ErrNotFound.
func (s Store) Sandbox(id string) (Sandbox, error) {
	if !ValidID(id) {
		return Sandbox{}, driver.ErrNotFound
	}
	record, err := Read[Sandbox](s.Path("sandboxes", id, "record.json"))
	if _, torn := errors.AsType[*json.SyntaxError](err); torn {
		// A new sandbox's record is not synced at once, so a crash of the host can tear it.
		return Sandbox{}, driver.ErrNotFound
	}
	return record, err
}

// SaveSandbox replaces a record. Once the sandbox's files have been synced, it waits for the disk.
func (s Store) SaveSandbox(record Sandbox) error {
	return Write(s.Path("sandboxes", record.ID, "record.json"), record, record.UnsyncedInBoot == "")
}

// Sandboxes reads the records of every environment.
func (s Store) Sandboxes() ([]Sandbox, error) { return readAll(s.Path("sandboxes"), s.Sandbox) }

// Checkpoint reads a record, or gives driver.ErrNotFound.
func (s Store) Checkpoint(id string) (Checkpoint, error) {
	if !ValidID(id) {
		return Checkpoint{}, driver.ErrNotFound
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
