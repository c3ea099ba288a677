package backend

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
)

// streamFiles is a stream on disk: a row of files, each named for the number of its first entry, so that
// trimming deletes whole files. An entry is its length as a u32, a checksum of it and its number, and its bytes.
type streamFiles struct{ folder, name string }

func (f streamFiles) path(first uint64) string {
	return filepath.Join(f.folder, fmt.Sprintf("%s.%016x", f.name, first))
}

// list returns the first number of each file, in order.
func (f streamFiles) list() (firsts []uint64, err error) {
	files, err := os.ReadDir(f.folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		suffix, own := strings.CutPrefix(file.Name(), f.name+".")
		if first, err := strconv.ParseUint(suffix, 16, 64); own && err == nil {
			firsts = append(firsts, first)
		}
	}
	return firsts, err
}

func entryChecksum(number uint64, entry []byte) uint64 { return xxhash.Sum64(entry) + number }

func readEntry(r *codec.Reader, number uint64) (entry []byte, sound bool) {
	length, sum := r.U32(), r.U64()
	entry = r.Take(int(length))
	return entry, r.Err() == nil && sum == entryChecksum(number, entry)
}

// read passes over a torn tail: a last entry that a crash has left half written, and that was therefore
// never confirmed. It is damage if a sound entry follows, or if the stream is known to have reached mark.
func (f streamFiles) read(mark uint64) (entries [][]byte, err error) {
	firsts, err := f.list()
	if err != nil {
		return nil, err
	} else if len(firsts) == 0 {
		return nil, fmt.Errorf("%w: the files %s.* are missing", store.ErrUnreadable, filepath.Join(f.folder, f.name))
	}
	for i, number := range firsts {
		data, err := readSynced(f.path(number))
		if err != nil {
			return nil, err
		}
		last := i == len(firsts)-1
		for r := codec.NewReader(data); last || number < firsts[i+1]; number++ {
			entry, sound := readEntry(&r, number)
			if sound {
				entries = append(entries, entry)
			} else if _, followed := readEntry(&r, number+1); followed || !last || number <= mark {
				return entries, fmt.Errorf("%w: entry %d of %s is missing or damaged", store.ErrUnreadable, number, f.path(firsts[i]))
			} else {
				break
			}
		}
	}
	return entries, nil
}

// readSynced syncs too, since the world is about to rest on what a process that died may not have synced.
func readSynced(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, cmp.Or(err, file.Sync(), file.Close())
}

// fileStream is a stream that is being written.
type fileStream struct {
	streamFiles
	// file is the newest, or nil once the stream is sealed. size is what its confirmed entries take.
	file *os.File
	size int64
	last uint64
	// unlisted is set until the folder has been synced with that file in it.
	unlisted bool
}

func (s *fileStream) create() error {
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return err
	}
	if err := syncDirectory(filepath.Dir(s.folder)); err != nil {
		return err
	}
	return s.nextFile()
}

func (s *fileStream) nextFile() error {
	file, err := os.OpenFile(s.path(s.last+1), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// Once it exists, a reader expects the next entries in it.
	s.seal()
	s.file, s.size, s.unlisted = file, 0, true
	return s.syncListing()
}

// syncListing makes the newest file's name survive a power cut.
func (s *fileStream) syncListing() (err error) {
	if s.unlisted {
		err = syncDirectory(s.folder)
		s.unlisted = err != nil
	}
	return err
}

// append writes over whatever a failed attempt has left.
func (s *fileStream) append(entry []byte) error {
	record := append(codec.AppendU64(codec.AppendU32(nil, uint32(len(entry))), entryChecksum(s.last+1, entry)), entry...)
	if _, err := s.file.WriteAt(record, s.size); err != nil {
		return err
	}
	if err := cmp.Or(s.file.Sync(), s.syncListing()); err != nil {
		return err
	}
	s.size, s.last = s.size+int64(len(record)), s.last+1
	return nil
}

// trim also starts a new file, so that a later one can delete this.
func (s *fileStream) trim(before uint64) error {
	firsts, err := s.list()
	for i := 0; err == nil && i+1 < len(firsts) && firsts[i+1] <= before; i++ {
		err = os.Remove(s.path(firsts[i]))
	}
	if err == nil && s.size > 0 {
		err = s.nextFile()
	}
	return err
}

func (s *fileStream) seal() {
	if s.file != nil {
		_ = s.file.Close() // all that counts has been synced
		s.file = nil
	}
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" { // which cannot
		return nil
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(directory.Sync(), directory.Close())
}
