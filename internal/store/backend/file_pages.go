package backend

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	bolt "go.etcd.io/bbolt"
)

// bbolt's pages have no checksums, and two sorts of damage make it write over sound records: a list of
// free pages that names one in use, and a page whose length reaches into others, which are freed with it.
//
// Reading every page would make the start wait for all who have ever played. So the start reads the list
// and the trees' inner pages, which are about one in a hundred, and makes sure that the free pages are
// unused. The other pages' lengths are checked in the background. Until then a transaction stays open, which
// keeps bbolt from reusing any page that has been freed since.

// leavesAtStart is how many lengths the start checks besides, so that a small file needs no more.
const leavesAtStart = 1024

// These are from bbolt's file format, whose numbers are in the machine's order.
const (
	// A page begins with its id, its type, the count of its elements, and how many more pages it takes.
	pageHeaderBytes          = 16
	branchPage, freelistPage = 0x01, 0x10
	// An element of a branch ends with the id of a child.
	branchElementBytes = 16
	// The first two pages each name a transaction and its list of free pages.
	metaPages, metaFreelistAt, metaTransactionAt = 2, 48, 64
)

type pageHeader struct {
	id, more    uint64
	kind, count uint16
}

type pageUse uint8

const (
	// unclaimed is the rest of a long page, or lost to both the trees and the list.
	unclaimed pageUse = iota
	free
	// unchecked is a page in use whose length has yet to be checked.
	unchecked
	checked
)

// pageMap is what each page is for, as of one transaction. One goroutine at a time may use it.
type pageMap struct {
	file io.ReaderAt
	size uint64
	uses []pageUse
}

// checkPages comes before the first write.
func (s *fileStore) checkPages() error {
	tx, err := s.db.Begin(false)
	if err != nil {
		return err
	}
	size := uint64(s.db.Info().PageSize)
	m := &pageMap{file: s.health.file, size: size, uses: make([]pageUse, uint64(tx.Size())/size)}
	next := uint64(0)
	if err = guarded(func() error { return m.survey(tx) }); err == nil {
		next, err = m.checkLengths(0, leavesAtStart)
	}
	if err != nil || next == m.end() {
		_ = tx.Rollback() // it has only read
		return err
	}
	s.health.checking.Go(func() {
		defer func() { _ = tx.Rollback() }()
		var err error
		for err == nil && next < m.end() && !s.health.closing.Load() {
			next, err = m.checkLengths(next, leavesAtStart)
		}
		if err != nil {
			s.stopWrites(err)
		}
	})
	return nil
}

func (m *pageMap) end() uint64 { return uint64(len(m.uses)) }

// survey finds the pages in use and the free ones, and makes sure that no page in use reaches into a free one.
func (m *pageMap) survey(tx *bolt.Tx) error {
	roots := []uint64{uint64(tx.Cursor().Bucket().Root())}
	err := tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error {
		if bucket == nil {
			return damagedFile("one of its tables is missing")
		} else if root := bucket.Root(); root != 0 { // or else it lies within its parent's page
			roots = append(roots, uint64(root))
		}
		return nil
	})
	for i := 0; err == nil && i < len(roots); i++ {
		err = m.claimTree(roots[i])
	}
	if err == nil {
		err = m.claimFree(uint64(tx.ID()))
	}
	last := uint64(0)
	for id := uint64(0); err == nil && id < m.end(); id++ {
		if m.uses[id] == free && m.uses[last] == unchecked {
			err = m.checkLength(last)
		}
		if m.uses[id] != unclaimed {
			last = id
		}
	}
	return err
}

func (m *pageMap) claim(id uint64, use pageUse) error {
	if id < metaPages || id >= m.end() || m.uses[id] != unclaimed {
		return damagedFile(fmt.Sprintf("the page %d is named twice, or lies outside the file", id))
	}
	m.uses[id] = use
	return nil
}

// claimTree goes down level by level. All leaves are on the last, so it need read only one of them.
func (m *pageMap) claimTree(root uint64) error {
	for level := []uint64{root}; len(level) > 0; {
		for _, id := range level {
			if err := m.claim(id, unchecked); err != nil {
				return err
			}
		}
		if first, err := m.header(level[0]); err != nil || first.kind != branchPage {
			return err
		}
		var children []uint64
		for _, id := range level {
			elements, err := m.body(id, branchPage, func(h pageHeader) uint64 { return uint64(h.count) * branchElementBytes })
			if err != nil {
				return err
			}
			for ; len(elements) > 0; elements = elements[branchElementBytes:] {
				children = append(children, binary.NativeEndian.Uint64(elements[branchElementBytes-8:]))
			}
		}
		level = children
	}
	return nil
}

func (m *pageMap) claimFree(transaction uint64) error {
	var list uint64
	for id := range uint64(metaPages) {
		meta, err := m.read(id, 0, metaTransactionAt+8)
		if err != nil {
			return err
		} else if binary.NativeEndian.Uint64(meta[metaTransactionAt:]) == transaction {
			list = binary.NativeEndian.Uint64(meta[metaFreelistAt:])
		}
	}
	if err := m.claim(list, unchecked); err != nil {
		return err
	}
	var long bool // a count that does not fit the header comes before the ids
	ids, err := m.body(list, freelistPage, func(h pageHeader) uint64 {
		long = h.count == math.MaxUint16
		return 8 * uint64(h.count)
	})
	if err == nil && long {
		ids, err = m.read(list, pageHeaderBytes+8, 8*min(binary.NativeEndian.Uint64(ids), m.end()))
	}
	for ; err == nil && len(ids) > 0; ids = ids[8:] {
		err = m.claim(binary.NativeEndian.Uint64(ids), free)
	}
	if err != nil {
		return err
	}
	return m.checkLength(list)
}

// checkLengths checks up to that many pages from one on, and returns where to go on.
func (m *pageMap) checkLengths(id uint64, count int) (next uint64, err error) {
	for ; err == nil && id < m.end() && count > 0; id++ {
		if m.uses[id] == unchecked {
			err, count = m.checkLength(id), count-1
		}
	}
	return id, err
}

func (m *pageMap) checkLength(id uint64) error {
	h, err := m.header(id)
	if m.uses[id] = checked; err != nil || h.id != id { // bbolt refuses such a page when it comes to it
		return err
	}
	for next := id + 1; next <= id+h.more; next++ {
		if next >= m.end() || m.uses[next] != unclaimed {
			return damagedFile(fmt.Sprintf("the page %d reaches into another", id))
		}
	}
	return nil
}

func (m *pageMap) header(id uint64) (pageHeader, error) {
	b, err := m.read(id, 0, pageHeaderBytes)
	if err != nil {
		return pageHeader{}, err
	}
	order := binary.NativeEndian
	return pageHeader{id: order.Uint64(b), kind: order.Uint16(b[8:]), count: order.Uint16(b[10:]), more: uint64(order.Uint32(b[12:]))}, nil
}

// body returns what follows the header of a page that must be of that kind.
func (m *pageMap) body(id uint64, kind uint16, size func(pageHeader) uint64) ([]byte, error) {
	h, err := m.header(id)
	if err != nil {
		return nil, err
	} else if h.id != id || h.kind != kind {
		return nil, damagedFile(fmt.Sprintf("the page %d is not what it should be", id))
	}
	return m.read(id, pageHeaderBytes, size(h))
}

func (m *pageMap) read(id, offset, size uint64) ([]byte, error) {
	b := make([]byte, size)
	if _, err := m.file.ReadAt(b, int64(id*m.size+offset)); err != nil {
		return nil, damagedFile(err)
	}
	return b, nil
}
