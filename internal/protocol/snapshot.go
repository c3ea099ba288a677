package protocol

import (
	"encoding/binary"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Header starts every snapshot datagram, so that each decodes alone.
type Header struct {
	Seq     uint16
	Receipt uint32
	Tick    uint16
	// Incomplete is set if the server had more to say about this tick than the datagram holds.
	Incomplete bool
	// Teleports counts the avatar's own teleports, modulo 8.
	Teleports uint8
	// Input is the last input that the avatar has had, if HasInput is set.
	HasInput bool
	Input    uint16
	// Slowdown is how far game time is behind real time, in 256ths of the normal rate.
	Slowdown uint8
	// State is the number of a state message that the snapshot must not be applied without, if HasState is set.
	HasState bool
	State    uint16
	// Pos, Vel (per second) and Yaw are the avatar's. Other positions are relative to Pos.
	Pos, Vel world.Point
	Yaw      world.Angle
}

const (
	headerIncomplete = 1 << iota
	headerInput
	headerSlowdown
	headerHeight
	headerState
	headerTeleportsShift = 5

	seqAt, receiptAt, tickAt, flagsAt = 1, 3, 7, 9
)

// Append appends the header.
func (h *Header) Append(b []byte) []byte {
	start := len(b)
	b = codec.AppendU16(codec.AppendU32(codec.AppendU16(append(b, SnapshotDatagram), h.Seq), h.Receipt), h.Tick)
	b = append(b, 0)
	flags := h.Teleports << headerTeleportsShift
	if h.Incomplete {
		flags |= headerIncomplete
	}
	if h.HasInput {
		flags, b = flags|headerInput, codec.AppendU16(b, h.Input)
	}
	if h.Slowdown != 0 {
		flags, b = flags|headerSlowdown, append(b, h.Slowdown)
	}
	if h.HasState {
		flags, b = flags|headerState, codec.AppendU16(b, h.State)
	}
	b = appendPair(appendPair(b, h.Pos.X, h.Pos.Y), h.Vel.X, h.Vel.Y)
	if h.Pos.Z != 0 || h.Vel.Z != 0 {
		flags, b = flags|headerHeight, appendPair(b, h.Pos.Z, h.Vel.Z)
	}
	b[start+flagsAt] = flags
	return codec.AppendU16(b, uint16(h.Yaw))
}

// Read decodes a header, after the datagram's first byte.
func (h *Header) Read(r *codec.Reader) {
	*h = Header{Seq: r.U16(), Receipt: r.U32(), Tick: r.U16()}
	flags := r.U8()
	h.Incomplete, h.Teleports = flags&headerIncomplete != 0, flags>>headerTeleportsShift
	if h.HasInput = flags&headerInput != 0; h.HasInput {
		h.Input = r.U16()
	}
	if flags&headerSlowdown != 0 {
		h.Slowdown = r.U8()
	}
	if h.HasState = flags&headerState != 0; h.HasState {
		h.State = r.U16()
	}
	h.Pos.X, h.Pos.Y, h.Vel.X, h.Vel.Y = r.Varint(), r.Varint(), r.Varint(), r.Varint()
	if flags&headerHeight != 0 {
		h.Pos.Z, h.Vel.Z = r.Varint(), r.Varint()
	}
	h.Yaw = world.Angle(r.U16())
}

// MarkIncomplete sets Header.Incomplete in an encoded snapshot.
func MarkIncomplete(snapshot []byte) { snapshot[flagsAt] |= headerIncomplete }

// SeqOf returns Header.Seq of an encoded snapshot.
func SeqOf(snapshot []byte) uint16 { return binary.LittleEndian.Uint16(snapshot[seqAt:]) }

// TickOf returns Header.Tick of an encoded snapshot.
func TickOf(snapshot []byte) uint16 { return binary.LittleEndian.Uint16(snapshot[tickAt:]) }

// SetReceipt sets Header.Receipt in an encoded snapshot.
func SetReceipt(snapshot []byte, receipt uint32) {
	binary.LittleEndian.PutUint32(snapshot[receiptAt:], receipt)
}

// Op is the second part of a record, after its slot: what it does, and which parts follow.
type Op uint8

// What a record does.
const (
	OpUpdate Op = iota
	OpSpawn
	OpDespawn
	OpBlock
	OpMask Op = 3
)

// The flags of an update or a spawn. A despawn has its reason in their place, and a block its type.
const (
	HasMotion Op = 4 << iota
	IsMoving
	HasHeight
	HasFields
	IsMine
	// HasMore ends the record with a length and bytes that are for a later client.
	HasMore
	ReasonShift = 2
	BlockShift  = 2
)

// AppendRecordStart appends a record's slot and op. The op is the last byte.
func AppendRecordStart(b []byte, slot int, op Op) []byte {
	return append(binary.AppendUvarint(b, uint64(slot)), byte(op))
}

// Motion is a keyframe, encoded as far as it is the same for every viewer. It is a plain value.
type Motion struct {
	pos world.Point
	// move has the moveSize bytes of the move on the ground, which are none if that is zero.
	move     uint64
	climb    int32
	yaw      world.Angle
	moveSize uint8
}

// Set takes where an entity is, its move per tick, which is at most world.MaxMaxStep, and its yaw.
func (m *Motion) Set(pos, vel world.Point, yaw world.Angle) {
	*m = Motion{pos: pos, climb: int32(vel.Z), yaw: yaw}
	if vel.X != 0 || vel.Y != 0 {
		move, size := shortPair(zigzag(vel.X), zigzag(vel.Y))
		m.move, m.moveSize = move, uint8(size)
	}
}

// Flags says which parts Append writes for an avatar at origin.
func (m *Motion) Flags(origin *world.Point) Op {
	flags := HasMotion
	if m.moveSize != 0 {
		flags |= IsMoving
	}
	if m.hasHeight(origin) {
		flags |= HasHeight
	}
	return flags
}

func (m *Motion) hasHeight(origin *world.Point) bool { return m.pos.Z != origin.Z || m.climb != 0 }

// Append appends the motion for an avatar at origin.
func (m *Motion) Append(b []byte, origin *world.Point) []byte {
	b = appendPair(b, m.pos.X-origin.X, m.pos.Y-origin.Y)
	b = binary.LittleEndian.AppendUint64(b, m.move)[:len(b)+int(m.moveSize)]
	if m.hasHeight(origin) {
		b = appendPair(b, m.pos.Z-origin.Z, int64(m.climb))
	}
	return codec.AppendU16(b, uint16(m.yaw))
}

// ReadMotion reads what Motion.Append wrote.
func ReadMotion(r *codec.Reader, op Op) (offset, vel world.Point, yaw world.Angle) {
	offset.X, offset.Y = r.Varint(), r.Varint()
	if op&IsMoving != 0 {
		vel.X, vel.Y = r.Varint(), r.Varint()
	}
	if op&HasHeight != 0 {
		offset.Z, vel.Z = r.Varint(), r.Varint()
	}
	return offset, vel, world.Angle(r.U16())
}

// appendPair appends two zigzag varints.
func appendPair(b []byte, x, y int64) []byte {
	ux, uy := zigzag(x), zigzag(y)
	if (ux|uy)>>28 != 0 {
		return binary.AppendUvarint(binary.AppendUvarint(b, ux), uy)
	}
	pair, size := shortPair(ux, uy)
	return binary.LittleEndian.AppendUint64(b, pair)[:len(b)+size]
}

func zigzag(x int64) uint64 { return uint64(x<<1 ^ x>>63) }

// shortPair returns the bytes of two uvarints of up to 28 bits. Coordinates vary in length at random, which defeats
// the branch predictor in the usual loop, so it does not branch.
func shortPair(x, y uint64) (pair uint64, size int) {
	// Each half of a word is spread into groups of seven bits, and a byte continues if any above it is not zero.
	v := x | y<<32
	v = v&0x7f0000007f | v<<1&0x7f0000007f00 | v<<2&0x7f0000007f0000 | v<<3&0x7f0000007f000000
	used := (v + 0x7f7f7f7f7f7f7f7f) & 0x8080808080808080
	more := used>>8&0x80808000808080 | used>>16&0x808000008080 | used>>24&0x8000000080
	counts := (more >> 7) * 0x0101010101010101 // byte n is the sum of the first n+1
	sizeX := 1 + counts>>24&0xff
	v |= more
	return v&0xffffffff | v>>32<<(8*sizeX&63), int(2 + counts>>56)
}
