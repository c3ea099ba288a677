package protocol

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/worldmesh/worldmesh/internal/base/codec"
)

// Ack tells the server which snapshots a client has applied.
type Ack struct {
	// Seq is the newest, and Receipt is copied from it.
	Seq     uint16
	Receipt uint32
	// Bit n of Bits is set if Seq-n was applied. With no bit set, none has been.
	Bits uint32
}

// Add notes a snapshot that is newer than any before.
func (a *Ack) Add(seq uint16, receipt uint32) {
	*a = Ack{Seq: seq, Receipt: receipt, Bits: a.Bits<<(seq-a.Seq) | 1}
}

// MaxRepeats is how many inputs a datagram holds at most.
const MaxRepeats = 8

// Inputs is the datagram that a client sends on every tick.
type Inputs struct {
	Ack
	// Newest is the sequence number of Items[0], and Seen the tick on screen when it was made.
	Newest, Seen uint16
	// Items[:Count] are the unconfirmed inputs, newest first: each an index and a value.
	Items [MaxRepeats][]byte
	Count int
	// Held has the server repeat Items[0] on every tick until a later input comes. It is the datagram's type,
	// which Read does not see.
	Held bool
	// MayRest is not on the wire: the server sets it for a client with RestCapability.
	MayRest bool
}

// Append appends the datagram.
func (in *Inputs) Append(b []byte) []byte {
	kind := byte(InputsDatagram)
	if in.Held {
		kind = HeldDatagram
	}
	b = codec.AppendU32(codec.AppendU32(codec.AppendU16(append(b, kind), in.Seq), in.Receipt), in.Bits)
	if in.Count == 0 {
		return b
	}
	b = codec.AppendU16(codec.AppendU16(b, in.Newest), in.Seen)
	for i, item := range in.Items[:in.Count] {
		if i > 0 && bytes.Equal(item, in.Items[i-1]) {
			item = nil
		}
		b = codec.AppendBytes(b, item)
	}
	return b
}

// Read decodes the datagram, after its first byte. The items share its memory.
func (in *Inputs) Read(body []byte) error {
	r := codec.NewReader(body)
	in.Ack, in.Count = Ack{Seq: r.U16(), Receipt: r.U32(), Bits: r.U32()}, 0
	if r.Len() > 0 {
		in.Newest, in.Seen = r.U16(), r.U16()
	}
	for ; r.Len() > 0 && in.Count < MaxRepeats; in.Count++ {
		item := r.Bytes()
		if len(item) == 0 {
			if in.Count == 0 {
				return errors.New("the first input repeats nothing")
			}
			item = in.Items[in.Count-1]
		}
		in.Items[in.Count] = item
	}
	return r.Finish()
}

// AppendInputMessage appends the message that carries a reliable input: an index and a value.
func AppendInputMessage(b []byte, seen uint16, item []byte) []byte {
	return append(codec.AppendU16(append(b, InputMessage), seen), item...)
}

// ReadInputMessage reads such a message, after its first byte.
func ReadInputMessage(body []byte) (seen uint16, item []byte, err error) {
	if len(body) < 3 {
		return 0, nil, codec.ErrTruncated
	}
	return binary.LittleEndian.Uint16(body), body[2:], nil
}

// Taken tells a client how far the server has got with the reliable inputs of its connection. It is
// a plain value.
type Taken struct {
	// Count is how many of them the world has taken, or the server has refused as invalid.
	Count uint64
	// Read is sent only if Final is set, as the connection ends. The inputs after that many will
	// never run, and those between Count and Read may have.
	Read  uint64
	Final bool
}

// Message returns the counts as they are sent.
func (t Taken) Message() []byte {
	b := binary.AppendUvarint([]byte{TakenMessage}, t.Count)
	if t.Final {
		b = binary.AppendUvarint(b, t.Read)
	}
	return b
}

// ReadTaken reads such a message, after its first byte.
func ReadTaken(body []byte) (t Taken, err error) {
	r := codec.NewReader(body)
	t.Count = r.Uvarint()
	if t.Final = r.Len() > 0; t.Final {
		t.Read = r.Uvarint()
	}
	return t, r.Err()
}
