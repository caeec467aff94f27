package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"terraform-provider-sandbox/internal/client/driver"
)

// Volume is a volume's record.
type Volume struct {
	ID          string            `json:"id"`
	Environment string            `json:"environment"`
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	CreatedAt   time.Time         `json:"created_at"`
}

// VolumeDir returns the directory that holds all of a volume.
func (s Store) VolumeDir(id string) string { return s.Path("volumes", id) }

// Volume reads a record, or returns driver.ErrNotFound.
func (s Store) Volume(id string) (Volume, error) {
	if !ValidID(id) {
		return Volume{}, driver.ErrNotFound
	}
	return Read[Volume](filepath.Join(s.VolumeDir(id), "record.json"))
}

// Volumes reads the records of every environment.
func (s Store) Volumes() ([]Volume, error) { return readAll(s.Path("volumes"), s.Volume) }

// SaveVolume returns once the record is on disk.
func (s Store) SaveVolume(record Volume) error {
	if !ValidID(record.ID) {
		return fmt.Errorf("%q cannot name a volume", record.ID)
	}
	if err := os.MkdirAll(s.VolumeDir(record.ID), 0o700); err != nil {
		return err
	}
	return errors.Join(Write(filepath.Join(s.VolumeDir(record.ID), "record.json"), record, true), syncDirectory(s.Path("volumes")))
}
