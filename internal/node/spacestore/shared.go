package spacestore

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Shared is the one journal stream of all instances on a node, so that a tick of a thousand of them is
// one append. Each entry is a run of batches, each with the number of its writer. An instance's index names
// its part as "STREAM.WRITER".
//
// Sealing the stream fences all of them, which is right for a node that has failed. So that one can recover
// while the others go on, the node also keeps the entries that it has yet to trim. Any goroutine may use it.
type Shared struct {
	// Name is never used twice.
	Name   string
	store  store.Store
	holder grid.NodeID

	mu sync.Mutex
	// entries are those that the store has confirmed, from the number first on.
	entries [][]byte
	first   uint64
	// needs has, by writer, the first entry that a replay could need.
	needs   map[uint64]need
	writers uint64
	// sealed has other nodes' streams by name and writer, while their instances are being recovered.
	sealed map[string]map[uint64][][]byte
}

type need struct {
	space world.SpaceID
	entry uint64
}

// NewShared returns one that has yet to be created.
func NewShared(db store.Store, holder grid.NodeID, random uint64) *Shared {
	return &Shared{
		Name: fmt.Sprintf("instances-%x-%x", uint64(holder), random), store: db, holder: holder,
		first: 1, needs: map[uint64]need{}, sealed: map[string]map[uint64][][]byte{},
	}
}

// Create makes the stream. It must not be called again once it has succeeded, since the stream may have been sealed and deleted.
func (s *Shared) Create(ctx context.Context) error { return s.create(ctx, s.Name) }

func (s *Shared) create(ctx context.Context, name string) error {
	if _, err := s.store.UpdateRows(ctx, 0, nil, []store.Row{{Key: streamRow + name, Value: codec.AppendU64(nil, s.holder)}}); err != nil {
		return err
	}
	return s.store.CreateStream(ctx, name)
}

// NewWriter returns the number and the name of a part for one generation of an instance.
func (s *Shared) NewWriter(space world.SpaceID) (writer uint64, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers++
	s.needs[s.writers] = need{space, s.first + uint64(len(s.entries))}
	return s.writers, partName(s.Name, s.writers)
}

func partName(stream string, writer uint64) string { return fmt.Sprint(stream, ".", writer) }

func splitPart(name string) (stream string, writer uint64) {
	stream, number, _ := strings.Cut(name, ".")
	writer, _ = strconv.ParseUint(number, 10, 64)
	return stream, writer
}

// AppendBatch adds a writer's batch to an entry.
func AppendBatch(entry []byte, writer uint64, batch []byte) []byte {
	return codec.AppendBytes(binary.AppendUvarint(entry, writer), batch)
}

func eachBatch(entries [][]byte, visit func(writer uint64, batch []byte)) error {
	for _, entry := range entries {
		for r := codec.NewReader(entry); r.Len() > 0; {
			writer, batch := r.Uvarint(), r.Bytes()
			if r.Err() != nil {
				return fmt.Errorf("%w: an entry of the instances' journal is damaged", store.ErrUnreadable)
			}
			visit(writer, batch)
		}
	}
	return nil
}

// Next returns the number of the next entry.
func (s *Shared) Next() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.first + uint64(len(s.entries))
}

// Append is store.AppendKept for the next entry, which it keeps. One goroutine at a time may call it.
func (s *Shared) Append(ctx context.Context, entry []byte) error {
	s.mu.Lock()
	first, entries := s.first, append(s.entries, entry) //nolint:gocritic // nothing else appends, and Trim leaves them in place
	s.mu.Unlock()
	err := store.AppendKept(ctx, s.store, s.Name, first, entries)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.entries = append(s.entries, entry)
	}
	return err
}

// Seal seals the stream of a node that has failed, and keeps it until ForgetSealed, so that it is read once for all its instances.
func (s *Shared) Seal(ctx context.Context, stream string) error {
	parts, err := s.readSealed(ctx, stream)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sealed[stream] = parts
	}
	return err
}

// ForgetSealed frees what Seal has read.
func (s *Shared) ForgetSealed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.sealed)
}

func (s *Shared) readSealed(ctx context.Context, stream string) (map[uint64][][]byte, error) {
	s.mu.Lock()
	parts, known := s.sealed[stream]
	s.mu.Unlock()
	if known {
		return parts, nil
	}
	entries, err := s.store.SealStream(ctx, stream)
	parts = map[uint64][][]byte{}
	return parts, errors.Join(err, eachBatch(entries, func(writer uint64, batch []byte) { parts[writer] = append(parts[writer], batch) }))
}

