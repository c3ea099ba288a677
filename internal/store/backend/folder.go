package backend

import (
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// WorkloadPrefix starts the name of a workload's own folder within the data folder.
const WorkloadPrefix = "workload-"

// ownFolders are those that a data folder may have.
var ownFolders = []string{"lost+found", chunkFolder, journalFolder}

const (
	othersAny     = 0o077
	worldWritable = 0o002
	worldAny      = 0o007
)

// Protect makes a data folder, its store and the secrets of those names private, if they exist.
// It returns an error if it cannot, and any user could read one of them or put another in its place.
func Protect(dir string, log *slog.Logger, secrets ...string) error {
	if runtime.GOOS == "windows" { // which has no such modes
		return nil
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // whatever needs the folder makes it, or says what is wrong
	} else if !isShared(dir, info) {
		if err := tighten(dir, worldWritable, log); err != nil {
			return err
		}
	} else if info.Mode()&worldWritable != 0 {
		return fmt.Errorf("any user can write to the data folder %s, which is not the server's alone: give --data a folder of its own", dir)
	}
	for _, name := range append(secrets, fileName, checkpointName, chunkFolder, journalFolder) {
		if err := tighten(filepath.Join(dir, name), worldAny, log); err != nil {
			return err
		}
	}
	return nil
}

// isShared reports that other programs seem to use a folder, as with /tmp or a home folder.
// Closing it would break them.
func isShared(dir string, info fs.FileInfo) bool {
	entries, _ := os.ReadDir(dir)
	return info.Mode()&fs.ModeSticky != 0 || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return entry.IsDir() && !slices.Contains(ownFolders, entry.Name()) && !strings.HasPrefix(entry.Name(), WorkloadPrefix)
	})
}

// tighten leaves a path to its owner. If it cannot, as on a volume of a container, it minds only the forbidden bits.
func tighten(path string, forbidden fs.FileMode, log *slog.Logger) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&othersAny == 0 {
		return nil //nolint:nilerr // whatever reads it says what is wrong
	}
	mode := fmt.Sprintf("%#o", info.Mode().Perm())
	if err := os.Chmod(path, info.Mode()&^othersAny); err == nil {
		log.Info("other users had access, so it is now private", "path", path, "was", mode)
	} else if info.Mode()&forbidden != 0 {
		return fmt.Errorf("%s is open to any user, with mode %s, and cannot be made private: %w; "+
			"run chmod go= on it, or give --data a folder that this user owns", path, mode, err)
	}
	return nil
}

// exists takes a path that cannot be looked at for absent. Opening it says what is wrong.
func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
