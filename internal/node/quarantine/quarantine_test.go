package quarantine_test

import (
	"sync"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/node/quarantine"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/store/backend"
	"github.com/worldmesh/worldmesh/internal/world"
)

var must = testkit.Must

func newRegistry(t *testing.T) quarantine.Registry {
	db, err := backend.Open(t.Context(), backend.Options{Folder: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return quarantine.Registry{Store: db}
}

func list(t *testing.T, r quarantine.Registry) []quarantine.Record {
	records, err := r.List(t.Context())
	must(t, err)
	return records
}

func TestNodesThatAddAtOnceLoseAndRepeatNoRecord(t *testing.T) {
	r, count := newRegistry(t), 40
	var nodes sync.WaitGroup
	for _, node := range []string{"a", "b"} {
		nodes.Go(func() {
			for id := range count {
				if err := r.Add(t.Context(), quarantine.Record{Subject: quarantine.Entity, ID: world.ID(id + 1), Node: node}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	nodes.Wait()
	if records := list(t, r); len(records) != count || records[count-1].ID != world.ID(count) {
		t.Errorf("got %+v", records)
	}
}

func TestTheFirstVerdictStandsAndALaterLoopGetsANewRecord(t *testing.T) {
	r, record := newRegistry(t), quarantine.Record{Subject: quarantine.Entity, ID: 7}
	must(t, r.Add(t.Context(), record))
	for _, verdict := range []quarantine.Verdict{quarantine.Released, quarantine.Discarded} {
		if stands, err := r.Decide(t.Context(), list(t, r)[0], verdict); err != nil || stands != quarantine.Released {
			t.Errorf("after %q, %q stands: %v", verdict, stands, err)
		}
	}
	must(t, r.Add(t.Context(), record))
	if records := list(t, r); len(records) != 2 || records[1].Verdict != quarantine.Open {
		t.Errorf("got %+v", records)
	}
}

func TestADamagedRecordHidesNoOther(t *testing.T) {
	r := newRegistry(t)
	must(t, r.Store.ReplaceEntry(t.Context(), store.Entry{Key: "quarantine:0", Value: []byte(`{"id`)}))
	must(t, r.Add(t.Context(), quarantine.Record{Subject: quarantine.Entity, ID: 7}))
	if records := list(t, r); len(records) != 1 || records[0].Number != 1 {
		t.Errorf("got %+v", records)
	}
}

func TestANewWorldKeepsOnlyTheAvatarsInQuarantine(t *testing.T) {
	r := newRegistry(t)
	for _, subject := range []quarantine.Subject{quarantine.Entity, quarantine.Avatar, quarantine.Hook, quarantine.Filter} {
		must(t, r.Add(t.Context(), quarantine.Record{Subject: subject, ID: 7}))
	}
	must(t, r.ForgetWorld(t.Context()))
	for _, record := range list(t, r) {
		if (record.Verdict == quarantine.Open) != (record.Subject == quarantine.Avatar) {
			t.Errorf("got %+v", record)
		}
	}
}
