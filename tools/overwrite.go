package tools

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// checkOutput refuses the path in a flag if it cannot be written, or holds anything but what the
// flag writes. It leaves the path as it was, since the run may yet be interrupted.
func checkOutput(flag, path, what string, is func(io.Reader) bool) error {
	info, absent := os.Stat(path)
	if absent == nil && info.Mode()&(fs.ModeCharDevice|fs.ModeNamedPipe) != 0 {
		return nil
	}
	_, noEntry := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("%w: give %s a file in a folder that can be written", err, flag)
	}
	// A run that was killed leaves an empty file.
	foreign := absent == nil && (!info.Mode().IsRegular() || info.Size() > 0 && !is(file))
	switch err := file.Close(); {
	case foreign:
		return fmt.Errorf("%s is not %s, and %s overwrites nothing else: give it another name", path, what, flag)
	case noEntry != nil:
		return errors.Join(err, os.Remove(path))
	default:
		return err
	}
}
