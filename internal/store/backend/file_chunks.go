package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Each chunk is a file. In the database they would hold up logins behind the single writer, and leave
// large free runs that never shrink.
const chunkFolder, chunkSuffix = "checkpoints", ".chunk"

func (s *fileStore) chunkDir() string { return filepath.Join(filepath.Dir(s.path), chunkFolder) }

func (s *fileStore) chunkPath(name string) string {
	return filepath.Join(s.chunkDir(), name+chunkSuffix)
}

// changeChunks is withDescriptor for a write. The path may lead into another server's folder by now.
func (s *fileStore) changeChunks(ctx context.Context, change func() error) error {
	return s.withDescriptor(ctx, func() error {
		if err := s.checkPath(); err != nil {
			return err
		}
		return change()
	})
}

func (s *fileStore) PutChunk(ctx context.Context, name string, data []byte) error {
	record := envelope.Seal(data)
	return s.changeChunks(ctx, func() error {
		err := os.MkdirAll(s.chunkDir(), 0o700)
		if err == nil {
			err = writeSynced(s.chunkPath(name), record)
		}
		if err = checkpointFailed(err); err != nil {
			s.health.noteCheckpoint(err)
		}
		return err
	})
}

// syncChunks makes sure that those files are there, and would be after a power cut.
func (s *fileStore) syncChunks(names []string) error {
	for _, name := range names {
		if _, err := os.Stat(s.chunkPath(name)); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w: %s", store.ErrIncomplete, s.chunkPath(name))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return syncDir(s.chunkDir())
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

func (s *fileStore) ReadChunk(ctx context.Context, name string) ([]byte, error) {
	var record []byte
	err := s.withDescriptor(ctx, func() (err error) {
		if record, err = os.ReadFile(s.chunkPath(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot read the world's checkpoint: %w; %s", err, atomicfile.Remedy(err, "check its permissions"))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return unsealChunk(s.chunkPath(name), record)
}

func (s *fileStore) ListChunks(ctx context.Context) (names []string, err error) {
	err = s.withDescriptor(ctx, func() error {
		entries, err := os.ReadDir(s.chunkDir())
		for _, entry := range entries {
			if name, is := strings.CutSuffix(entry.Name(), chunkSuffix); is {
				names = append(names, name)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return checkpointFailed(err)
	})
	return names, err
}

func (s *fileStore) DeleteChunks(ctx context.Context, names []string) error {
	return s.changeChunks(ctx, func() (failure error) {
		for _, name := range names {
			if err := os.Remove(s.chunkPath(name)); !errors.Is(err, fs.ErrNotExist) {
				failure = cmp.Or(failure, err)
			}
		}
		return failure
	})
}
