package transport

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

func (c *connection) readDatagrams() {
	for meter := c.server.newMeter(); ; {
		datagram, err := c.datagrams.ReceiveDatagram(context.Background())
		if err != nil {
			return
		}
		if !meter.allow() {
			_ = c.overLimit("flood", "the client sent more than %d datagrams in a second", meter.perSecond)
			return
		}
		c.receive(datagram)
	}
}

func (c *connection) receive(datagram []byte) {
	if len(datagram) == 0 {
		c.count(session.ErrInvalid, "")
		return
	}
	c.receiving.Lock()
	defer c.receiving.Unlock()
	if c.suspended {
		return
	}
	// The era counts the restarts of the connection. Reading in this order keeps a datagram from before one out of the queue from after it.
	inputQueue := c.binding.InputQueue()
	era := c.era.Load()
	traffic := c.server.options.Traffic
	kind, current := protocol.Era(era).Open(datagram[0])
	held := kind == protocol.HeldDatagram && c.mayRest
	switch {
	case kind != protocol.InputsDatagram && !held && kind != protocol.RelayDatagram, !current && era == 0:
		c.count(session.ErrInvalid, "")
	case !current:
	case kind != protocol.RelayDatagram:
		traffic.InputBytes.Add(uint64(len(datagram)))
		inputs := protocol.Inputs{Held: held, MayRest: c.mayRest}
		if err := inputs.Read(datagram[1:]); err != nil {
			c.count(err, "")
		} else if !c.prove(inputs.Ack, era) && !c.excuse(&inputs.Ack) {
			c.Close(protocol.Refuse(protocol.CodeProtocol, "the client acknowledged a snapshot that it did not receive"))
		} else if inputQueue != nil {
			c.count(inputQueue.ReceiveInputs(&inputs), "input_queue_full")
		}
	case inputQueue != nil:
		traffic.RelayBytes.Add(uint64(len(datagram)))
		c.count(inputQueue.ReceiveRelay(datagram[1:]), "relay_queue_full")
	}
}

// count notes a refused input. full is the reason to give if that was for lack of room.
func (c *connection) count(err error, full string) {
	switch {
	case err == nil:
	case errors.Is(err, session.ErrQueueFull):
		c.server.options.Refused(full)
	default:
		c.server.options.Refused("invalid_input")
		c.server.options.Log.Debug("refused an input", "client", c.carrier.RemoteAddr(), "error", err)
		if c.refusals.allow(time.Now()) {
			c.announce(protocol.RefusedInput(err))
		}
	}
}

// refusalLimit keeps bad inputs from filling the stream with their causes. Any goroutine may use it.
type refusalLimit struct {
	mu    sync.Mutex
	since time.Time
	count int
}

const refusalsPerSecond = 16

func (l *refusalLimit) allow(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.since) >= time.Second {
		l.since, l.count = now, 0
	}
	l.count++
	return l.count <= refusalsPerSecond
}
