package recording

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Tick is all that entered the world on one tick, and the world hash at its end. It has no trace
// of a layout, and belongs to whoever read it.
type Tick struct {
	Number  world.Tick
	Hash    uint64
	Genesis bool
	Steps   []string
	Joins   []tickio.Join
	Leaves  []world.ID
	// Inputs are grouped by avatar.
	Inputs  []Input
	Replies []world.Event
}

// Input is a tickio.PlayerInput whose avatar is named by id, since a handle means something to one region
// only. It belongs to its Tick.
type Input struct {
	ID world.ID
	tickio.PlayerInput
}

// The tags of entries. A tick's entries are those of all regions, back to back.
const (
	genesisEntry = 'G'
	stepEntry    = 'S'
	joinEntry    = 'J'
	leaveEntry   = 'L'
	inputEntry   = 'I'
	replyEntry   = 'R'
)

// appendInput appends a region's entries. Far-log entries come from inside the world, and relayed
// messages do not change it.
func appendInput(b []byte, in *tickio.Input, f *frame.Frame) []byte {
	rules := f.Rules()
	if in.Genesis {
		b = append(b, genesisEntry)
	}
	for _, name := range in.Steps {
		b = codec.AppendBytes(append(b, stepEntry), name)
	}
	for i := range in.Joins {
		b = appendJoin(append(b, joinEntry), &in.Joins[i], rules)
	}
	for _, avatar := range in.Leaves {
		b = codec.AppendU64(append(b, leaveEntry), avatar)
	}
	for i := range in.Inputs {
		input := &in.Inputs[i]
		avatar := input.Landing
		if input.Avatar != 0 {
			avatar = f.Row(input.Avatar).Head().ID
		}
		b = append(codec.AppendU64(append(b, inputEntry), avatar), input.Type, input.Lag)
		b = append(b, input.Payload...)
	}
	for i := range in.Replies {
		b = appendReply(append(b, replyEntry), &in.Replies[i])
	}
	return b
}

func appendTick(b []byte, number world.Tick, hash uint64, entries []byte) []byte {
	return codec.AppendBytes(codec.AppendU64(codec.AppendU64(b, number), hash), entries)
}

func readTick(r *codec.Reader, rules *world.Rules) *Tick {
	t := &Tick{Number: world.Tick(r.U64()), Hash: r.U64()}
	entries := codec.NewReader(r.Bytes())
	for entries.Len() > 0 {
		switch tag := entries.U8(); tag {
		case genesisEntry:
			t.Genesis = true
		case stepEntry:
			t.Steps = append(t.Steps, string(entries.Bytes()))
		case joinEntry:
			t.Joins = append(t.Joins, readJoin(&entries, rules))
		case leaveEntry:
			t.Leaves = append(t.Leaves, readID(&entries))
		case inputEntry:
			input := Input{readID(&entries), tickio.PlayerInput{Type: entries.U8(), Lag: entries.U8()}}
			input.Payload = readPayload(&entries, rules.Inputs, int(input.Type))
			t.Inputs = append(t.Inputs, input)
		case replyEntry:
			t.Replies = append(t.Replies, readReply(&entries, rules))
		default:
			entries.Fail(fmt.Errorf("an entry has the unknown tag %d", tag))
		}
	}
	if err := entries.Err(); err != nil {
		r.Fail(err)
	}
	return t
}

// appendJoin leaves out the row's Meta and past moves, which start afresh on arrival.
func appendJoin(b []byte, join *tickio.Join, rules *world.Rules) []byte {
	head := join.Row.Head()
	b = append(codec.AppendBool(codec.AppendBytes(b, join.Name), join.New), head.Kind)
	b = codec.AppendU64(codec.AppendU64(codec.AppendU64(b, head.ID), head.Owner), head.Focus)
	b = codec.AppendF64(appendVec(appendVec(b, head.Pos), head.Vel), head.Yaw)
	return rules.KindOf(join.Row).Pack(b, join.Row)
}

func readJoin(r *codec.Reader, rules *world.Rules) tickio.Join {
	join := tickio.Join{Name: string(r.Bytes()), New: r.Bool()}
	head := world.Head{Kind: r.U8(), ID: readID(r), Owner: readID(r), Focus: readID(r)}
	head.Body = geom.Body{Pos: readVec(r), Vel: readVec(r), Yaw: r.F64()}
	if int(head.Kind) >= len(rules.Kinds) || head.ID == 0 {
		r.Fail(errors.New("an entity has no id, or an unknown kind"))
		return join
	}
	kind := rules.Kinds[head.Kind]
	join.Row = kind.NewRow(head.ID, head.Owner, head.Body)
	join.Row.Head().Focus = head.Focus
	kind.Unpack(&join.Row, kind.Whole.ReadPacked(r))
	return join
}

func appendReply(b []byte, e *world.Event) []byte {
	b = codec.AppendU32(codec.AppendU64(codec.AppendU64(codec.AppendU64(b, e.Target), e.Sender), e.Sent), e.Seq)
	b = appendVec(codec.AppendU16(codec.AppendBool(b, e.Returned), e.Type), e.Origin)
	return append(b, e.Payload...)
}

func readReply(r *codec.Reader, rules *world.Rules) world.Event {
	key := world.EventKey{Target: readID(r), Sender: readID(r), Sent: world.Tick(r.U64()), Seq: r.U32(), Returned: r.Bool()}
	e := world.Event{EventKey: key, Type: r.U16(), Origin: readVec(r)}
	e.Payload = readPayload(r, rules.Events, int(e.Type))
	return e
}

func readPayload(r *codec.Reader, messages []*world.Message, index int) []byte {
	if index >= len(messages) {
		r.Fail(fmt.Errorf("a message has the unknown type %d", index))
		return nil
	}
	return bytes.Clone(messages[index].Type.ReadPacked(r))
}

func readID(r *codec.Reader) world.ID { return world.ID(r.U64()) }

func appendVec(b []byte, v geom.Vec3) []byte {
	return codec.AppendF64(codec.AppendF64(codec.AppendF64(b, v.X), v.Y), v.Z)
}

func readVec(r *codec.Reader) geom.Vec3 { return geom.Vec3{X: r.F64(), Y: r.F64(), Z: r.F64()} }
