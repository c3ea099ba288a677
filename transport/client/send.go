package client

import (
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/region/geom"
)

// outbox is what the replica has to say.
type outbox struct {
	// unconfirmed are the last per-tick inputs, oldest first. The last unsent of them are new.
	unconfirmed []sentInput
	unsent      int
	next        uint16
	seen        uint16
	// unacknowledged counts the snapshots since the last datagram.
	unacknowledged      int
	messages, datagrams [][]byte
	buffer              []byte
	// sentAt is when the last datagram of inputs went.
	sentAt time.Time

	schedule     schedule
	hold         hold
	leastLatency time.Duration
	prediction
}

type sentInput struct {
	Input
	seq    uint16
	at     time.Time
	timing timing
	// predicted is where the input was expected to leave the avatar.
	predicted geom.Body
}

const (
	// maxUnconfirmed bounds the memory of inputs while the server is silent.
	maxUnconfirmed = 128
	// ackEvery is how many snapshots may go by without an input to carry their acknowledgement.
	ackEvery = 3
)

// Send encodes and sends an input. Send one that is not reliable once a tick.
func (r *Replica) Send(name string, value any) error {
	in, err := r.Encode(name, value)
	if err != nil {
		return err
	}
	return r.send(in)
}

// SendInput is Send for an input that is already encoded. One that was encoded for another build of
// the game is sent by its name and those of its fields. If it would mean something else now, or
// there is no room for it, it goes to Handlers.Undelivered.
func (r *Replica) SendInput(in Input) {
	adapted, err := r.adapt(in)
	if err == nil {
		err = r.send(adapted)
	}
	if err != nil {
		r.undelivered(in, err)
	}
}

func (r *Replica) send(in Input) error {
	if in.reliable {
		return r.queueReliable(in)
	}
	if r.outbox.hold.offer(in, r.AtRest()) {
		r.queue(in)
	}
	return nil
}

// queue numbers and predicts a per-tick input.
func (r *Replica) queue(in Input) {
	o := &r.outbox
	if len(o.unconfirmed) == maxUnconfirmed {
		o.unconfirmed = slices.Delete(o.unconfirmed, 0, 1)
	}
	o.unconfirmed = append(o.unconfirmed, sentInput{Input: in, seq: o.next, timing: timing{tick: o.schedule.tick}, predicted: o.advance(in)})
	o.next, o.unsent, o.seen = o.next+1, min(o.unsent+1, len(o.unconfirmed)), r.seen()
}

// Relay sends up to 400 bytes, such as an emote or a frame of voice, to the players who see the
// avatar. They may be lost, and the server drops what is over 8 kB a second.
func (r *Replica) Relay(data []byte) error {
	if len(data) == 0 || len(data) > protocol.MaxRelay {
		return fmt.Errorf("a relayed message has %d bytes: it must have from 1 to %d", len(data), protocol.MaxRelay)
	}
	r.outbox.datagrams = append(r.outbox.datagrams, append([]byte{protocol.RelayDatagram}, data...))
	return nil
}

// flush hands over all that is waiting to be sent at now: datagrams, and messages for the stream.
// The functions must not keep their argument.
func (r *Replica) flush(now time.Time, datagram, message func([]byte)) {
	o := &r.outbox
	for _, m := range o.messages {
		message(m)
	}
	r.flushReliable(message)
	for _, d := range o.datagrams {
		r.era.Stamp(d)
		datagram(d)
	}
	o.messages, o.datagrams = o.messages[:0], o.datagrams[:0]
	pause := time.Duration(pauseTicks * float64(r.Period()) / r.Speed())
	if o.hold.release(now, pause) {
		r.queue(o.hold.last)
	}
	// At rest there are no snapshots whose acknowledgements would repeat a lost input.
	repeat := r.AtRest() && len(o.unconfirmed) > 0 && now.Sub(o.sentAt) > pause && !r.clock.silent(now)
	if !repeat && o.unsent == 0 && o.unacknowledged < ackEvery && (o.unacknowledged == 0 || !r.header.Incomplete) {
		return
	}
	for i := range o.unsent {
		in := &o.unconfirmed[len(o.unconfirmed)-1-i]
		in.at, in.timing.lead = now, in.timing.tick-o.schedule.expected(now)
	}
	// More new inputs than a datagram holds go in several, oldest first.
	for {
		o.unsent = max(o.unsent-protocol.MaxRepeats, 0)
		datagram(r.inputsDatagram(o.unconfirmed[:len(o.unconfirmed)-o.unsent]))
		if o.unsent == 0 {
			break
		}
	}
	o.unacknowledged, o.sentAt = 0, now
}

func (r *Replica) inputsDatagram(inputs []sentInput) []byte {
	o := &r.outbox
	d := protocol.Inputs{Ack: r.ack, Seen: o.seen, Count: min(len(inputs), protocol.MaxRepeats)}
	d.Held = o.hold.held && o.unsent == 0 && d.Count > 0
	for age := range d.Count {
		d.Items[age] = inputs[len(inputs)-1-age].item
		d.Newest = inputs[len(inputs)-1].seq
	}
	o.buffer = d.Append(o.buffer[:0])
	r.era.Stamp(o.buffer)
	return o.buffer
}

// confirmInputs lets go of the inputs that the newest snapshot says the avatar has had.
func (r *Replica) confirmInputs(moved bool, now time.Time) {
	o, n := &r.outbox, 0
	for r.header.HasInput && n < len(o.unconfirmed)-o.unsent && !protocol.After(o.unconfirmed[n].seq, r.header.Input) {
		latency := now.Sub(o.unconfirmed[n].at)
		if o.leastLatency == 0 || latency < o.leastLatency {
			o.leastLatency = latency
		}
		if r.handlers.Confirm != nil {
			r.handlers.Confirm(latency)
		}
		n++
	}
	if n < len(o.unconfirmed)-o.unsent {
		o.schedule.missing(o.unconfirmed[n].timing, float64(r.tick))
	}
	if n > 0 {
		o.schedule.confirmed(o.unconfirmed[n-1].timing, float64(r.tick))
	}
	r.reconcile(o.unconfirmed[:n], o.unconfirmed[n:], moved)
	o.unconfirmed = slices.Delete(o.unconfirmed, 0, n)
}
