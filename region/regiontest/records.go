package regiontest

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/harness/localmail"
	"github.com/worldmesh/worldmesh/internal/persist/inbox"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

// openMail takes up the mail and the records that are stored.
func (g *game) openMail(stored *localmail.Rows) {
	g.t.Helper()
	var err error
	g.stored = stored
	g.mail, err = localmail.New(g.program, stored, func(f inbox.RecordFault) { g.fault(f.Fault) })
	g.must(err)
}

func (g *game) exchangeMail() {
	g.t.Helper()
	spaces := make([]localmail.Space, len(g.spaces))
	for i, s := range g.spaces {
		spaces[i] = localmail.Stepped{Engine: s.engine}
	}
	g.must(g.mail.Exchange(g.main().Now(), spaces))
}

// recordState is laid out as package region stores a record.
type recordState[T any] struct {
	Members []region.ID `mesh:"max=10000"`
	Value   T
}

// Record returns a copy of a record's state, and its members in the order of their ids. One that has never been
// addressed is zero.
func Record[T any](w *World, address region.Address) (state T, members []region.ID) {
	w.t.Helper()
	event, packed, err := w.mail.Record(context.Background(), world.Address(address))
	w.must(err)
	t, err := schema.OfMessage(reflect.TypeFor[recordState[T]]())
	w.must(err)
	asked, _ := json.Marshal(t) // a type holds nothing that JSON cannot
	if declared, _ := json.Marshal(w.program.Rules().Events[event].Type); !bytes.Equal(asked, declared) {
		w.t.Fatalf("the state of the record %q is no %s", address.Record, reflect.TypeFor[T]())
	}
	stored := schema.Unpack[recordState[T]](t, packed)
	return stored.Value, stored.Members
}
