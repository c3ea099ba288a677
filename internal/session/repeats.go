package session

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// repeatAbove is the size from which a notice crosses a link once, however many players hear it.
const repeatAbove = 128

// repeatTable numbers the large notices that have crossed each link since the last tick finished, so
// that a multicast to a crowd on another node cannot fill the link's queue. Any goroutine may use it.
type repeatTable struct {
	// sending is held until a message is posted, so that both ends number notices alike.
	sending sync.Mutex
	sent    map[grid.NodeID]map[string]uint64

	receiving sync.Mutex
	received  map[grid.NodeID][][]byte
}

// A tell ends with one of these and, but for a repeat, its notice. A repeat adds its number.
const (
	plainNotice = iota
	firstNotice
	repeatedNotice
)

func appendPlainNotice(b, notice []byte) []byte {
	return codec.AppendBytes(append(b, plainNotice), notice)
}

// post sends a tell, of which head is all but the notice.
func (t *repeatTable) post(courier Courier, to grid.NodeID, head, notice []byte) {
	if len(notice) < repeatAbove {
		courier.Post(to, appendPlainNotice(head, notice))
		return
	}
	t.sending.Lock()
	defer t.sending.Unlock()
	if number, known := t.sent[to][string(notice)]; known {
		courier.Post(to, binary.AppendUvarint(head, repeatedNotice+number))
		return
	}
	if t.sent == nil {
		t.sent = map[grid.NodeID]map[string]uint64{}
	}
	if t.sent[to] == nil {
		t.sent[to] = map[string]uint64{}
	}
	t.sent[to][string(notice)] = uint64(len(t.sent[to]))
	courier.Post(to, codec.AppendBytes(append(head, firstNotice), notice))
}

// clear starts the numbers again, at both ends.
func (t *repeatTable) clear(courier Courier) {
	t.sending.Lock()
	defer t.sending.Unlock()
	if len(t.sent) == 0 {
		return
	}
	// In order, so that a simulation repeats.
	for _, to := range slices.Sorted(maps.Keys(t.sent)) {
		courier.Post(to, begin(nil, clearKind, 0))
	}
	t.sent = nil
}

// read returns the notice that a tell ends with.
func (t *repeatTable) read(from grid.NodeID, r *codec.Reader) []byte {
	form := r.Uvarint()
	if form == plainNotice {
		return r.Bytes()
	}
	t.receiving.Lock()
	defer t.receiving.Unlock()
	if form == firstNotice {
		if t.received == nil {
			t.received = map[grid.NodeID][][]byte{}
		}
		t.received[from] = append(t.received[from], bytes.Clone(r.Bytes()))
		return t.received[from][len(t.received[from])-1]
	}
	if form-repeatedNotice >= uint64(len(t.received[from])) {
		r.Fail(errors.New("a tell repeats a notice that has not come"))
		return nil
	}
	return t.received[from][form-repeatedNotice]
}

// takeClear is the other end of clear.
func (t *repeatTable) takeClear(from grid.NodeID) {
	t.receiving.Lock()
	defer t.receiving.Unlock()
	delete(t.received, from)
}
