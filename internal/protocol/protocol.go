// Package protocol is the protocol between clients and the server, as docs/protocol.md specifies it.
package protocol

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// Version is the protocol's version. A client states it in its hello.
	Version = 2
	// ALPN names the protocol in the TLS handshake.
	ALPN = "worldmesh"
	// WebPath is where a browser opens its WebTransport session.
	WebPath = "/play"
	// MaxDatagram fits a 1,200-byte QUIC packet with room for a WebTransport prefix.
	MaxDatagram = 1150
	// MinSnapshot is the shortest header: no options, and an avatar at rest at the origin.
	MinSnapshot = 16
	// MinDatagramFrame is the least max_datagram_frame_size of a client: a frame has a type and a length.
	MinDatagramFrame = MaxDatagram + 3
	// MaxRelay bounds a client's message to its viewers.
	MaxRelay = 400
	// MaxHello bounds the one message that anybody can send.
	MaxHello = 8 << 10
	// MaxClientMessage bounds those after the login.
	MaxClientMessage = world.MaxRequestBytes + 16
	// MaxUntaken bounds the reliable inputs that a client may have under way, with their frames.
	MaxUntaken = 1 << 20
	// MaxDescription bounds the JSON of a World.
	MaxDescription = 32 << 20
	// MaxServerMessage bounds a message from the server, of which the welcome is the longest.
	MaxServerMessage = MaxDescription + 64<<10
	// FirstSeq is where sequence numbers start: just below the wrap, so that a peer that
	// mishandles it fails in its first second and not after half an hour.
	FirstSeq = 1<<16 - 5
)

// The types of datagram, which share its first byte with the Era.
const (
	SnapshotDatagram = 1
	InputsDatagram   = 2
	RelayDatagram    = 3
	// HeldDatagram is an InputsDatagram with Inputs.Held.
	HeldDatagram = 4
)

// The first byte of a message on the stream.
const (
	HelloMessage    = 1
	WelcomeMessage  = 2
	InputMessage    = 3
	NoticeMessage   = 4
	LogoutMessage   = 5
	ReadyMessage    = 6
	NodesMessage    = 7
	CloseMessage    = 8
	TakenMessage    = 9
	StateMessage    = 10
	RefusedMessage  = 11
	QueueMessage    = 12
	TransferMessage = 13
	SwitchMessage   = 14
)

// Droppable marks the first byte of a notice message that need not reach a client which is behind.
// It is cleared before the message is sent.
const Droppable = 0x80

// After reports whether sequence number a is later than b, across the wrap.
func After(a, b uint16) bool { return int16(a-b) > 0 }

// NearestTick returns the tick closest to known whose low 16 bits are low.
func NearestTick(known world.Tick, low uint16) world.Tick {
	return known + world.Tick(int64(int16(low-uint16(known))))
}

// ErrTooLong reports a message that is over its limit.
var ErrTooLong = errors.New("a message is too long")

// AppendFrame appends a message as it goes on the stream.
func AppendFrame(b, message []byte) []byte { return codec.AppendBytes(b, message) }

// ReadFrame reads the next message of at most limit bytes. It skips empty ones, which are padding.
func ReadFrame(r *bufio.Reader, limit int) ([]byte, error) {
	for {
		size, err := binary.ReadUvarint(r)
		switch {
		case err != nil:
			return nil, err
		case size > uint64(limit):
			return nil, fmt.Errorf("%w: %d bytes, and the most is %d", ErrTooLong, size, limit)
		case size > 0:
			message := make([]byte, size)
			_, err = io.ReadFull(r, message)
			return message, err
		}
	}
}

// AppendNotice appends the message that carries a reliable notice.
func AppendNotice(b []byte, tick world.Tick, n *world.Notice) []byte {
	b = codec.AppendU64(codec.AppendU16(append(b, NoticeMessage), uint16(tick)), n.Source)
	return append(append(b, uint8(n.Type)), n.Payload...)
}

// ReadNotice reads such a message, after its first byte.
func ReadNotice(body []byte) (tick uint16, n world.Notice, err error) {
	r := codec.NewReader(body)
	tick = r.U16()
	n = world.Notice{Source: world.ID(r.U64()), Type: uint16(r.U8()), Reliable: true}
	n.Payload = r.Take(r.Len())
	return tick, n, r.Err()
}