// readPart needs no seal for a part of this stream, since only this node writes that, and its writer has stopped.
func (s *Shared) readPart(ctx context.Context, name string) (batches [][]byte, err error) {
	stream, writer := splitPart(name)
	if stream != s.Name {
		parts, err := s.readSealed(ctx, stream)
		return parts[writer], err
	}
	s.mu.Lock()
	entries := slices.Clone(s.entries)
	s.mu.Unlock()
	err = eachBatch(entries, func(of uint64, batch []byte) {
		if of == writer {
			batches = append(batches, batch)
		}
	})
	return batches, err
}

// SetAside copies a part of this stream to a stream of its own, and returns its name there. It is for an instance
// that cannot be recovered, whose journal would keep this one from being trimmed.
func (s *Shared) SetAside(ctx context.Context, name string) (string, error) {
	stream, writer := splitPart(name)
	if stream != s.Name {
		return name, nil
	}
	batches, err := s.readPart(ctx, name)
	var entry []byte
	for _, batch := range batches {
		entry = AppendBatch(entry, writer, batch)
	}
	if stream = fmt.Sprint(s.Name, "-", writer); err == nil {
		err = s.create(ctx, stream)
	}
	if err == nil && entry != nil {
		err = s.store.AppendStream(ctx, stream, 1, entry)
	}
	return partName(stream, writer), err
}

// Forget notes that no replay of an instance needs this stream any more.
func (s *Shared) Forget(space world.SpaceID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.needs, func(_ uint64, n need) bool { return n.space == space })
}

// Trim deletes the entries that no instance needs.
func (s *Shared) Trim(ctx context.Context) error {
	s.mu.Lock()
	before := s.first + uint64(max(len(s.entries), 1)) - 1 // the last one says what number comes next
	for _, n := range s.needs {
		before = min(before, n.entry)
	}
	dropped := before - min(s.first, before)
	s.entries, s.first = slices.Clone(s.entries[dropped:]), s.first+dropped
	s.mu.Unlock()
	if dropped == 0 {
		return nil
	}
	return s.store.TrimStream(ctx, s.Name, before)
}

// DeleteUnused deletes the streams of processes that are gone, once no instance's lease or journal names them.
// members reads the cluster's from the store.
func (s *Shared) DeleteUnused(ctx context.Context, members func() ([]grid.NodeID, error)) error {
	streams, err := scan(ctx, s.store, 0, streamRow)
	if err != nil {
		return err
	}
	present, err := members()
	streams = slices.DeleteFunc(streams, func(row store.Row) bool {
		holder := codec.NewReader(row.Value)
		return slices.Contains(present, grid.NodeID(holder.U64()))
	})
	if err != nil || len(streams) == 0 {
		return err
	}
	// The leases come first: an instance has its stream in its journal's index before it has another lease.
	spaces, err := List(ctx, s.store)
	if err != nil {
		return err
	}
	indexes, err := scanAll(ctx, s.store, journalRow)
	for i := 0; err == nil && i < len(streams); i++ {
		name := streams[i].Key
		if slices.ContainsFunc(spaces, func(space Stored) bool { return space.Stream == name }) ||
			slices.ContainsFunc(indexes, func(index store.Row) bool { return bytes.Contains(index.Value, []byte(name+".")) }) {
			continue
		}
		if err = s.store.DeleteStream(ctx, name); err == nil {
			_, err = s.store.UpdateRows(ctx, 0, nil, []store.Row{{Key: streamRow + name}})
		}
	}
	return err
}

// Instance is the store as an instance sees it: its streams are parts of shared ones. Any goroutine may use it.
type Instance struct {
	*Space
	Shared *Shared
}

// CreateStream implements store.Journals. The shared one exists before any instance does.
func (Instance) CreateStream(context.Context, string) error { return nil }

// SealStream implements store.Journals.
func (i Instance) SealStream(ctx context.Context, name string) ([][]byte, error) {
	return i.Shared.readPart(ctx, name)
}

// TrimStream implements store.Journals, with the numbers of the shared stream's entries.
func (i Instance) TrimStream(_ context.Context, name string, before uint64) error {
	s := i.Shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if stream, writer := splitPart(name); stream == s.Name && s.needs[writer].entry != 0 {
		s.needs[writer] = need{s.needs[writer].space, max(s.needs[writer].entry, before)}
	}
	return nil
}

// DeleteStream implements store.Journals.
func (i Instance) DeleteStream(_ context.Context, name string) error {
	s := i.Shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if stream, writer := splitPart(name); stream == s.Name {
		delete(s.needs, writer)
	}
	return nil
}
