// Package atomicfile creates private files that are either whole or absent.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Create writes a file that only its owner can read, and its folder, unless the file exists.
func Create(path string, data []byte) error {
	return Build(path, func(draft *os.File) error {
		_, err := draft.Write(data)
		return err
	})
}

// Build is Create for content that fill writes to an empty draft.
func Build(path string, fill func(draft *os.File) error) error {
	if err := build(path, fill); err != nil {
		return fmt.Errorf("cannot create %s: %w; check the free space and permissions of its folder", path, err)
	}
	return nil
}

// build links a finished file into place: unlike a rename, a link never replaces the file of a
// process that got there first.
func build(path string, fill func(draft *os.File) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()

	if err = fill(draft); err == nil {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
