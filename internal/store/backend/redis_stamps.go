package backend

import (
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
)

// The low bits of a stamp's Writer are the index of its slot, and streamBit. With that, the writer is a journal
// stream, and Micros is the number of its last entry.
const (
	slotBits  = store.Partitions - 1
	streamBit = store.Partitions
)

const (
	// fewStamps is how many a slot may have before those that a later one vouches for are forgotten.
	fewStamps = 4
	// streamMemory is how long a stream is remembered while only others grow. By then a checkpoint has all that it had.
	streamMemory = 10 * time.Minute
)

// stamps are the confirmed writes that a process knows of. Any goroutine may use them.
type stamps struct {
	// own names this process, and version counts its writes.
	own     uint64
	version atomic.Uint64

	mu sync.Mutex
	// slots and streams are by Writer.
	slots   [store.Partitions]map[uint64]uint64
	newest  [store.Partitions]store.Stamp
	streams map[uint64]streamStamp
	// written has this process's last for each Writer.
	written map[uint64]ownStamp
}

type streamStamp struct {
	number uint64
	at     time.Time
}

type ownStamp struct{ micros, version uint64 }

func (s *stamps) writer(slot int) uint64 { return s.own&^(slotBits|streamBit) | uint64(slot) }

func (s *stamps) writerField(slot int) string { return strconv.FormatUint(s.writer(slot), 16) }

func streamWriter(name string) uint64 { return xxhash.Sum64String(name) | streamBit }

func (s *stamps) wrote(slot int, micros uint64) {
	s.addOwn(store.Stamp{Writer: s.writer(slot), Micros: micros})
}

func (s *stamps) addOwn(stamp store.Stamp) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written == nil {
		s.written = map[uint64]ownStamp{}
	}
	s.put(int(stamp.Writer&slotBits), stamp)
	s.written[stamp.Writer] = ownStamp{stamp.Micros, s.version.Add(1)}
}

func (s *stamps) add(slot int, stamp store.Stamp) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(slot, stamp)
}

func (s *stamps) put(slot int, stamp store.Stamp) {
	if stamp.Writer&streamBit != 0 {
		s.putStream(stamp)
		return
	}
	if s.slots[slot] == nil {
		s.slots[slot] = map[uint64]uint64{}
	}
	if s.slots[slot][stamp.Writer] = max(s.slots[slot][stamp.Writer], stamp.Micros); stamp.Micros > s.newest[slot].Micros {
		s.newest[slot] = stamp
	}
}

func (s *stamps) putStream(stamp store.Stamp) {
	if s.streams == nil {
		s.streams = map[uint64]streamStamp{}
	}
	known, has := s.streams[stamp.Writer]
	s.streams[stamp.Writer] = streamStamp{max(known.number, stamp.Micros), time.Now()}
	for writer := range s.streams {
		if has {
			break // only a new stream can make the map too large
		} else if time.Since(s.streams[writer].at) > streamMemory {
			delete(s.streams, writer)
			delete(s.written, writer)
		}
	}
}

// forget drops the slots' stamps, for a process that has written nothing yet.
func (s *stamps) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.slots[:])
	clear(s.newest[:])
}

func (s *stamps) since(version uint64) (news []store.Stamp, _ uint64) {
	if s.version.Load() == version {
		return nil, version
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for writer, own := range s.written {
		if own.version > version {
			news = append(news, store.Stamp{Writer: writer, Micros: own.micros})
		}
	}
	return news, s.version.Load()
}

func (s *stamps) latest(slot int) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest[slot].Micros
}

func (s *stamps) streamEnd(name string) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[streamWriter(name)].number
}

// expected returns a slot's stamps as luaHistory reads them.
func (s *stamps) expected(slot int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text []byte
	for writer, micros := range s.slots[slot] {
		text = append(strconv.AppendUint(append(strconv.AppendUint(text, writer, 16), '='), micros, 10), ' ')
	}
	return string(text)
}

// checking returns what to call once a slot has been found to have all its stamps as of now. They are then known
// to be of one history, in which the newest vouches for the others. So a check does not grow with the nodes.
func (s *stamps) checking(slot int) (found func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.slots[slot]) <= fewStamps {
		return func() {}
	}
	older := maps.Clone(s.slots[slot])
	delete(older, s.newest[slot].Writer)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.DeleteFunc(s.slots[slot], func(writer, micros uint64) bool { return older[writer] == micros })
	}
}

// seen returns what a write to a slot may rest on: the newest stamp of every other, and perhaps those of the streams.
func (s *stamps) seen(slot int, streams bool) (data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, stamp := range s.newest {
		if i != slot && stamp.Micros != 0 {
			data = codec.AppendU64(codec.AppendU64(data, stamp.Writer), stamp.Micros)
		}
	}
	if streams {
		for writer, stream := range s.streams {
			data = codec.AppendU64(codec.AppendU64(data, writer), stream.number)
		}
	}
	return data
}

func decodeSeen(data string) (all []store.Stamp) {
	r := codec.NewReader([]byte(data))
	for range len(data) / 16 {
		all = append(all, store.Stamp{Writer: r.U64(), Micros: r.U64()})
	}
	return all
}

func (s *redisStore) StampsSince(version uint64) ([]store.Stamp, uint64) {
	return s.stamps.since(version)
}

func (s *redisStore) Expect(stamp store.Stamp) {
	s.stamps.add(s.slot(store.Partition(stamp.Writer&slotBits)).index, stamp)
}
