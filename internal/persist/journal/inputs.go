package journal

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Most players send one input a tick, and mostly the same as before. So each avatar gets a slot, which
// remembers its last input, and a tick lists only the slots that do something other than this: one that had
// exactly one input on the tick before has it again, and any other has none.

const (
	// inputHead is the type and the lag, which a slot keeps before the payload.
	inputHead = 2
	// maxPatched is the longest input whose changed bytes fit a mask.
	maxPatched = 63
	// manyInputs is the count from which the rest follows as a number of its own.
	manyInputs = 3
)

var errInputs = errors.New("the players' inputs make no sense")

type slot struct {
	avatar  world.ID
	last    []byte
	repeats bool
}

type inputEncoder struct {
	slots   []slot
	indexOf map[world.ID]int
	// taken has each slot's inputs of the tick, and next is scratch memory.
	taken [][]Input
	next  []byte
}

func (e *inputEncoder) reset() {
	e.slots, e.taken, e.indexOf = nil, e.taken[:0], make(map[world.ID]int, len(e.indexOf))
}

func (e *inputEncoder) append(b []byte, shares []*Share) []byte {
	known := len(e.slots)
	for _, s := range shares {
		for rest := s.Inputs; len(rest) > 0; {
			n, avatar := 1, rest[0].Avatar
			for n < len(rest) && rest[n].Avatar == avatar {
				n++
			}
			i, has := e.indexOf[avatar]
			if !has {
				i = len(e.slots)
				e.indexOf[avatar], e.slots, e.taken = i, append(e.slots, slot{avatar: avatar}), append(e.taken, nil)
			}
			e.taken[i], rest = rest[:n], rest[n:]
		}
	}
	b = codec.AppendList(b, e.slots[known:], func(b []byte, s *slot) []byte { return codec.AppendU64(b, s.avatar) })
	listed := -1
	for i, inputs := range e.taken {
		s := &e.slots[i]
		if e.taken[i] = nil; s.repeats && len(inputs) == 1 && s.is(&inputs[0]) || !s.repeats && len(inputs) == 0 {
			continue
		}
		if b = binary.AppendUvarint(b, uint64((i-listed)<<2|min(len(inputs), manyInputs))); len(inputs) >= manyInputs {
			b = binary.AppendUvarint(b, uint64(len(inputs)-manyInputs))
		}
		for j := range inputs {
			e.next = append(append(e.next[:0], inputs[j].Type, inputs[j].Lag), inputs[j].Payload...)
			b, s.last = appendChange(b, s.last, e.next), append(s.last[:0], e.next...)
		}
		listed, s.repeats = i, len(inputs) == 1
	}
	return append(b, 0)
}

func (s *slot) is(input *Input) bool {
	return s.last[0] == input.Type && s.last[1] == input.Lag && bytes.Equal(s.last[inputHead:], input.Payload)
}

// appendChange appends either a mask and the bytes that differ, or a length and all of them.
func appendChange(b, last, next []byte) []byte {
	if len(last) != len(next) || len(next) > maxPatched {
		return append(binary.AppendUvarint(b, uint64(len(next))<<1|1), next...)
	}
	var mask uint64
	for i := range next {
		if next[i] != last[i] {
			mask |= 1 << i
		}
	}
	b = binary.AppendUvarint(b, mask<<1)
	for i := range next {
		if next[i] != last[i] {
			b = append(b, next[i])
		}
	}
	return b
}

type inputDecoder struct{ slots []slot }

func (d *inputDecoder) read(r *codec.Reader) (inputs []Input) {
	d.slots = append(d.slots, codec.ReadList(r, func(r *codec.Reader) slot { return slot{avatar: readID(r)} })...)
	for at := 0; ; at++ {
		code, listed := r.Uvarint(), len(d.slots)
		if step := code >> 2; code != 0 && (step == 0 || step > uint64(len(d.slots)-at)) {
			r.Fail(errInputs)
			return nil
		} else if code != 0 {
			listed = at + int(step) - 1
		}
		for ; at < listed; at++ {
			if d.slots[at].repeats {
				inputs = append(inputs, d.slots[at].input())
			}
		}
		if code == 0 {
			return inputs
		}
		s, count := &d.slots[at], int(code&3)
		if count == manyInputs {
			count += r.Count()
		}
		for range count {
			if s.last = readChange(r, s.last); len(s.last) < inputHead || r.Err() != nil {
				r.Fail(errInputs)
				return nil
			}
			inputs = append(inputs, s.input())
		}
		s.repeats = count == 1
	}
}

func (s *slot) input() Input { return Input{s.avatar, s.last[0], s.last[1], s.last[inputHead:]} }

// readChange leaves last as it is, since earlier inputs share it.
func readChange(r *codec.Reader, last []byte) []byte {
	code := r.Uvarint()
	if code&1 != 0 {
		return r.Take(int(min(code>>1, uint64(r.Len()+1))))
	}
	mask := code >> 1
	if len(last) > maxPatched || mask>>len(last) != 0 {
		return nil
	}
	next := bytes.Clone(last)
	for i := range next {
		if mask>>i&1 != 0 {
			next[i] = r.U8()
		}
	}
	return next
}
