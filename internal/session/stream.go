package session

import (
	"bytes"
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
)

// stream is the way onto a client's stream at its gateway.
type stream struct {
	mu sync.Mutex
	// next and early put state messages in order. When the avatar changes nodes, the first from the new one can
	// overtake the last from the old.
	next  uint16
	early map[uint16][]byte
	// transfer is set once the connection has been given up, or while another gateway passes messages on to it.
	transfer *Transfer
	// told has the ids of the last notices that had one, oldest first.
	told []uint64
}

// maxTold is more notices than come for one player while another node has yet to get the first of them.
const maxTold = 64

// notice is one that is due. Only one that every node gets, and that belongs to no tick, has an id.
type notice struct {
	message []byte
	tick    world.Tick
	order   uint32
	id      uint64
}

// SendState implements replication.Listener. Any goroutine may call it.
func (l *InputQueue) SendState(message []byte, number uint16) {
	if l.proxy != nil {
		head := codec.AppendU16(codec.AppendU64(begin(nil, stateKind, l.session.avatar), l.serial), number)
		l.session.sendToGateway(codec.AppendBytes(head, message))
		return
	}
	s := &l.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	switch t := s.transfer; {
	case t != nil && t.outgoing:
		t.passState(message, number)
	case number == s.next && (t == nil || t.accepted):
		l.sink.SendMessage(message)
		s.next++
		l.sendEarlyStates()
	case s.early == nil:
		s.early = map[uint16][]byte{number: bytes.Clone(message)}
	default:
		s.early[number] = bytes.Clone(message)
	}
}

// sendEarlyStates needs the stream's lock.
func (l *InputQueue) sendEarlyStates() {
	for s := &l.stream; s.early[s.next] != nil; s.next++ {
		l.sink.SendMessage(s.early[s.next])
		delete(s.early, s.next)
	}
}

// deliver keeps none of the notice's memory.
func (l *InputQueue) deliver(n notice) {
	l.stream.mu.Lock()
	defer l.stream.mu.Unlock()
	if t := l.stream.transfer; t != nil {
		t.divert(n)
	} else {
		l.write(n)
	}
}

// write needs the stream's lock. Both gateways of a transfer may have had a notice with an id.
func (l *InputQueue) write(n notice) {
	if s := &l.stream; n.id != 0 {
		if slices.Contains(s.told, n.id) {
			return
		}
		s.told = append(slices.Delete(s.told, 0, len(s.told)/maxTold), n.id)
	}
	l.sink.SendMessage(n.message)
}
