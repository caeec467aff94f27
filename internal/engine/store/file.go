package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"terraform-provider-sandbox/internal/client/driver"
)

const temporaryPrefix = ".tmp-"

// Read reads a JSON file, or gives driver.ErrNotFound.
func Read[T any](path string) (record T, err error) {
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record, driver.ErrNotFound
	}
	if err != nil {
		return record, err
	}
	if err := json.Unmarshal(encoded, &record); err != nil {
		return record, fmt.Errorf("%s is damaged; restore or delete it: %w", path, err)
	}
	return record, nil
}

// Write replaces a JSON file whole. Unless durable, it spares the wait for the disk.
func Write[T any](path string, record T, durable bool) error {
	file, err := os.CreateTemp(filepath.Dir(path), temporaryPrefix)
	if err != nil {
		return err
	}
	err = json.NewEncoder(file).Encode(record)
	if err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	if durable {
		return syncDirectory(filepath.Dir(path))
	}
	return nil
}

func syncDirectory(path string) error {
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}

func readAll[T any](directory string, read func(name string) (T, error)) ([]T, error) {
	entries, err := os.ReadDir(directory)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var records []T
	for _, entry := range entries {
		record, err := read(entry.Name())
		if errors.Is(err, driver.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}
