package protocol

import (
	"encoding/binary"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
)

// The types of block, which is a record that has its length, so that a client can skip it.
const (
	NoticeBlock Op = OpBlock | iota<<BlockShift
	ValuesBlock
	PartBlock
	BehindBlock
)

// The flags of a part.
const (
	FirstPart = 1 << iota
	LastPart
)

// StateHeaderBytes is the size of a state message without records.
const StateHeaderBytes = 5

// AppendStateHeader begins a state message.
func AppendStateHeader(b []byte, number uint16, tick world.Tick) []byte {
	return codec.AppendU16(codec.AppendU16(append(b, StateMessage), number), uint16(tick))
}

// ReadState reads a state message, after its first byte.
func ReadState(body []byte) (number, tick uint16, records []byte, err error) {
	r := codec.NewReader(body)
	number, tick, records = r.U16(), r.U16(), r.Take(r.Len())
	return number, tick, records, r.Err()
}

// AppendBlock appends a block whose content is one byte and then the rest.
func AppendBlock(b []byte, slot int, op Op, first uint8, rest []byte) []byte {
	b = binary.AppendUvarint(AppendRecordStart(b, slot, op), uint64(1+len(rest)))
	return append(append(b, first), rest...)
}

// AppendEntryStart begins an entry of a values block, which a field's value or difference completes.
func AppendEntryStart(b []byte, field int, isDiff bool) []byte {
	code := uint64(field) << 1
	if isDiff {
		code |= 1
	}
	return binary.AppendUvarint(b, code)
}

// ReadEntryStart reads what AppendEntryStart wrote.
func ReadEntryStart(r *codec.Reader) (field uint64, isDiff bool) {
	code := r.Uvarint()
	return code >> 1, code&1 != 0
}

// SentComponents returns what the number in a values block stands for: Kind.Large, which may be nil,
// and then the components that have a field for clients.
func SentComponents(kind *world.Kind) []*world.Component {
	sent := slices.DeleteFunc(slices.Clone(kind.Declared), func(c *world.Component) bool { return len(c.Sent.Fields) == 0 })
	return append([]*world.Component{kind.Large}, sent...)
}

// RefusedInput returns the message that tells a client why an input was dropped.
func RefusedInput(why error) []byte { return append([]byte{RefusedMessage}, why.Error()...) }
