package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Format is the version of the layout of a batch and of an Index. docs/replay.md has that of a batch.
const Format = 1

// Encoder makes the batches of one stream. A batch is consecutive ticks of one node, and builds on the
// batch before unless it is a keyframe. One goroutine at a time may use it.
type Encoder struct {
	nodes  []grid.NodeID
	inputs inputEncoder
}

// Begin appends the head of a batch. The first batch must be a keyframe, as must one after missing ticks.
func (e *Encoder) Begin(b []byte, first world.Tick, keyframe bool) []byte {
	if keyframe {
		e.nodes = nil
		e.inputs.reset()
	}
	return binary.AppendUvarint(codec.AppendBool(append(b, Format), keyframe), uint64(first))
}

// Add appends the next tick, as the shares of the node's regions. It keeps none of their memory.
func (e *Encoder) Add(b []byte, shares []*Share) []byte {
	var whole Share
	for _, s := range shares {
		whole.Hash, whole.Entries = whole.Hash+s.Hash, append(whole.Entries, s.Entries...)
		whole.Logins, whole.Logouts = append(whole.Logins, s.Logins...), append(whole.Logouts, s.Logouts...)
	}
	if !slices.Equal(e.nodes, shares[0].Nodes) {
		e.nodes, whole.Nodes = shares[0].Nodes, shares[0].Nodes
	}
	b = codec.AppendList(codec.AppendU64(b, whole.Hash), whole.Nodes, func(b []byte, node *grid.NodeID) []byte { return codec.AppendU64(b, *node) })
	b = codec.AppendList(b, whole.Logins, func(b []byte, l *Login) []byte { return codec.AppendBytes(codec.AppendBytes(b, l.Name), l.Record) })
	b = codec.AppendList(b, whole.Logouts, func(b []byte, l *Logout) []byte { return codec.AppendU64(codec.AppendU64(b, l.Avatar), l.Hash) })
	return e.inputs.append(codec.AppendBytes(b, whole.Entries), shares)
}

// Decoder reads the batches of one stream, from a keyframe on. One goroutine at a time may use it.
type Decoder struct {
	// next is zero before the first keyframe.
	next   world.Tick
	nodes  []grid.NodeID
	inputs inputDecoder
}

// Decode returns a share for each tick of a batch. They share its memory.
func (d *Decoder) Decode(batch []byte) (shares []*Share, err error) {
	r := codec.NewReader(batch)
	first, keyframe := readHead(&r)
	if keyframe {
		*d = Decoder{next: first}
	} else if first != d.next {
		r.Fail(errors.New("a batch does not follow from the one before"))
	}
	for ; r.Len() > 0; d.next++ {
		s := &Share{Tick: d.next, Hash: r.U64()}
		if nodes := codec.ReadList(&r, func(r *codec.Reader) grid.NodeID { return grid.NodeID(r.U64()) }); nodes != nil {
			d.nodes = nodes
		}
		s.Logins = codec.ReadList(&r, func(r *codec.Reader) Login { return Login{string(r.Bytes()), r.Bytes()} })
		s.Logouts = codec.ReadList(&r, func(r *codec.Reader) Logout { return Logout{readID(r), r.U64()} })
		s.Nodes, s.Entries = d.nodes, r.Bytes()
		s.Inputs = d.inputs.read(&r)
		shares = append(shares, s)
	}
	if r.Err() != nil {
		return nil, r.Err()
	}
	return shares, nil
}

func readHead(r *codec.Reader) (first world.Tick, keyframe bool) {
	if format := r.U8(); format != Format {
		r.Fail(fmt.Errorf("a batch has format %d, and this program reads format %d", format, Format))
	}
	keyframe = r.Bool()
	return world.Tick(r.Uvarint()), keyframe
}

// After returns the shares of a stream that come after a tick. With an error, it returns those before the damage.
func After(batches [][]byte, tick world.Tick) (shares []*Share, err error) {
	// A stream that has been trimmed may begin with batches whose keyframe is gone.
	start := len(batches)
	for i, batch := range batches {
		r := codec.NewReader(batch)
		if first, keyframe := readHead(&r); r.Err() != nil && i < start || keyframe && (first <= tick+1 || i < start) {
			start = i
		}
	}
	var d Decoder
	for _, batch := range batches[start:] {
		decoded, err := d.Decode(batch)
		if err != nil {
			return shares, err
		}
		shares = append(shares, slices.DeleteFunc(decoded, func(s *Share) bool { return s.Tick <= tick })...)
	}
	return shares, nil
}
