package inbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region/geom"
)

// value is a packed value as it is stored: by the names of its fields, so that a later build can load it.
type value struct {
	// Type is the name of its event.
	Type    string          `json:"type,omitzero"`
	Version int             `json:"version,omitzero"`
	Period  time.Duration   `json:"tick_ns,omitzero"`
	Fields  json.RawMessage `json:"fields,omitzero"`
	// Spawn is set if it is an entity whose spawn was refused. Type then names its kind.
	Spawn *spawn `json:"spawn,omitzero"`
}

type spawn struct {
	ID     world.ID            `json:"id"`
	Owner  world.ID            `json:"owner"`
	Team   world.Team          `json:"team,omitzero"`
	Body   geom.Body           `json:"body"`
	Orders map[string][]string `json:"orders,omitzero"`
}

// mailHeaderField is that of a letter's payload. The letter has its own copy, which can be routed without loading it.
const mailHeaderField = "Header"

// valueOf stores timers as the ticks that they have left after tick.
func valueOf(rules *world.Rules, event uint16, packed []byte, tick world.Tick) value {
	m := rules.Events[event]
	if m.Role == world.RoleSpawn {
		kind, row := rules.Kinds[m.Of], rules.SpawnedRow(&world.Event{Type: event, Payload: packed})
		text, _ := json.Marshal(patch.Fields(kind.Whole, kind.Pack(nil, row), 0, rules.Lists))
		return value{kind.Name, len(kind.Migrations), rules.Period, text, &spawn{row.Head().ID, row.Head().Owner, row.Head().Team, row.Head().Body, kind.Orders}}
	}
	fields := patch.Fields(m.Type, packed, tick, rules.Lists)
	if m.Role == world.RoleMail {
		delete(fields, mailHeaderField)
	}
	text, _ := json.Marshal(fields) // it has passed Check
	return value{m.Name, len(m.Migrations), rules.Period, text, nil}
}

// eventNamed returns the type of event that has or had a name, or -1.
func eventNamed(rules *world.Rules, name string) int {
	return slices.IndexFunc(rules.Events, func(m *world.Message) bool { return m.Name == name || slices.Contains(m.Was, name) })
}

// load returns the value as the game now has it, or a negative event if the game drops it. dropped may be nil.
func (v *value) load(rules *world.Rules, dropped func(what string)) (event int, packed []byte, err error) {
	what, name := patch.Named(v.Type)
	event, drops := eventNamed(rules, v.Type), rules.DroppedEvents
	if v.Spawn != nil {
		what, name, drops = "kind", v.Type, rules.DroppedKinds
		event = slices.IndexFunc(rules.Events, func(m *world.Message) bool {
			return m.Role == world.RoleSpawn && (rules.Kinds[m.Of].Name == name || slices.Contains(rules.Kinds[m.Of].Was, name))
		})
	}
	if dropped == nil {
		dropped = func(string) {}
	}
	if event < 0 && slices.Contains(drops, v.Type) {
		dropped(fmt.Sprintf("the %s %q", what, name))
		return -1, nil, nil
	} else if event < 0 {
		return -1, nil, patch.Lacks(what, name)
	}
	from := patch.Source{Version: v.Version, Period: v.Period, Dropped: func(path string) {
		dropped(fmt.Sprintf("the field %s of the %s %q", path, what, name))
	}}
	fields, decoder := map[string]any{}, json.NewDecoder(bytes.NewReader(v.Fields))
	decoder.UseNumber()
	if err = decoder.Decode(&fields); err == nil && v.Spawn != nil {
		packed, err = v.Spawn.load(rules, rules.Kinds[rules.Events[event].Of], fields, from)
	} else if err == nil {
		packed, err = patch.ForEvent(rules, event).Load(fields, from)
	}
	if err != nil {
		return -1, nil, fmt.Errorf("the %s %q: %w", what, name, err)
	}
	return event, packed, nil
}

func (s *spawn) load(rules *world.Rules, kind *world.Kind, fields map[string]any, from patch.Source) ([]byte, error) {
	from.Orders = s.Orders
	whole, err := patch.ForKind(rules, kind).Load(fields, from)
	if err != nil {
		return nil, err
	}
	row := kind.NewRow(s.ID, s.Owner, s.Body)
	row.Head().Pos, row.Head().Team = rules.Grid.Bounds.Clamp(s.Body.Pos), s.Team // it may be from a larger space
	kind.Unpack(&row, whole)
	return rules.SpawnEvent(world.EventKey{}, row, nil).Payload, nil
}

