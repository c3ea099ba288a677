package world

import (
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
)

// Move goes with an avatar that is between two spaces, or that has taken entities out of one at a logout.
// Nobody writes it once it is made, so any goroutine may keep it.
type Move struct {
	// From and To may be the same for a logout.
	From, To SpaceID
	// Logout is set if the player has left the game: only the avatar's saved fields last, and Join runs next.
	// Otherwise all of its fields do, and it goes on in To.
	Logout bool
	// Owned are the entities that travel with the avatar, in order of id. Their timers count as the avatar's do.
	Owned []Row
}

// MoveEvent names the broadcast that goes with an avatar's teleports on its way to another space.
const MoveEvent = "(move)"

// OrdersMove reports whether events has an avatar's MoveEvent.
func (r *Rules) OrdersMove(events []Event, avatar ID) bool {
	return len(r.Spaces) > 1 && slices.ContainsFunc(events, func(e Event) bool { return e.Sender == avatar && r.Events[e.Type].Name == MoveEvent })
}

// AppendMove appends a move, which may be nil, for another node or the journal.
func (r *Rules) AppendMove(b []byte, m *Move) []byte {
	if b = codec.AppendBool(b, m != nil); m == nil {
		return b
	}
	b = codec.AppendBool(codec.AppendBytes(codec.AppendBytes(b, m.From.String()), m.To.String()), m.Logout)
	return codec.AppendList(b, m.Owned, func(b []byte, row *Row) []byte {
		head := row.Head()
		b = codec.AppendF64(codec.AppendU64(codec.AppendU64(append(b, head.Kind), head.ID), head.Owner), head.Yaw)
		return r.KindOf(*row).Pack(b, *row)
	})
}

// ReadMove reads what AppendMove wrote. The entities have no position, since they arrive at their owner's.
func (r *Rules) ReadMove(from *codec.Reader) *Move {
	if !from.Bool() {
		return nil
	}
	m := &Move{From: ParseSpaceID(string(from.Bytes())), To: ParseSpaceID(string(from.Bytes())), Logout: from.Bool()}
	m.Owned = codec.ReadList(from, func(from *codec.Reader) (row Row) {
		head := Head{Kind: from.U8(), ID: ID(from.U64()), Owner: ID(from.U64())}
		if head.Yaw = from.F64(); int(head.Kind) >= len(r.Kinds) || head.ID == 0 || head.IsAvatar() {
			from.Fail(errors.New("an entity that travels has no id, or an unknown kind"))
			return row
		}
		kind := r.Kinds[head.Kind]
		row = kind.NewRow(head.ID, head.Owner, head.Body)
		kind.Unpack(&row, kind.Whole.ReadPacked(from))
		return row
	})
	return m
}
