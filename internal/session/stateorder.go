package session

import (
	"bytes"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
)

// stateOrder puts a client's state messages in order at its gateway. When the avatar changes nodes, the
// first from the new one can overtake the last from the old.
type stateOrder struct {
	mu    sync.Mutex
	next  uint16
	early map[uint16][]byte
}

// SendState implements replication.Listener. Any goroutine may call it.
func (l *InputQueue) SendState(message []byte, number uint16) {
	if l.proxy != nil {
		head := codec.AppendU16(codec.AppendU64(begin(nil, stateKind, l.session.avatar), l.serial), number)
		l.session.sendToGateway(codec.AppendBytes(head, message))
		return
	}
	o := &l.states
	o.mu.Lock()
	defer o.mu.Unlock()
	if number != o.next {
		if o.early == nil {
			o.early = map[uint16][]byte{}
		}
		o.early[number] = bytes.Clone(message)
		return
	}
	for ; message != nil; message = o.early[o.next] {
		l.sink.SendMessage(message)
		delete(o.early, o.next)
		o.next++
	}
}
