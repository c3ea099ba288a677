package transport

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// window keeps regions from ever blocking on a client.
//
// quic-go blocks a sender once 32 datagrams are queued, and does not say how many are. But a
// snapshot that the client has received has left the queue, with all before it. Each carries a
// random receipt that its acknowledgement must repeat, so a client cannot claim one falsely.
//
// It counts snapshots itself, since their own numbers have gaps and start again with each era.
// The low byte of a receipt is that count.
type window struct {
	// sent counts the snapshots, and proven those up to the newest that the client is known to have.
	sent, proven atomic.Uint32
	// probing is set while a goroutine is sending a snapshot that may block.
	probing atomic.Bool
	// newest is the acknowledgement behind proven, and newestEra its era. The reader owns them.
	newest    protocol.Ack
	newestEra uint32
	seals     [maxUnproven]atomic.Uint32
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

// seal ties a receipt to its snapshot's number.
func seal(seq uint16, receipt uint32) uint32 { return receipt ^ uint32(seq)<<16 }

// SendSnapshot implements replication.Sink.
func (c *connection) SendSnapshot(datagram []byte) {
	if c.admitSnapshot(datagram) {
		c.transmit(datagram)
	}
}

func (c *connection) transmit(datagram []byte) {
	// quic-go adds an ACK that is not yet due only to a packet with stream data in it, so one
	// byte of padding saves a packet of its own on every tick.
	c.out.pad()
	_ = c.datagrams.SendDatagram(datagram) // the readers notice a closed connection
	if rand.Uint32()%sendGroup == 0 {
		runtime.Gosched()
	}
}

// admitSnapshot numbers a snapshot, and reports whether QUIC's queue has room for it. If not, it is
// dropped or sent as a probe.
func (c *connection) admitSnapshot(datagram []byte) bool {
	count, random := c.sent.Load()+1, rand.Uint32()
	unproven := count - c.proven.Load()
	if unproven > safeUnproven && c.isDownloading() {
		return false // the client cannot acknowledge anything before it has its welcome and its values
	}
	if unproven >= maxUnproven {
		c.Close(protocol.Refuse(protocol.CodeTooSlow, "the client has stopped acknowledging snapshots"))
		return false
	}
	receipt := random - random%maxUnproven + count%maxUnproven
	protocol.SetReceipt(datagram, receipt)
	protocol.Era(c.era.Load()).Stamp(datagram)
	c.seals[count%maxUnproven].Store(seal(protocol.SeqOf(datagram), receipt))
	c.sent.Store(count)
	switch {
	case unproven <= safeUnproven:
		return true
	case c.probing.CompareAndSwap(false, true):
		go func(probe []byte) {
			_ = c.datagrams.SendDatagram(probe)
			c.probing.Store(false)
		}(bytes.Clone(datagram))
	default:
		c.server.options.Traffic.DroppedSnapshots.Add(1)
	}
	return false
}

// prove reports whether an acknowledgement is honest.
func (w *window) prove(ack protocol.Ack, era uint32) bool {
	if ack.Bits == 0 || w.newest.Bits != 0 && w.newestEra == era && !protocol.After(ack.Seq, w.newest.Seq) {
		return true
	}
	proven := w.proven.Load()
	ahead := (ack.Receipt - proven) % maxUnproven
	if ahead > w.sent.Load()-proven || w.seals[ack.Receipt%maxUnproven].Load() != seal(ack.Seq, ack.Receipt) {
		return false
	}
	w.newest, w.newestEra = ack, era
	w.proven.Store(proven + ahead)
	return true
}

// SendMessage implements replication.Sink.
func (c *connection) SendMessage(message []byte) {
	traffic := c.server.options.Traffic
	switch {
	case message[0] == protocol.StateMessage:
		c.announce(message)
		written, waiting := c.out.progress()
		c.awaitedEnd.Store(written + waiting)
	case message[0] == protocol.QueueMessage:
		c.sendQueued(message)
	case message[0] == protocol.TransferMessage:
		traffic.Invitations.Add(1)
		c.announce(message)
	case message[0]&protocol.Droppable == 0:
		c.announce(message)
	case c.out.offer(append([]byte{protocol.NoticeMessage}, message[1:]...)):
		traffic.MessageBytes.Add(uint64(len(message)))
	default:
		traffic.DroppedNotices.Add(1)
	}
}

// announce sends a message that must arrive.
func (c *connection) announce(message []byte) {
	c.server.options.Traffic.MessageBytes.Add(uint64(len(message)))
	c.out.post(message)
}
