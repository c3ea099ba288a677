package transport

import (
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// backlog distinguishes a client that is working through a burst from one that will never catch up. It
// counts time in heartbeats, so a stall of the server itself drops no client.
type backlog struct {
	// queued and written count bytes since the connection began.
	queued, written uint64
	// writtenAtBeat and waitingAtBeat are as of the last beat.
	writtenAtBeat, waitingAtBeat uint64
	// stalledBeats have passed since a byte was written. growingBeats are those on which a large
	// backlog has grown.
	stalledBeats, growingBeats int
	// mark is where the queue ended markBeats ago.
	mark      uint64
	markBeats int
}

const (
	// A client is dropped if more than smallBacklog waits and it reads nothing for stallTimeout.
	smallBacklog = 256 << 10
	stallTimeout = 10 * time.Second
	// It is also dropped if more than largeBacklog waits and has grown for behindAfter in all.
	largeBacklog = 64 << 20
	// A client is behind once a message has waited for behindAfter.
	behindAfter = time.Second
)

func beatsIn(d time.Duration) int { return int(d / protocol.Heartbeat) }

func (b *backlog) isBehind() bool { return b.markBeats >= beatsIn(behindAfter) && b.written < b.mark }

// judge takes a beat, and returns why the client is to be dropped, or nil.
func (b *backlog) judge() *protocol.Refusal {
	waiting := b.queued - b.written
	if b.stalledBeats++; b.written != b.writtenAtBeat || waiting <= smallBacklog {
		b.stalledBeats = 0
	}
	if waiting <= largeBacklog {
		b.growingBeats = 0
	} else if waiting > b.waitingAtBeat {
		b.growingBeats++
	}
	if b.markBeats++; b.written >= b.mark {
		b.mark, b.markBeats = b.queued, 0
	}
	b.writtenAtBeat, b.waitingAtBeat = b.written, waiting
	switch {
	case b.stalledBeats >= beatsIn(stallTimeout):
		return protocol.Refuse(protocol.CodeTooSlow, "the client has stopped reading its stream: %d bytes have waited for %s", waiting, stallTimeout)
	case b.growingBeats > beatsIn(behindAfter):
		return protocol.Refuse(protocol.CodeTooSlow,
			"the game keeps sending reliable notices faster than the client takes them, and %d bytes are waiting: send fewer", waiting)
	}
	return nil
}
