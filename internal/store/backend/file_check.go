package backend

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

var errDamagedFile = errors.New("the file is damaged")

// guarded turns into an error what bbolt does on a bad page: it panics, or reads outside its map.
func guarded(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damagedFile(cause)
		}
	}()
	return read()
}

func damagedFile(cause any) error { return fmt.Errorf("%w (%v)", errDamagedFile, cause) }

// checkDatabase reads the file's whole structure before anything is written. bbolt's pages have no
// checksums, and a write to a damaged tree can hide or overwrite the records that are still sound.
func checkDatabase(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	} else if info.Size() == 0 {
		return damagedFile("it is empty")
	}
	// The list of free pages is loaded last, as a panic within Open leaves the file locked.
	if err := inspect(path, false, checkTree); err != nil {
		return err
	}
	return inspect(path, true, checkPages)
}

// checkPages finds what Tx.Check would miss, or spend gigabytes on, and then runs that.
func checkPages(tx *bolt.Tx) (first error) {
	const headerPages = 2
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	pageSize, free := tx.DB().Info().PageSize, 0
	var content []byte
	for id, end := headerPages, int(tx.Size()/int64(pageSize)); id < end; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		} else if page.Type == "free" {
			free++
			continue
		}
		if id += page.OverflowCount; id >= end {
			return damagedFile(fmt.Sprintf("page %d is longer than the file", page.ID))
		}
		size := (1 + page.OverflowCount) * pageSize
		content = slices.Grow(content[:0], size)[:size]
		if _, err := file.ReadAt(content, int64(page.ID)*int64(pageSize)); err != nil {
			return err
		} else if !entriesAdjoin(page.Type, page.Count, content) {
			return damagedFile(fmt.Sprintf("the entries of page %d are out of place", page.ID))
		}
	}
	if free != tx.DB().Stats().FreePageN {
		return damagedFile("its list of free pages is wrong")
	}
	for problem := range tx.Check(bolt.WithKVStringer(unread{})) {
		first = cmp.Or(first, damagedFile(problem))
	}
	return first
}

// entriesAdjoin reports whether a page's keys and values lie back to back after its table of entries.
// bbolt shows neither their places nor all of their sizes, and trusts both in every commit.
func entriesAdjoin(kind string, count int, page []byte) bool {
	const headerBytes, entryBytes = 16, 16
	if kind != "leaf" && kind != "branch" {
		return true
	}
	number := func(at int) int { return int(binary.NativeEndian.Uint32(page[at:])) }
	end := headerBytes + count*entryBytes
	next := end
	for at := headerBytes; at < end && next <= len(page); at += entryBytes {
		offset, size := number(at), number(at+4)
		if kind == "leaf" {
			offset, size = number(at+4), number(at+8)+number(at+12)
		}
		if at+offset != next {
			return false
		}
		next += size
	}
	return next <= len(page)
}

// unread keeps Tx.Check from quoting a key, whose length may reach outside the file.
type unread struct{}

func (unread) KeyToString([]byte) string   { return "…" }
func (unread) ValueToString([]byte) string { return "…" }

func inspect(path string, freePages bool, check func(*bolt.Tx) error) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, ReadOnly: true, PreLoadFreelist: freePages})
	if _, ofSystem := errors.AsType[syscall.Errno](err); ofSystem || errors.Is(err, bolterrors.ErrTimeout) {
		return err
	} else if err != nil {
		return damagedFile(err)
	}
	defer func() { _ = db.Close() }()
	return db.View(check)
}

// checkTree follows every pointer that Tx.Check will, which does so on a goroutine that cannot be guarded.
func checkTree(tx *bolt.Tx) error {
	info, err := os.Stat(tx.DB().Path())
	if err != nil {
		return err
	} else if info.Size() < tx.Size() {
		return damagedFile(fmt.Sprintf("it is cut short, at %d of %d bytes", info.Size(), tx.Size()))
	}
	for _, name := range playerBuckets {
		if tx.Bucket(name) == nil {
			return damagedFile(fmt.Sprintf("it has no table of %s", name))
		}
	}
	if err := tx.ForEach(checkTable); err != nil {
		return err
	}
	// A name has no checksum, and its player would start anew. But every character has a lease.
	leases := tx.Bucket(leaseBucket)
	return tx.Bucket(characterBucket).ForEach(func(name, _ []byte) error {
		if leases.Get(name) == nil {
			return damagedFile(fmt.Sprintf("its tables disagree on the name %.70q", name))
		}
		return nil
	})
}

func checkTable(name []byte, bucket *bolt.Bucket) error {
	pages := bucket.Stats()
	room, last := pages.LeafAlloc+pages.InlineBucketInuse, []byte(nil)
	if int64(pages.BranchAlloc+room) > bucket.Tx().Size() {
		return damagedFile(fmt.Sprintf("its table of %.20q is larger than the file", name))
	}
	return bucket.ForEach(func(key, record []byte) error {
		if room -= len(key) + len(record); room < 0 || len(record) == 0 {
			return damagedFile(fmt.Sprintf("its table of %.20q has a record of an impossible size", name))
		}
		runtime.KeepAlive(record[len(record)-1]) // a commit would read it, unguarded
		if bytes.Compare(last, key) >= 0 || !bytes.Equal(bucket.Get(key), record) {
			return damagedFile(fmt.Sprintf("its table of %.20q is out of order", name))
		}
		last = key
		return nil
	})
}
