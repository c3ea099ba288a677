package journal

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

// The tags of entries.
const (
	genesisEntry = 'G'
	stepEntry    = 'S'
	joinEntry    = 'J'
	leaveEntry   = 'L'
	logoutEntry  = 'O'
	// moveEntry belongs to the join before it.
	moveEntry       = 'M'
	replyEntry      = 'R'
	quarantineEntry = 'Q'
	clockEntry      = 'C'
	// worldBornEntry and teamEntry belong to the join before them.
	worldBornEntry = 'W'
	teamEntry      = 'T'
	// inputEntry is only in recordings of format 1.
	inputEntry = 'I'
)

// appendEntries appends all of a region's input but that of players. Far-log entries come from inside
// the world, and relayed messages do not change it.
func appendEntries(b []byte, in *tickio.Input, rules *world.Rules) []byte {
	if in.Genesis {
		b = append(b, genesisEntry)
	}
	if in.Clock.Cause != 0 {
		b = codec.AppendU64(append(b, clockEntry, byte(in.Clock.Cause)), uint64(in.Clock.Wall))
	}
	for _, name := range in.Steps {
		b = codec.AppendBytes(append(b, stepEntry), name)
	}
	for _, order := range in.Quarantine {
		b = order.Append(append(b, quarantineEntry))
	}
	for i := range in.Joins {
		b = appendJoin(append(b, joinEntry), &in.Joins[i], rules)
		if row := in.Joins[i].Row; rules.KindOf(row) == rules.Avatar && *rules.WorldBorn(row) != 0 {
			b = codec.AppendU64(append(b, worldBornEntry), uint64(*rules.WorldBorn(row)))
		}
		if team := in.Joins[i].Row.Head().Team; team != 0 {
			b = codec.AppendU16(append(b, teamEntry), uint16(team))
		}
		if move := in.Joins[i].Move; move != nil {
			b = rules.AppendMove(append(b, moveEntry), move)
		}
	}
	for _, avatar := range in.Leaves {
		b = codec.AppendU64(append(b, leaveEntry), avatar)
	}
	for _, logout := range in.Logouts {
		b = codec.AppendU32(codec.AppendU64(append(b, logoutEntry), logout.Avatar), logout.Waited)
	}
	for i := range in.Replies {
		b = appendReply(append(b, replyEntry), &in.Replies[i])
	}
	return b
}

func (t *Tick) readEntries(s *Share, rules *world.Rules) error {
	r := codec.NewReader(s.Entries)
	for r.Len() > 0 {
		switch tag := r.U8(); tag {
		case genesisEntry:
			t.Genesis = true
		case stepEntry:
			t.Steps = append(t.Steps, string(r.Bytes()))
		case quarantineEntry:
			t.Quarantine = append(t.Quarantine, tickio.ReadQuarantineOrder(&r))
		case joinEntry:
			t.Joins = append(t.Joins, readJoin(&r, rules))
		case moveEntry:
			if len(t.Joins) == 0 {
				return errors.New("a move follows no join")
			}
			t.Joins[len(t.Joins)-1].Move = rules.ReadMove(&r)
		case teamEntry:
			if len(t.Joins) == 0 {
				return errors.New("a team follows no join")
			}
			t.Joins[len(t.Joins)-1].Row.Head().Team = world.Team(r.U16())
		case worldBornEntry:
			if last := len(t.Joins) - 1; last < 0 || rules.KindOf(t.Joins[last].Row) != rules.Avatar {
				r.Fail(errors.New("an entry about a login follows none"))
			} else {
				*rules.WorldBorn(t.Joins[last].Row) = int64(r.U64())
			}
		case clockEntry:
			t.Clock = tickio.ClockReading{Cause: tickio.ClockCause(r.U8()), Wall: int64(r.U64())}
		case leaveEntry:
			t.Leaves = append(t.Leaves, readID(&r))
		case logoutEntry:
			t.Asked = append(t.Asked, tickio.Logout{Avatar: readID(&r), Waited: r.U32()})
		case inputEntry:
			input := Input{Avatar: readID(&r), Type: r.U8(), Lag: r.U8()}
			input.Payload = readPayload(&r, rules.Inputs, int(input.Type))
			t.Inputs = append(t.Inputs, input)
		case replyEntry:
			t.Replies = append(t.Replies, readReply(&r, rules, s.ShortReplies))
		default:
			r.Fail(fmt.Errorf("an entry has the unknown tag %d", tag))
		}
	}
	return r.Err()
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
	*join.Row.Head() = head
	kind.Unpack(&join.Row, kind.Whole.ReadPacked(r))
	return join
}

func appendReply(b []byte, e *world.Event) []byte {
	b = codec.AppendU32(codec.AppendU64(codec.AppendU64(codec.AppendU64(b, e.Target), e.Sender), e.Sent), e.Seq)
	b = appendVec(codec.AppendU16(codec.AppendBool(b, e.Returned), e.Type), e.Origin)
	return append(b, e.Payload...)
}

func readReply(r *codec.Reader, rules *world.Rules, short bool) world.Event {
	key := world.EventKey{Target: readID(r), Sender: readID(r), Sent: world.Tick(r.U64()), Seq: r.U32(), Returned: r.Bool()}
	e := world.Event{EventKey: key, Type: r.U16(), Origin: readVec(r)}
	if !short || int(e.Type) >= len(rules.Events) || rules.Events[e.Type].Role != world.RoleReply {
		e.Payload = readPayload(r, rules.Events, int(e.Type))
		return e
	}
	// Only the last field differs, which is the error.
	t := rules.Services[rules.Events[e.Type].Of].ShortReply
	old := t.ReadPacked(r)
	errorAt := len(old) - t.Fields[len(t.Fields)-1].MinSize()
	e.Payload = codec.AppendBytes(bytes.Clone(old[:errorAt]), schema.TextIn(old[errorAt:]))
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
