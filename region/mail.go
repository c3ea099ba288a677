package region

import (
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// Mail is a durable message of type T between players, records and other entities, in any space. Each is taken
// exactly once, through crashes and patches: by its addressee, or else by its sender, or else by the dead-letter
// hook. Mail for a player who is offline waits for their next login. It passes through the store, and so takes
// longer and costs more than an [Event]. Declare it in the define function. From then on all regions share it,
// and its methods copy the value.
type Mail[T any] struct{ letters *Event[letter[T]] }

type letter[T any] struct {
	Header world.MailHeader
	Value  T
}

// Address is where mail goes: a player, a record, or another entity. Get one from [PlayerAddress], [Record.Key],
// [Ctx.Address] or a handler. It is game data, so it can be compared, saved and sent. The zero value is nobody.
type Address struct {
	// ID is that of a player or another entity, and zero for a record.
	ID ID
	// Record and Key name a record.
	Record string `mesh:"max=256"`
	Key    string `mesh:"max=256"`
	// Space and Life say where an entity is that is no player. Life tells an instance from earlier ones with its key.
	Space string `mesh:"max=256"`
	Life  uint64
}

// PlayerAddress returns the address of a player, wherever they are.
func PlayerAddress(player ID) Address { return Address{ID: player} }

// IsPlayer reports whether the address is a player's.
func (a Address) IsPlayer() bool { return world.Address(a).IsPlayer() }

// String returns the address for a log.
func (a Address) String() string { return world.Address(a).String() }

// Address returns that of the running entity or record. Other code has none, so its mail cannot come back.
func (c *Ctx) Address() Address {
	switch {
	case c.region.running != nil:
		return c.region.running.address
	case c.handle == 0:
		return Address{}
	case c.draft.Head().IsAvatar():
		return PlayerAddress(c.ID())
	}
	address := Address(c.region.rules.Address())
	address.ID = c.ID()
	return address
}

// NewMail declares a type of mail. T can be any type of game data.
func NewMail[T any](g *Game, name string) *Mail[T] {
	if name == "" {
		g.failf("a type of mail has no name: give it one")
	}
	m := &Mail[T]{NewEvent[letter[T]](g, name+patch.MailSuffix)}
	g.program.rules.Events[m.letters.index].Role = world.RoleMail
	return m
}

// SendTo sends the mail. What one sender sends to one addressee from one space arrives in order.
func (m *Mail[T]) SendTo(c *Ctx, to Address, value T) {
	if (to.ID == 0) == (to.Record == "") || to.Record != "" && to.Space != "" {
		panic(fmt.Sprintf("mail was sent to %+v, which is no player, record or entity", world.Address(to)))
	}
	e := m.letters.seal(c, 0, &letter[T]{world.MailHeader{To: world.Address(to), From: world.Address(c.Address())}, value})
	e.value = e.value.Outgoing(0)
	c.region.farEvents = append(c.region.farEvents, e)
}

// Post is SendTo for a player.
func (m *Mail[T]) Post(c *Ctx, player ID, value T) { m.SendTo(c, PlayerAddress(player), value) }

// Receiver is a *Kind or a *Record whose state is an S. Only the define function may use it.
type Receiver[S any] interface {
	// receive sets the handler of a durable message.
	receive(event uint16, name string, fn func(c *Ctx, state *S, e *world.Event))
}

func (k *Kind[T]) receive(event uint16, name string, fn func(*Ctx, *T, *world.Event)) {
	g, key := k.game, handlerKey{k.index(), true, event}
	if g.program.handlers[key] != nil {
		g.failf("kind %q handles %q twice: merge the two functions", k.kind.Name, name)
	}
	g.program.handlers[key] = func(c *Ctx, e *world.Event) { fn(c, stateOf[T](c), e) }
}

// returnedMail is set in the event of a handler's key for mail that has come back.
const returnedMail = 1 << 15

// handledAs returns the event of the key that e's handler has.
func (p *program) handledAs(e *world.Event) uint16 {
	if p.rules.Events[e.Type].Role == world.RoleMail && world.ReadMailHeader(e.Payload).Stage != world.MailSent {
		return e.Type | returnedMail
	}
	return e.Type
}

// OnMail says what the entities of a kind, or the records of one, do with mail. Mail that has no handler, or
// whose handler has a fault, goes back to its sender. A player gets what has waited after Join.
func OnMail[S, T any](receiver Receiver[S], mail *Mail[T], fn func(c *Ctx, state *S, from Address, value T)) {
	receiver.receive(mail.letters.index, mail.letters.name, withLetter(mail, fn))
}

// OnMailReturn says what a sender does with mail that comes back, because its addressee is gone, does not handle
// it or had a fault. Mail that carries something of value needs this.
func OnMailReturn[S, T any](receiver Receiver[S], mail *Mail[T], fn func(c *Ctx, state *S, to Address, value T)) {
	receiver.receive(mail.letters.index|returnedMail, mail.letters.name, withLetter(mail, fn))
}

func withLetter[S, T any](mail *Mail[T], fn func(*Ctx, *S, Address, T)) func(*Ctx, *S, *world.Event) {
	return func(c *Ctx, state *S, e *world.Event) {
		l := schema.Unpack[letter[T]](mail.letters.schema, e.Payload)
		fn(c, state, Address(l.Header.From), l.Value)
	}
}

// OnDeadLetter says what happens to mail that neither its addressee nor its sender takes. fn runs in the main
// space without an entity, and can send the value on. Without this hook the mail is counted and dropped.
func (m *Mail[T]) OnDeadLetter(fn func(c *Ctx, value T)) {
	m.letters.OnDeadLetter(func(c *Ctx, l letter[T]) { fn(c, l.Value) })
}

// Was declares names that earlier builds gave the mail, so that what is stored of it arrives as this one.
func (m *Mail[T]) Was(names ...string) {
	for _, name := range names {
		m.letters.Was(name + patch.MailSuffix)
	}
}

// DropFields is Kind.DropFields for the mail that is under way or waits.
func (m *Mail[T]) DropFields(paths ...string) { dropValueFields(m.stored().changes, paths) }

func (m *Mail[T]) stored() stored {
	_, name := patch.Declared(m.letters.name, m.letters.schema)
	return stored{m.letters.game, "mail", name, m.letters.stored().changes}
}

// DropMail discards what is stored of a type of mail that the game no longer has.
func (g *Game) DropMail(name string) { g.DropEvent(name + patch.MailSuffix) }
