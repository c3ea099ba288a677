// Package atomicfile creates private files that are either whole or absent.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Create writes a file that only its owner can read, and its folder, unless the file exists.
func Create(path string, data []byte) error { return Build(path, writing(data)) }

// Replace is Create for a file that may exist, and takes its place.
func Replace(path string, data []byte) error { return Rebuild(path, writing(data)) }

// Rebuild is Build for a file that may exist, and takes its place.
func Rebuild(path string, fill func(draft *os.File) error) error {
	return failed(path, build(path, fill, os.Rename))
}

// Build is Create for content that fill writes to an empty draft.
func Build(path string, fill func(draft *os.File) error) error {
	// Unlike a rename, a link never replaces the file of a process that got there first.
	return failed(path, build(path, fill, os.Link))
}

// Remedy returns what to do about err if the cause is a lack of file descriptors, and else usual.
func Remedy(err error, usual string) string {
	switch {
	case errors.Is(err, syscall.EMFILE):
		return "the process is at its limit of open files: raise ulimit -n, or LimitNOFILE under systemd"
	case errors.Is(err, syscall.ENFILE):
		return "the system is at its limit of open files: raise the sysctl fs.file-max"
	}
	return usual
}

func writing(data []byte) func(*os.File) error {
	return func(draft *os.File) error {
		_, err := draft.Write(data)
		return err
	}
}

func failed(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot create %s: %w; %s", path, err, Remedy(err, "check the free space and permissions of its folder"))
}

func build(path string, fill func(draft *os.File) error, place func(draft, path string) error) error {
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
	if err := place(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
