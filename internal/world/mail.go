package world

import (
	"fmt"
	"reflect"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Mail is the durable messages that leave a space: the game's own, and the replies, commands and receipts whose
// addressee is elsewhere. It passes through the store, where package inbox routes it and runs the records.
//
//	sender ─ outgoing ─▶ mail home ┄▶ store ┄▶ mail home ─ letter ─▶ addressee
//
// A space has one mail home, the region over its first cell. That numbers what goes out, holds it until it has
// been posted, and remembers how far it has read what comes in. A letter that misses its addressee goes out again.

// MailRules are the types of event that a game with mail gets. They are a plain value.
type MailRules struct {
	// Note is the type of a MailNote. RollCall has each avatar say that it is online.
	Note, RollCall uint16
}

// The flags in the Seq of a durable message, beside PlayerSeq.
const (
	// OutgoingSeq marks one that is on its way to the mail home, or held there. It has no Target. With PlayerSeq
	// it has missed the player who is its Sender.
	OutgoingSeq = 1 << 30
	// NextLoginSeq marks one that the player's code has failed on, and NoWaitSeq one that is a dead letter if they are offline.
	NextLoginSeq = 1 << 29
	NoWaitSeq    = 1 << 28
	// SeqFlags are all of them.
	SeqFlags = PlayerSeq | OutgoingSeq | NextLoginSeq | NoWaitSeq
)

// IsOutgoing reports whether the event is mail that leaves its space.
func (e *Event) IsOutgoing() bool { return e.Seq&OutgoingSeq != 0 }

// Outgoing returns the event as it goes to the mail home, with those flags.
func (e *Event) Outgoing(flags uint32) Event {
	out := *e
	if out.Target != 0 {
		out.Sender = out.Target
	}
	out.Target, out.Returned, out.Seq = 0, true, e.Seq&^SeqFlags|OutgoingSeq|flags
	return out
}

// MailCell is the cell of the mail home.
func (r *Rules) MailCell() grid.Cell { return grid.Cell{X: r.Grid.Cells.MinX, Y: r.Grid.Cells.MinY} }

// MailSerial orders the outgoing mail of a space. It is a plain value.
type MailSerial struct {
	Tick  Tick
	Index uint32
}

// MailSerial returns that of an outgoing event which its home holds.
func (e *Event) MailSerial() MailSerial { return MailSerial{e.Sent, e.Seq &^ SeqFlags} }

// After reports whether s is the later one.
func (s MailSerial) After(other MailSerial) bool {
	return s.Tick > other.Tick || s.Tick == other.Tick && s.Index > other.Index
}

// MaxRecordKey is the most bytes of a record's key.
const MaxRecordKey = 256

// Address is a player (ID), a record (Record and Key), any other entity (ID, Space and Life), or a space
// itself (Space and Life). The zero value is nobody. It is a plain value.
type Address struct {
	ID     ID     `json:"id,omitzero"`
	Record string `json:"record,omitzero" mesh:"max=256"`
	Key    string `json:"key,omitzero"    mesh:"max=256"`
	Space  string `json:"space,omitzero"  mesh:"max=256"`
	Life   uint64 `json:"life,omitzero"`
}

// MainAddress is that of the main space, which has the commands' keys and takes the dead letters.
var MainAddress = Address{Space: MainSpace}

// Address returns that of the space. Only an instance has more than one life.
func (r *Rules) Address() Address {
	if r.Space.Instance == "" {
		return Address{Space: r.Space.Name}
	}
	return Address{Space: r.Space.String(), Life: r.Life}
}

// IsPlayer reports whether the address is a player's.
func (a Address) IsPlayer() bool { return a.ID != 0 && a.Space == "" }

// InSpace returns the address of an entity's space.
func (a Address) InSpace() Address { return Address{Space: a.Space, Life: a.Life} }

// String returns the address for a log.
func (a Address) String() string {
	switch {
	case a.Record != "":
		return fmt.Sprintf("%s %q", a.Record, a.Key)
	case a.IsPlayer():
		return "player " + a.ID.String()
	case a.ID != 0:
		return fmt.Sprintf("entity %s in %q", a.ID, a.Space)
	case a.Space != "":
		return fmt.Sprintf("space %q", a.Space)
	}
	return "nobody"
}

// MailStage is how often a letter has been refused. Its numbers are stored.
type MailStage uint8

// The stages.
const (
	MailSent MailStage = iota
	MailReturned
	MailDead
)

// MailHeader begins the payload of an event of RoleMail. It is a plain value.
type MailHeader struct {
	To, From Address
	Stage    MailStage
}

// Back returns the header of a letter that its addressee has not taken.
func (h MailHeader) Back() MailHeader {
	if h.Stage == MailSent && h.From != (Address{}) {
		return MailHeader{To: h.From, From: h.To, Stage: MailReturned}
	}
	return MailHeader{To: MainAddress, Stage: MailDead}
}

// MailNoteKind is what a MailNote says. Its numbers are stored.
type MailNoteKind uint8

// The kinds. The first four are outgoing, and about the player who is their Sender.
const (
	NoteLogin MailNoteKind = iota
	NoteLogout
	// NoteMove is a logout on the way to another space.
	NoteMove
	// NoteFence comes back after all earlier letters that have missed the player. Number is how often it has yet
	// to take the far path.
	NoteFence
	// NoteDelivery is an input with Letters from a Partition of the store.
	NoteDelivery
	// NotePosted is an input: the store has the outgoing mail up to the serial Posted.
	NotePosted
	// NoteRead is held: the home has taken the letters of a Partition up to Number.
	NoteRead
	// NoteStarted is held once the store has been told of every avatar.
	NoteStarted
)

// MailNote is what a mail home and the store tell each other. It is a plain value, but for its Letters.
type MailNote struct {
	Kind      MailNoteKind
	Partition uint8
	Number    uint64
	Posted    MailSerial
	Letters   []Delivery `mesh:"max=1024"`
}

// Delivery is a letter as it enters a space. Its timers hold the ticks that they have left.
type Delivery struct {
	Number uint64
	Type   uint16
	// To is zero for the space itself.
	To      ID
	Player  bool
	Payload []byte `mesh:"max=2097152"`
}

// The types of the values above.
var (
	MailNoteType   = mustDescribe[MailNote]()
	mailHeaderType = mustDescribe[MailHeader]()
	addressType    = mustDescribe[Address]()
)

func mustDescribe[T any]() *schema.Type {
	t, err := schema.OfMessage(reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	return t
}

// NoteEvent returns the event that carries a note.
func (r *Rules) NoteEvent(note MailNote) Event {
	return Event{Type: r.Mail.Note, Payload: schema.Pack(MailNoteType, nil, &note)}
}

// ReadMailNote reads the payload of an event of RoleNote.
func ReadMailNote(payload []byte) MailNote { return schema.Unpack[MailNote](MailNoteType, payload) }

// ReadMailHeader reads the start of a letter's payload.
func ReadMailHeader(payload []byte) MailHeader {
	header, _ := mailHeaderType.Cut(payload)
	return schema.Unpack[MailHeader](mailHeaderType, header)
}

// WithMailHeader returns a copy of a letter's payload that has another header.
func WithMailHeader(payload []byte, header MailHeader) []byte {
	_, value := mailHeaderType.Cut(payload)
	return append(schema.Pack(mailHeaderType, nil, &header), value...)
}

// CommandRecord returns the record that a command is for, or nobody. It follows the CommandHeader.
func CommandRecord(payload []byte) Address {
	const headerBytes = 25
	address, _ := addressType.Cut(payload[headerBytes:])
	return schema.Unpack[Address](addressType, address)
}
