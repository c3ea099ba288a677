package region

import (
	"fmt"
	"reflect"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// Stored is a *Kind, an *Event, a *Global, a *Mail, a *Record, a *Service, a *Command or [Requests]: something of which
// an earlier build may have stored values.
// Only the define function may use it.
type Stored interface{ stored() stored }

type stored struct {
	game       *Game
	what, name string
	changes    *world.Changes
}

func (k *Kind[T]) stored() stored { return stored{k.game, "kind", k.kind.Name, &k.kind.Changes} }

func (e *Event[T]) stored() stored {
	return stored{e.game, "event", e.name, &e.game.program.rules.Events[e.index].Changes}
}

// Migrate adds a step that converts what earlier builds stored of a kind, an event, a global, or the replies or
// requests of a service or a command. Each value goes through the steps that were added after it was written, in order, so never
// remove or reorder one. Adding, widening, renaming and dropping a field need no step.
//
// Old has the stored fields that the step takes, and New those that it gives in their place. All others
// stay as they are. Declare both for this step alone, so that later changes to the game leave them be.
// A component is a struct field there, and the tag stored gives the name of one that is no Go name:
//
//	type inRow struct{ Slots [16]uint16 }
//	type inBag struct {
//		Bag struct{ Items []uint16 } `stored:"bag"`
//	}
//	region.Migrate(players, func(old inRow) (next inBag, err error) {
//		next.Bag.Items = old.Slots[:]
//		return next, nil
//	})
//
// A field that the save lacks is zero: a character has only the saved ones. step runs off the tick and
// concurrently, and must depend only on old. If it fails, the server does not start.
func Migrate[Old, New any](of Stored, step func(old Old) (New, error)) {
	s := of.stored()
	what := fmt.Sprintf("migration %d of the %s", len(s.changes.Migrations)+1, s.what)
	from, to := describe[Old](s.game, what, s.name, s.schemaOf), describe[New](s.game, what, s.name, s.schemaOf)
	s.changes.Migrations = append(s.changes.Migrations, world.Migration{
		Old: s.asStored(from), New: s.asStored(to),
		Convert: func(old []byte) ([]byte, error) {
			next, err := step(schema.Unpack[Old](from, old))
			return schema.Pack(to, nil, &next), err
		},
	})
}

// schemaOf describes a type of a migration, with its fields under their stored names.
func (s stored) schemaOf(goType reflect.Type) (*schema.Type, error) {
	of := schema.OfMessage
	if s.what == "kind" || s.what == "global" {
		of = schema.Of
	}
	t, err := of(goType)
	if err != nil || t.Bare {
		return t, err
	}
	for i := range t.Fields {
		field, _ := goType.FieldByName(t.Fields[i].Name)
		if name := field.Tag.Get("stored"); name != "" && name != field.Name {
			if t.Successor(name) != nil {
				return nil, fmt.Errorf("%s: two of its fields are stored as %q: give each its own name", goType, name)
			}
			t.Fields[i].Name = name
		}
	}
	return t, nil
}

// asStored puts a request or a reply where its event has it. That does not change the packed form.
func (s stored) asStored(t *schema.Type) *schema.Type {
	if s.what == "kind" || s.what == "event" || s.what == "global" || t.Bare {
		return t
	}
	return schema.NewStruct([]schema.Field{{Name: patch.ValueField, Type: *t}})
}

// Migrate is the function [Migrate] without types, and its steps count among those. Prefer the function.
//
// The fields are as decoded from JSON, with numbers as json.Number and indexes into a List as names. A
// field that a step deletes, or computes another from, may go. To find those, step may be run again on
// altered copies, so it must depend on nothing else and change nothing else.
func (k *Kind[T]) Migrate(step func(fields map[string]any) error) {
	k.kind.Migrations = append(k.kind.Migrations, world.Migration{Edit: step})
}
