package transport

import (
	"context"
	"errors"

	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/wire"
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
		c.count(door.ErrInvalid, "")
		return
	}
	// In this order, a line of a new era cannot be paired with an old one.
	line := c.stay.Line()
	era := c.era.Load()
	traffic := c.server.options.Traffic
	switch kind, current := wire.Era(era).Open(datagram[0]); {
	case kind != wire.InputsDatagram && kind != wire.RelayDatagram, !current && era == 0:
		c.count(door.ErrInvalid, "")
	case !current:
	case kind == wire.InputsDatagram:
		traffic.InputBytes.Add(uint64(len(datagram)))
		var inputs wire.Inputs
		if err := inputs.Read(datagram[1:]); err != nil {
			c.count(err, "")
		} else if !c.prove(inputs.Ack, era) {
			c.Close(wire.Refuse(wire.CodeProtocol, "the client acknowledged a snapshot that it did not receive"))
		} else if line != nil {
			c.count(line.ReceiveInputs(&inputs), "input_queue_full")
		}
	case line != nil:
		traffic.RelayBytes.Add(uint64(len(datagram)))
		c.count(line.ReceiveRelay(datagram[1:]), "relay_queue_full")
	}
}

// count notes a refused input. full is the reason to give if that was for lack of room.
func (c *connection) count(err error, full string) {
	switch {
	case err == nil:
	case errors.Is(err, door.ErrQueueFull):
		c.server.options.Refused(full)
	default:
		c.server.options.Refused("invalid_input")
		c.server.options.Log.Debug("refused an input", "client", c.quic.RemoteAddr(), "error", err)
	}
}
