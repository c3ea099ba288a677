package transport

import (
	"encoding/binary"
	"io"
	"sync"
	"unique"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// sendQueue writes to a client's stream without ever blocking. What the stream cannot take at once
// waits for a goroutine that lasts only until it is written. Any goroutine may use it.
//
// It takes a burst of any size, and drops the client only if the backlog does not shrink: see backlog.
type sendQueue struct {
	// mu is held only across calls that do not block.
	mu sync.Mutex
	// direct is nil for a browser, whose stream has only a write that blocks.
	direct *quic.Stream
	stream io.Writer
	// queuesPadding is set for WebTransport, where padding takes a goroutine. That costs less than the packet that it saves.
	queuesPadding bool
	// directBytes is what direct has taken since the last beat.
	directBytes      int
	draining, closed bool
	queue            []segment
	backlog
}

// segment is a part of the queue: some bytes of its own, and then some that other sendQueues share.
type segment struct {
	own    []byte
	shared string
	// pin lets other sendQueues find shared, if that is a notice.
	pin unique.Handle[string]
}

const (
	// maxDirectBytes bounds what QUIC copies between two beats, whatever window a client offers.
	maxDirectBytes = 32 << 10
	// shareAbove is the size from which one copy of a notice serves all clients that wait for it.
	shareAbove = 128
	// chunkBytes is written at a time, so it is the least progress that can be seen.
	chunkBytes = 8 << 10
)

// padding is an empty frame.
var padding = []byte{0}

// post queues a message.
func (o *sendQueue) post(message []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.isIdle() && o.directBytes+len(message) <= maxDirectBytes && o.direct.TryWriteAll(protocol.AppendFrame(nil, message)) == nil {
		o.directBytes += len(message)
		return
	}
	o.enqueueMessage(message)
}

// offer queues a message unless the client is behind, and reports whether it has. It never writes
// directly, since what waits inside QUIC cannot be seen.
func (o *sendQueue) offer(message []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.isBehind() {
		return false
	}
	o.enqueueMessage(message)
	return true
}

// postParts queues a message whose middle is not copied, and returns where in the queue it ends.
func (o *sendQueue) postParts(head []byte, middle string, tail []byte) (end uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size := binary.AppendUvarint(nil, uint64(len(head)+len(middle)+len(tail)))
	o.enqueue(segment{own: append(size, head...), shared: middle})
	o.enqueue(segment{own: tail})
	return o.queued
}

// pad writes padding to a QUIC stream that has nothing else to send.
func (o *sendQueue) pad() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.isIdle() {
		_ = o.direct.TryWriteAll(padding) // nothing depends on it
	} else if o.queuesPadding && !o.draining {
		o.enqueue(segment{own: padding})
	}
}

// beat is called once in each protocol.Heartbeat. It returns why the client is to be dropped, or nil.
// If quiet is set, it makes sure that the client hears something.
func (o *sendQueue) beat(quiet bool) *protocol.Refusal {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.directBytes = 0
	why := o.judge()
	if why != nil {
		o.abandon()
	} else if quiet && !o.draining && (o.direct == nil || o.direct.TryWriteAll(padding) != nil) {
		o.enqueue(segment{own: padding})
	}
	return why
}

// progress returns how many bytes have been through the queue, and how many wait in it.
func (o *sendQueue) progress() (written, waiting uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return o.written, 0
	}
	return o.written, o.queued - o.written
}

// The methods from here to drain need the lock.

func (o *sendQueue) isIdle() bool { return o.direct != nil && !o.draining && !o.closed }

// abandon frees the queue. A message may have been cut, so nothing can follow.
func (o *sendQueue) abandon() { o.closed, o.queue = true, nil }

func (o *sendQueue) enqueueMessage(message []byte) {
	if len(message) < shareAbove {
		o.enqueue(segment{own: protocol.AppendFrame(nil, message)})
		return
	}
	pin := unique.Make(string(message))
	o.enqueue(segment{binary.AppendUvarint(nil, uint64(len(message))), pin.Value(), pin})
}

// enqueue copies next.own.
func (o *sendQueue) enqueue(next segment) {
	if o.closed {
		return
	}
	o.queued += uint64(len(next.own) + len(next.shared))
	if n := len(o.queue); n == 0 || o.queue[n-1].shared != "" || len(o.queue[n-1].own) >= chunkBytes {
		o.queue = append(o.queue, segment{})
	}
	last := &o.queue[len(o.queue)-1]
	last.own, last.shared, last.pin = append(last.own, next.own...), next.shared, next.pin
	if !o.draining {
		o.draining = true
		go o.drain()
	}
}

// dequeue moves the start of the queue to chunk.
func (o *sendQueue) dequeue(chunk []byte) []byte {
	for len(o.queue) > 0 && len(chunk) < chunkBytes {
		first := &o.queue[0]
		chunk, first.own = append(chunk, first.own...), nil
		n := min(len(first.shared), max(chunkBytes-len(chunk), 0))
		if chunk, first.shared = append(chunk, first.shared[:n]...), first.shared[n:]; first.shared == "" {
			*first, o.queue = segment{}, o.queue[1:]
		}
	}
	return chunk
}

func (o *sendQueue) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for chunk := o.dequeue(nil); len(chunk) > 0; chunk = o.dequeue(chunk[:0]) {
		o.mu.Unlock()
		n, err := o.stream.Write(chunk)
		o.mu.Lock()
		if o.written += uint64(n); err != nil {
			o.abandon() // the readers notice a closed connection
		}
	}
	o.draining, o.queue = false, nil
}
