package border_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

func TestAReportCarriesOnlyTheComponentsThatHaveChanged(t *testing.T) {
	type cargo struct {
		Load []byte `mesh:"owner"`
	}
	state, err := schema.Of(reflect.TypeFor[struct{ Name string }]())
	testkit.Must(t, err)
	load, err := schema.Of(reflect.TypeFor[cargo]())
	testkit.Must(t, err)
	kind := world.NewKind(0, "mule", state, 0)
	rules, panniers := &world.Rules{Kinds: []*world.Kind{kind}}, []*world.Component{kind.AddComponent("left", load), kind.AddComponent("right", load)}
	mule := kind.NewRow(2, 1, geom.Body{})
	testkit.Must(t, world.SetState(kind, &mule, &struct{ Name string }{"Bess"}, new([]byte)))
	const size = 4096
	fill := func(side int, with byte) {
		c := panniers[side]
		mule.Extra = mule.Extra.With(c, c.NewBlob(schema.Pack(load, nil, &cargo{bytes.Repeat([]byte{with}, size)})))
	}

	var sent, received border.Reported
	report := func(tick world.Tick, components int) {
		t.Helper()
		far := &border.Far{Stamp: border.Stamp{Tick: tick}, Reports: []world.Report{{Owner: 1, Entity: 2, AsOf: tick, Row: kind.GhostOf(mule)}}}
		head, err := far.AppendHead(nil, rules)
		testkit.Must(t, err)
		data := far.AppendReports(head, rules, &sent)
		got, err := border.DecodeFarAfter(data, rules, &received)
		if testkit.Must(t, err); len(data)/size != components || !bytes.Equal(kind.Pack(nil, got.Reports[0].Row), kind.Pack(nil, mule)) {
			t.Fatalf("the report of tick %d took %d bytes for %d components, or gave another entity", tick, len(data), components)
		}
	}
	fill(0, 1)
	fill(1, 2)
	report(4, 2)
	for tick := world.Tick(8); tick < 100; tick += world.ReportEvery {
		report(tick, 0)
	}
	fill(1, 3)
	report(100, 1)
	report(104, 0)
	// Both ends have forgotten it by now.
	report(1000, 2)

	// One that comes back with the same id, as an avatar does, must not get its old components from the receiver.
	mule = kind.NewRow(2, 1, geom.Body{})
	kind.Arrive(mule, 1002)
	report(1004, 0)
}
