package transport

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// carrier, datagrams and stream are what raw QUIC, WebTransport and WebSocket have in common.
type (
	carrier interface {
		// Context ends with the connection.
		Context() context.Context
		RemoteAddr() net.Addr
		// Received grows while the client is heard from.
		Received() uint64
		// admitted is called once the client has logged in.
		admitted()
		// hungUp reports whether a stream's error, though no net.ErrClosed, means that the client has gone.
		hungUp(err error) bool
		// dismiss tells the client why, and ends the connection. It blocks.
		dismiss(c *connection, why *protocol.Refusal)
	}
	datagrams interface {
		SendDatagram([]byte) error
		ReceiveDatagram(context.Context) ([]byte, error)
	}
	stream interface {
		io.ReadWriter
		SetReadDeadline(time.Time) error
	}
)

// rawQUIC is the carrier of native clients.
type rawQUIC struct{ *quic.Conn }

func (q rawQUIC) Received() uint64 { return q.ConnectionStats().PacketsReceived }
func (rawQUIC) admitted()          {}
func (rawQUIC) hungUp(error) bool  { return false }
