package transport

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync/atomic"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/wire"
)

// window keeps regions from ever blocking on a client.
//
// quic-go blocks a sender once 32 datagrams are queued, and does not say how many are. But a
// snapshot that the client has received has left the queue, with all before it. Each carries a
// random receipt that its acknowledgement must repeat, so a client cannot claim one falsely.
type window struct {
	// sent and proven are the newest snapshot, and the newest that the client is known to have.
	sent, proven atomic.Uint32
	// probing is set while a goroutine is sending a snapshot that may block.
	probing  atomic.Bool
	receipts [maxUnproven]atomic.Uint32
}

const (
	// safeUnproven leaves room in quic-go's queue for a probe that is out of order.
	safeUnproven = 30
	// sendGroup is how many snapshots are queued, on average, before their connections get to
	// run, which is then while what was just touched of them is still in the cache.
	sendGroup = 16
	// maxUnproven is reached after about half a minute without an acknowledgement.
	maxUnproven = 256
)

// padding is an empty frame. quic-go adds an ACK that is not yet due only to a packet with stream
// data in it, so this one byte saves a packet of its own on every tick.
var padding = []byte{0}

// SendSnapshot implements view.Sink.
func (c *connection) SendSnapshot(datagram []byte) {
	seq, receipt := wire.SeqOf(datagram), rand.Uint32()
	unproven := seq - uint16(c.proven.Load())
	if unproven >= maxUnproven {
		c.Close(wire.Refuse(wire.CodeTooSlow, "the client has stopped acknowledging snapshots"))
		return
	}
	wire.SetReceipt(datagram, receipt)
	c.receipts[seq%maxUnproven].Store(receipt)
	c.sent.Store(uint32(seq))
	switch {
	case unproven <= safeUnproven:
		_ = c.write(padding)              // without it, the ACK only travels alone
		_ = c.quic.SendDatagram(datagram) // the readers notice a closed connection
		if receipt%sendGroup == 0 {
			runtime.Gosched()
		}
	case c.probing.CompareAndSwap(false, true):
		go func(probe []byte) {
			_ = c.quic.SendDatagram(probe)
			c.probing.Store(false)
		}(bytes.Clone(datagram))
	default:
		c.server.options.Traffic.DroppedSnapshots.Add(1)
	}
}

// prove reports whether an acknowledgement is honest.
func (w *window) prove(ack wire.Ack) bool {
	if ack.Bits == 0 || !wire.After(ack.Seq, uint16(w.proven.Load())) {
		return true
	}
	proven := uint16(w.proven.Load())
	if ack.Seq-proven > uint16(w.sent.Load())-proven || w.receipts[ack.Seq%maxUnproven].Load() != ack.Receipt {
		return false
	}
	w.proven.Store(uint32(ack.Seq))
	return true
}

// SendMessage implements view.Sink. A reliable message cannot be dropped, so a client that has no
// room for it is.
func (c *connection) SendMessage(message []byte) {
	c.server.options.Traffic.MessageBytes.Add(uint64(len(message)))
	if errors.Is(c.write(wire.AppendFrame(nil, message)), quic.ErrWouldBlock) {
		c.Close(wire.Refuse(wire.CodeTooSlow, "the client has stopped reading its stream"))
	}
}

func (c *connection) write(frame []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.stream.TryWriteAll(frame)
}
