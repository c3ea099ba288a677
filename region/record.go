package region

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// Record is a kind of thing that has a key and no place, such as a guild, a party, an auction house or a chat
// channel. Its state is a T, which can be any game data of up to 1 MiB, slices and a [Map] included. All of it is
// saved. Every key has a record, at first the zero T. A record lies in the store and runs off the tick, only when
// it gets mail or a command or one of its timers is due, so one that is idle costs nothing.
//
// Its code can send [Mail], tell players, start timers and keep [Members]. Ctx.Despawn deletes it. It cannot spawn,
// send events or call services, and its queries find nothing. Ctx.Tick counts real time there, so its timers
// also run while the server is down.
//
// Its declaring methods belong in the define function, and any goroutine may call Key.
type Record[T any] struct {
	name   string
	states *Event[recordState[T]]
}

// recordState is declared as an event, so that a patch converts it as it does any other value.
type recordState[T any] struct {
	Members []ID `mesh:"max=10000"`
	Value   T
}

// maxMembers is the max of recordState.Members.
const maxMembers = 10000

// recordKind is the code of a Record.
type recordKind struct {
	// open unpacks a state for the running record, and returns what packs it again.
	open     func(running *runningRecord, state []byte) (pack func() []byte)
	handlers map[uint16]handler
	timer    handler
}

// runningRecord is the one whose code runs.
type runningRecord struct {
	address Address
	state   any
	members *[]ID
}

// NewRecord declares a kind of record.
func NewRecord[T any](g *Game, name string) *Record[T] {
	if name == "" || len(name) > 64 || strings.Contains(name, "/") {
		g.failf("a record is named %q: give it a name of 1 to 64 bytes without a slash, such as \"guild\"", name)
	}
	p := g.program
	k := &Record[T]{name, NewEvent[recordState[T]](g, name+patch.RecordSuffix)}
	p.rules.Events[k.states.index].Role = world.RoleRecord
	if p.records == nil {
		p.records = map[uint16]*recordKind{}
	}
	p.records[k.states.index] = &recordKind{
		handlers: map[uint16]handler{},
		open: func(running *runningRecord, data []byte) func() []byte {
			state := schema.Unpack[recordState[T]](k.states.schema, data)
			running.state, running.members = &state.Value, &state.Members
			return func() []byte { return schema.Pack(k.states.schema, nil, &state) }
		},
	}
	return k
}

// Key returns the address of the record with that key, which is up to 256 bytes of UTF-8. Keys are compared byte
// for byte, so fold the case of a name that players type.
func (k *Record[T]) Key(key string) Address { return Address{Record: k.name, Key: key} }

func (k *Record[T]) kind() *recordKind { return k.states.game.program.records[k.states.index] }

func (k *Record[T]) receive(event uint16, name string, fn func(*Ctx, *T, *world.Event)) {
	if k.kind().handlers[event] != nil {
		k.states.game.failf("record %q handles %q twice: merge the two functions", k.name, name)
	}
	k.kind().handlers[event] = func(c *Ctx, e *world.Event) { fn(c, pointer[T](c.region.running.state), e) }
}

// OnTimer sets what runs when a [Timer] anywhere in a record's state is due. Timer.Fired tells which. After a fault
// it is tried again a minute later.
func (k *Record[T]) OnTimer(fn func(c *Ctx, state *T)) {
	if k.kind().timer != nil {
		k.states.game.failf("record %q has OnTimer twice: merge the two functions", k.name)
	}
	k.kind().timer = func(c *Ctx, _ *world.Event) { fn(c, pointer[T](c.region.running.state)) }
}

// Was declares names that earlier builds gave the record, so that what they stored, and mail for it, goes on as this one.
func (k *Record[T]) Was(names ...string) {
	for _, name := range names {
		k.states.Was(name + patch.RecordSuffix)
	}
}

// DropFields is Kind.DropFields for the stored records.
func (k *Record[T]) DropFields(paths ...string) { dropValueFields(k.stored().changes, paths) }

func (k *Record[T]) stored() stored {
	return stored{k.states.game, "record", k.name, k.states.stored().changes}
}

// DropRecord discards the stored records of a kind that the game no longer has. Mail for them goes back to its senders.
func (g *Game) DropRecord(name string) { g.DropEvent(name + patch.RecordSuffix) }

// Members are the players who belong to a record, up to 10,000. They are saved with it, and a fault undoes a change.
// They are valid for as long as the Ctx that gave them.
type Members struct{ ids *[]ID }

// Members returns those of the running record.
func (c *Ctx) Members() Members {
	if c.region.running == nil {
		panic("only a record has members, and this code does not run as one")
	}
	return Members{c.region.running.members}
}

// Add makes a player a member. It reports false if they are one already.
func (m Members) Add(player ID) bool {
	i, has := slices.BinarySearch(*m.ids, player)
	switch {
	case has:
	case player == 0:
		panic("id 0 cannot be a member")
	case m.Len() == maxMembers:
		panic(fmt.Sprintf("a record has at most %d members: check Members.Len first", maxMembers))
	default:
		*m.ids = slices.Insert(*m.ids, i, player)
	}
	return !has
}

// Remove takes a player out. It reports false if they are no member.
func (m Members) Remove(player ID) bool {
	i, has := slices.BinarySearch(*m.ids, player)
	if has {
		*m.ids = slices.Delete(*m.ids, i, i+1)
	}
	return has
}

// Has reports whether a player is a member.
func (m Members) Has(player ID) bool {
	_, has := slices.BinarySearch(*m.ids, player)
	return has
}

// Len returns how many there are.
func (m Members) Len() int { return len(*m.ids) }

// All yields those who are members now, in the order of their ids. The loop may add and remove.
func (m Members) All() iter.Seq[ID] { return slices.Values(slices.Clone(*m.ids)) }

// PostToMembers sends the mail to each member of the running record, online or not.
func (m *Mail[T]) PostToMembers(c *Ctx, value T) {
	for _, player := range *c.Members().ids {
		m.Post(c, player, value)
	}
}

// TellMembers sends the notice to those members of the running record who are online, in whichever space. It is not
// stored, so it suits chat.
func (n *Notice[T]) TellMembers(c *Ctx, value T) {
	notice := n.seal(c, &value)
	for _, player := range *c.Members().ids {
		c.tell(player, notice)
	}
}
