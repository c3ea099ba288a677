package client

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// Transport says what carries a client's connections. As text it is "quic" or "websocket".
type Transport uint8

// The transports. WebSocket needs no UDP, but a lost packet holds up all that follow it.
const (
	QUIC Transport = iota
	WebSocket
)

var transportNames = []string{QUIC: "quic", WebSocket: "websocket"}

// MarshalText implements encoding.TextMarshaler.
func (t Transport) MarshalText() ([]byte, error) {
	if int(t) >= len(transportNames) {
		return nil, fmt.Errorf("there is no transport %d", t)
	}
	return []byte(transportNames[t]), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Transport) UnmarshalText(text []byte) error {
	i := slices.Index(transportNames, string(text))
	if i < 0 {
		return fmt.Errorf("there is no transport %q: use quic or websocket", text)
	}
	*t = Transport(i)
	return nil
}

// connection is one of either transport. Its Read and Write are those of the stream.
type connection interface {
	// Context ends with the connection.
	Context() context.Context
	SendDatagram([]byte) error
	ReceiveDatagram(context.Context) ([]byte, error)
	// Received grows while the server is heard from.
	Received() uint64
	roundTrip() time.Duration
	close(code protocol.Code, reason string)

	openStream() error
	io.ReadWriter
	SetReadDeadline(time.Time) error
	// TryWrite writes as much as it can without blocking, and returns how much that was.
	TryWrite([]byte) int
	// acknowledge follows datagrams that were sent while the stream had nothing to send.
	acknowledge()
}

type quicConnection struct {
	*quic.Conn
	stream *quic.Stream
}

func (q *quicConnection) Received() uint64         { return q.ConnectionStats().PacketsReceived }
func (q *quicConnection) roundTrip() time.Duration { return q.ConnectionStats().SmoothedRTT }

func (q *quicConnection) close(code protocol.Code, reason string) {
	_ = q.CloseWithError(quic.ApplicationErrorCode(code), reason) // it cannot fail
}

func (q *quicConnection) openStream() (err error) {
	q.stream, err = q.OpenStreamSync(q.Context())
	return err
}

func (q *quicConnection) Read(p []byte) (int, error)        { return q.stream.Read(p) }
func (q *quicConnection) Write(p []byte) (int, error)       { return q.stream.Write(p) }
func (q *quicConnection) SetReadDeadline(t time.Time) error { return q.stream.SetReadDeadline(t) }

// streamChunk is well within the server's receive window.
const streamChunk = 4 << 10

func (q *quicConnection) TryWrite(p []byte) (n int) {
	for chunk := range slices.Chunk(p, streamChunk) {
		if q.stream.TryWriteAll(chunk) != nil {
			break
		}
		n += len(chunk)
	}
	return n
}

var oneByte = []byte{0}

// acknowledge saves both ends a packet on every tick. quic-go adds an ACK that is not yet due only if
// a stream wants to send. This makes one want to, and lets it send nothing.
func (q *quicConnection) acknowledge() {
	_, _ = q.stream.WriteWithLimit(oneByte, func(int) int { return 0 })
}
