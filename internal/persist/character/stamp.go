package character

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
)

// None is the record of a player who has no character: it has been deleted, or the world has gone back on their
// first login. They start as a newcomer. With a stamp it is a tombstone, which keeps older saves from coming back.
const None = "null"

// IsNone reports whether a record is nil, None or a tombstone.
func IsNone(record []byte) bool {
	_, body := Split(record)
	return body == nil || string(body) == None
}

// Stamp says which space owns a stored character, and where the record came from. It is the record's first key.
// A record without one belongs to the main space. It is a plain value.
type Stamp struct {
	// Epoch rises with each change of owner, and each change by a game master.
	Epoch uint64 `json:"epoch,omitempty"`
	// Space is empty for the main one. Life is that of an instance, or zero while the player has yet to arrive in it.
	Space string `json:"space,omitempty"`
	Life  uint64 `json:"life,omitempty"`
	From  Origin `json:"from,omitzero"`
	// Final is set if the record is later than all that left its space up to the tick of From.
	Final bool `json:"final,omitempty"`
	// Kick, until the next login, is for a connection that was between two worlds when its player was kicked.
	Kick Kick `json:"kick,omitzero"`
	// Renewal is never in the store. It marks a record that says in other words what the one with this stamp says.
	Renewal bool `json:"renewal,omitempty"`
}

// Origin is the moment that a record shows. It is a plain value.
type Origin struct {
	// Space is empty for the main one.
	Space      string     `json:"space,omitempty"`
	Generation uint64     `json:"generation,omitempty"`
	Tick       world.Tick `json:"tick,omitempty"`
}

// Kick is the code and the reason with which a connection is closed. It is a plain value.
type Kick struct {
	Code   uint64 `json:"code"`
	Reason string `json:"reason"`
}

// StampAt returns the stamp of an avatar as it is on a tick, or has left on it with a move, which may be nil.
func StampAt(rules *world.Rules, tick world.Tick, move *world.Move) Stamp {
	here := spaceText(rules.Space)
	s := Stamp{Space: here, From: Origin{Space: here, Tick: tick}}
	if move != nil && move.To != rules.Space {
		s.Space = spaceText(move.To)
	} else if rules.Space.Instance != "" {
		s.Life = rules.Life
	}
	return s
}

func spaceText(id world.SpaceID) string {
	if id == world.Main {
		return ""
	}
	return id.String()
}

// Owner returns the only space that may act on the character.
func (s Stamp) Owner() world.SpaceID {
	if s.Space == "" {
		return world.Main
	}
	return world.ParseSpaceID(s.Space)
}

// OwnedBy reports whether the owner is the space of those rules, in its present life.
func (s Stamp) OwnedBy(rules *world.Rules) bool {
	return s.Owner() == rules.Space && (s.Life == 0 || s.Life == rules.Life)
}

// Arriving reports that the character has left one space, and that its owner has yet to let it in.
func (s Stamp) Arriving() bool { return s.Space != s.From.Space }

const stampKey = `{"stamp":`

// On returns a record with this stamp in place of any other.
func (s Stamp) On(record []byte) []byte {
	text, _ := json.Marshal(s) // it holds only numbers and text
	if _, body := Split(record); len(body) > 2 && body[0] == '{' {
		return slices.Concat([]byte(stampKey), text, []byte(","), body[1:])
	} else if body != nil && string(body) != None {
		return record // it is no JSON object, and a login will say so
	}
	return slices.Concat([]byte(stampKey), text, []byte("}"))
}

// Split returns a record's stamp, and the record without it. That of a tombstone is None.
func Split(record []byte) (s Stamp, body []byte) {
	rest, stamped := bytes.CutPrefix(record, []byte(stampKey))
	if !stamped {
		return s, record
	}
	decoder := json.NewDecoder(bytes.NewReader(rest))
	if decoder.Decode(&s) != nil {
		return Stamp{}, record
	}
	switch rest = rest[decoder.InputOffset():]; {
	case string(rest) == "}":
		return s, []byte(None)
	case len(rest) > 2 && rest[0] == ',':
		return s, slices.Concat([]byte("{"), rest[1:])
	}
	return Stamp{}, record
}

// EncodeDeparture returns the stamped record of an avatar that has left its space on a tick of a generation.
func EncodeDeparture(rules *world.Rules, row world.Row, generation uint64, tick world.Tick, move *world.Move) ([]byte, error) {
	record, err := EncodeMove(rules, row, tick, move)
	if err != nil {
		return nil, err
	}
	stamp := StampAt(rules, tick, move)
	stamp.From.Generation = generation
	return stamp.On(record), nil
}

// Relocate returns the record of a character whose space is gone, at the place that the game has for that.
// It runs game code.
func Relocate(rules *world.Rules, name string, record []byte, gone world.SpaceID) (relocated []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the start hook panicked: %v", cause)
		}
	}()
	join, err := Load(rules, name, record)
	if err != nil {
		return nil, err
	}
	to, pos := rules.Exit(name, gone)
	if join.Row.Head().Pos = pos; join.Move != nil {
		join.Move.To = to
	}
	return EncodeMove(rules, join.Row, 0, join.Move)
}
