package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
	"github.com/worldmesh/worldmesh/internal/store"
)

// restoreMark is a file that the data folder has for as long as it holds only a part of a backup.
const restoreMark = "restore.unfinished"

// worldFiles match all that a restore replaces. The folder may have other programs' files too.
var worldFiles = []string{fileName, checkpointName, chunkFolder + "/*" + chunkSuffix, journalFolder + "/*"}

type fileRestore struct{ *fileStore }

func checkNoRestore(folder string) error {
	if exists(filepath.Join(folder, restoreMark)) {
		return errUnfinishedRestore("the data folder " + folder)
	}
	return nil
}

// FolderServesAnother reports whether the data folder has a world of its own, or a note of one
// under another prefix.
func FolderServesAnother(o Options) bool {
	for _, note := range readNotes(o.Folder) {
		if note.Prefix != o.Prefix {
			return true
		}
	}
	return exists(filepath.Join(o.Folder, checkpointName))
}

func beginFileRestore(o Options, replace bool) (Restoring, error) {
	in := func(name string) string { return filepath.Join(o.Folder, name) }
	// Any other failure is that of a store which is missing or damaged, as one that is restored often is.
	var old *bolt.DB
	if errors.Is(guarded(func() (err error) {
		old, err = bolt.Open(in(fileName), 0o600, &bolt.Options{Timeout: lockWait, ReadOnly: true})
		return err
	}), bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("the data folder %s is in use by a running server or another restore: stop that first", o.Folder)
	}
	notes := readNotes(o.Folder)
	var err error
	if !replace && !exists(in(restoreMark)) && (exists(in(fileName)) || exists(in(checkpointName)) || len(notes) > 0) {
		err = errHoldsWorld("the data folder " + o.Folder)
	} else if err = atomicfile.Create(in(restoreMark), []byte("Run \"restore\" again.\n")); err == nil {
		err = syncDir(o.Folder)
	}
	if old != nil {
		_ = old.Close() // only now, so that no server starts before the mark is there
	}
	if err != nil {
		return nil, err
	}
	for _, pattern := range worldFiles {
		names, _ := fs.Glob(os.DirFS(o.Folder), pattern) // the patterns are sound
		for _, name := range names {
			if err := os.Remove(in(name)); err != nil {
				return nil, fmt.Errorf("cannot empty the data folder: %w; check its permissions", err)
			}
		}
	}
	if err := removeNotes(notes); err != nil {
		return nil, err
	}
	s, err := openFile(o.Folder)
	if err != nil {
		return nil, err
	}
	s.db.NoSync = true // until Finish
	return fileRestore{s}, nil
}

func (r fileRestore) PutCharacters(ctx context.Context, characters []store.Entry) error {
	return r.failed("restore characters", r.write(ctx, func(t tables) error {
		for _, c := range characters {
			record := sealCharacter(c.Value)
			if err := cmp.Or(t.putLease(c.Key, storedLease{Character: checksumOf(record)}), t.characters.Put([]byte(c.Key), record)); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (r fileRestore) PutEntries(ctx context.Context, entries []store.Entry) error {
	_, err := r.AddEntries(ctx, entries...)
	return err
}

func (r fileRestore) PutRows(ctx context.Context, p store.Partition, rows []store.Row) error {
	_, err := r.UpdateRows(ctx, p, nil, rows)
	return err
}

func (r fileRestore) Finish(ctx context.Context, world Restored) error {
	r.db.NoSync = false
	lease, folder := store.WorldLease{Generation: 1}, filepath.Dir(r.path)
	err := cmp.Or(r.SwapMembership(ctx, store.Membership{}, store.Membership{WorldLease: lease}), r.SetLabel(ctx, world.Label))
	if err == nil {
		_, err = r.LoadCheckpoint(ctx, lease)
	}
	if err == nil {
		err = r.SaveCheckpoint(ctx, lease, world.Tick, world.Index, world.Chunks...)
	}
	if err != nil {
		return err
	}
	return r.failed("finish the restore", cmp.Or(os.Remove(filepath.Join(folder, restoreMark)), syncDir(folder)))
}