// news is what a letter without a value tells about the player that it is addressed to.
type news string

const (
	loggedIn  news = "login"
	loggedOut news = "logout"
	moved     news = "move"
	fence     news = "fence"
	erased    news = "erase"
	// unfinished stands in for other news, when what that has released is too much for one step.
	unfinished news = "unfinished"
)

var newsOfNotes = map[world.MailNoteKind]news{world.NoteLogin: loggedIn, world.NoteLogout: loggedOut, world.NoteMove: moved, world.NoteFence: fence}

// letter is a durable message in the store.
type letter struct {
	To    world.Address   `json:"to"`
	From  world.Address   `json:"from,omitzero"`
	Stage world.MailStage `json:"stage,omitzero"`
	News  news            `json:"news,omitzero"`
	value
	// Command is set if it is one.
	Command *world.CommandHeader `json:"command,omitzero"`

	// Space is the one that the news is from, or in which the letter has missed its player. Tick is when, as its mail
	// home counts.
	Space world.Address `json:"space,omitzero"`
	Tick  world.Tick    `json:"tick,omitzero"`
	// NextLogin and NoWait are as world.NextLoginSeq and world.NoWaitSeq.
	NextLogin bool `json:"next_login,omitzero"`
	NoWait    bool `json:"no_wait,omitzero"`
}

// letterOf converts an outgoing event of the space that rules are for.
func letterOf(rules *world.Rules, e *world.Event) letter {
	role := rules.Events[e.Type].Role
	if role == world.RoleNote {
		return letter{To: world.Address{ID: e.Sender}, News: newsOfNotes[world.ReadMailNote(e.Payload).Kind], Space: rules.Address(), Tick: e.Sent}
	}
	l := letter{To: world.MainAddress, value: valueOf(rules, e.Type, e.Payload, e.Sent)}
	switch role {
	case world.RoleMail:
		header := world.ReadMailHeader(e.Payload)
		l.To, l.From, l.Stage = header.To, header.From, header.Stage
	case world.RoleCommand:
		l.To, l.Command = world.CommandRecord(e.Payload), new(world.ReadCommandHeader(e.Payload))
	default:
	}
	if e.Seq&world.PlayerSeq != 0 {
		// The news of a miss is one far path slower than that of a login.
		l.To, l.Space, l.Tick = world.Address{ID: e.Sender}, rules.Address(), e.Sent-min(e.Sent, rules.FarTicks)
		l.NextLogin, l.NoWait = e.Seq&world.NextLoginSeq != 0, e.Seq&world.NoWaitSeq != 0
	}
	return l
}

// load returns the letter as an event with its type and payload, or nil if the game drops it.
func (l *letter) load(rules *world.Rules) (*world.Event, error) {
	if l.News != "" {
		return new(rules.NoteEvent(world.MailNote{Kind: world.NoteFence})), nil
	}
	event, payload, err := l.value.load(rules, nil)
	if event < 0 {
		return nil, err
	}
	if rules.Events[event].Role == world.RoleMail {
		payload = world.WithMailHeader(payload, world.MailHeader{To: l.To, From: l.From, Stage: l.Stage})
	}
	return &world.Event{Type: uint16(event), Payload: payload}, nil
}

// back returns what follows from a letter that its addressee does not take: a command fails, mail goes back, and a
// reply is a dead letter.
func (l *letter) back(why string) letter {
	if l.Command != nil {
		return l.receipt(world.CommandDone, why)
	}
	header := world.MailHeader{To: l.To, From: l.From, Stage: l.Stage}.Back()
	return letter{To: header.To, From: header.From, Stage: header.Stage, value: l.value}
}

// receipt returns one for a command, without a reply.
func (l *letter) receipt(status world.CommandStatus, failure string) letter {
	header := *l.Command
	header.Status = status
	fields, _ := json.Marshal(map[string]any{"Header": header, "Failed": true, "Error": failure})
	return letter{To: world.MainAddress, value: value{Type: strings.TrimSuffix(l.Type, patch.CommandSuffix) + patch.ReceiptSuffix, Fields: fields}}
}
