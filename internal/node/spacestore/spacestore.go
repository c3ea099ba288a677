// Package spacestore gives each space but the main one a store of its own: a lease, checkpoints and a journal.
//
// They are rows in the partition of the space's name, so one compare-and-set both checks the lease and writes:
//
//	space:ID             the lease, with a map's member list or an instance's holder
//	space-runners:ID     the processes that run a map under that lease
//	space-journal:ID     the index of its journal
//	space-checkpoint:ID  the index of its checkpoints
//	space-chunk:ID NAME  a chunk, and space-chunks:ID NAME an empty row by which it is listed
//	space-salts:ID       what makes the keys of its calls
//	space-stream:NAME    a journal stream that a node's instances share, in the first partition
package spacestore

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	leaseRow, runnersRow, journalRow = "space:", "space-runners:", "space-journal:"
	checkpointRow, streamRow         = "space-checkpoint:", "space-stream:"
	saltsRow                         = "space-salts:"
	chunkRow, chunkListRow           = "space-chunk:", "space-chunks:"
)

// Processes are those of the cluster. Any goroutine may use it.
type Processes interface {
	Self() grid.NodeID
	Has(id grid.NodeID) bool
}

// Space is the store as one space sees it. Characters, accounts and rows are the same for all spaces.
// Any goroutine may use it.
type Space struct {
	store.Store
	id        string
	partition store.Partition
	processes Processes
	// renewed is what RenewLease has last stored.
	renewed atomic.Pointer[runner]
}

type runner struct {
	lease store.WorldLease
	id    grid.NodeID
}

// Of returns a space's part of a store. Only the lease of a map needs processes.
func Of(whole store.Store, id world.SpaceID, processes Processes) *Space {
	return &Space{Store: whole, id: id.String(), partition: store.PartitionOf(id.String()), processes: processes}
}

// Under implements store.Store. Characters outlast every space, and are fenced by their own epochs.
func (s *Space) Under(store.WorldLease) store.Store { return s }

func encodeLease(m store.Membership) []byte {
	if m.WorldLease == (store.WorldLease{}) {
		return nil
	}
	return codec.AppendBytes(codec.AppendBytes(codec.AppendU64(nil, m.Generation), m.Token), m.Data)
}

func decodeLease(id string, value []byte) (m store.Membership, err error) {
	if value == nil {
		return m, nil
	}
	r := codec.NewReader(value)
	m.Generation, m.Token, m.Data = r.U64(), string(r.Bytes()), r.Bytes()
	if r.Finish() != nil {
		return store.Membership{}, fmt.Errorf("%w: the lease of the space %q is damaged", store.ErrUnreadable, id)
	}
	return m, nil
}

type runners struct {
	Lease store.WorldLease `json:"lease"`
	IDs   []grid.NodeID    `json:"ids"`
}

func runnersOf(value []byte, lease store.WorldLease) []grid.NodeID {
	var r runners
	if json.Unmarshal(value, &r) != nil || r.Lease != lease {
		return nil
	}
	return r.IDs
}

// ReadMembership implements store.Memberships. The lease is live while a process that has renewed it
// is in the cluster, so it needs no clock, and no write to keep it.
func (s *Space) ReadMembership(ctx context.Context) (m store.Membership, live bool, err error) {
	values, err := s.ReadRows(ctx, s.partition, leaseRow+s.id, runnersRow+s.id)
	if err != nil {
		return m, false, err
	}
	m, err = decodeLease(s.id, values[0])
	return m, slices.ContainsFunc(runnersOf(values[1], m.WorldLease), func(id grid.NodeID) bool { return s.processes.Has(id) }), err
}

// SwapMembership implements store.Memberships.
func (s *Space) SwapMembership(ctx context.Context, old, next store.Membership) error {
	swapped, err := s.UpdateRows(ctx, s.partition,
		[]store.Row{{Key: leaseRow + s.id, Value: encodeLease(old)}}, []store.Row{{Key: leaseRow + s.id, Value: encodeLease(next)}})
	if err == nil && !swapped {
		return store.ErrStale
	}
	return err
}

// RenewLease implements store.Memberships.
func (s *Space) RenewLease(ctx context.Context, lease store.WorldLease, ttl time.Duration) error {
	self := runner{lease, s.processes.Self()}
	if last := s.renewed.Load(); ttl > 0 && last != nil && *last == self {
		return nil
	}
	err := s.edit(ctx, lease, runnersRow, func(old []byte) ([]byte, error) {
		if ttl == 0 {
			return nil, nil
		}
		others := slices.DeleteFunc(runnersOf(old, lease), func(id grid.NodeID) bool { return id == self.id })
		return json.Marshal(runners{lease, append(others, self.id)})
	})
	if err == nil {
		s.renewed.Store(&self)
	}
	return err
}

// read returns the lease's row and the value of one other, unless the lease is no longer the space's.
func (s *Space) read(ctx context.Context, lease store.WorldLease, row string) (fence store.Row, value []byte, err error) {
	values, err := s.ReadRows(ctx, s.partition, leaseRow+s.id, row+s.id)
	if err != nil {
		return fence, nil, err
	}
	m, err := decodeLease(s.id, values[0])
	if err == nil && m.WorldLease != lease {
		err = store.ErrStale
	}
	return store.Row{Key: leaseRow + s.id, Value: values[0]}, values[1], err
}

// edit replaces a row under the lease. change is called again if the row, or one that is expected too, has changed meanwhile.
func (s *Space) edit(ctx context.Context, lease store.WorldLease, row string, change func(old []byte) ([]byte, error), expect ...store.Row) error {
	for {
		fence, old, err := s.read(ctx, lease, row)
		if err != nil {
			return err
		}
		next, err := change(old)
		if err != nil {
			return err
		}
		key := row + s.id
		updated, err := s.UpdateRows(ctx, s.partition, append([]store.Row{fence, {Key: key, Value: old}}, expect...), []store.Row{{Key: key, Value: next}})
		if updated || err != nil {
			return err
		}
	}
}

// ReadJournalIndex implements store.Journals.
func (s *Space) ReadJournalIndex(ctx context.Context, lease store.WorldLease) ([]byte, error) {
	_, index, err := s.read(ctx, lease, journalRow)
	return index, err
}

// SwapJournalIndex implements store.Journals.
func (s *Space) SwapJournalIndex(ctx context.Context, lease store.WorldLease, old, next []byte) (swapped bool, err error) {
	fence, stored, err := s.read(ctx, lease, journalRow)
	if err != nil || !bytes.Equal(stored, old) {
		return false, err
	}
	key := journalRow + s.id
	return s.UpdateRows(ctx, s.partition, []store.Row{fence, {Key: key, Value: stored}}, []store.Row{{Key: key, Value: next}})
}

// scanPage is how many rows are read at a time.
const scanPage = 256

// scan returns all rows of a partition that start with a prefix, without that.
func scan(ctx context.Context, rows store.RowReader, p store.Partition, prefix string) (all []store.Row, err error) {
	for page, err := range store.Pages(ctx, rows, p, prefix, scanPage) {
		if err != nil {
			return all, err
		}
		for _, row := range page {
			all = append(all, store.Row{Key: row.Key[len(prefix):], Value: row.Value})
		}
	}
	return all, nil
}

// scanAll is scan for all partitions.
func scanAll(ctx context.Context, rows store.RowReader, prefix string) (all []store.Row, err error) {
	for p := range store.Partition(store.Partitions) {
		some, err := scan(ctx, rows, p, prefix)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}
