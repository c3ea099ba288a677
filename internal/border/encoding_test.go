package border_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

// samples returns a batch and a far-log entry in which every field is set, and their world's rules.
func samples() (*world.Rules, *border.Batch, *border.Far) {
	small, large := describe[struct{ A [3]byte }](), describe[struct {
		Name string `mesh:"all"`
	}]()
	rules := &world.Rules{
		Kinds:  []*world.Kind{world.NewKind(0, "small", small, 0), world.NewKind(1, "large", large, 12)},
		Events: []*world.Message{{Type: large}, {Type: small}},
	}
	bag := rules.Kinds[1].AddComponent("bag", describe[struct {
		Items []uint16 `mesh:"owner"`
	}]())
	a, b := rules.Kinds[0].NewRow(1, 1, geom.Body{Yaw: 1}), rules.Kinds[1].NewRow(2, 1, geom.Body{Pos: geom.Vec3{X: -5}})
	rules.Kinds[1].Unpack(&b, []byte("\x03ann\x01\x07\x00"))
	bag.Commit(&b, []byte{2, 7, 0, 8, 0}, 9)
	rows := func(list ...world.Row) (rows world.Rows) {
		for _, row := range list {
			rows.Add(rules.KindOf(row), row)
		}
		return rows
	}
	stamp := border.Stamp{Tick: 1 << 40, From: 3, Layout: 4, SentAt: -5}
	key := world.EventKey{Target: 1, Sender: 2, Sent: 3, Seq: 4, Returned: true}
	events := []world.Event{{EventKey: key, Type: 1, Broadcast: true, Origin: geom.Vec3{X: 1, Y: 2, Z: 3}, Payload: []byte{1, 2, 3}}}
	transfers := []border.Transfer{{Row: a, ClientState: border.EncodedClientState("state")}, {Row: b}}
	return rules, &border.Batch{
			Stamp: stamp, Ghosts: rows(a, b, a, rules.Kinds[1].Ghost(b, b.Extra)), Newcomers: rows(b, a), Transfers: transfers, Events: events,
			Tombstones: []border.Tombstone{{ID: 9, Reason: world.LoggedOut}},
			Notices:    []world.Notice{{Source: 1, Type: 2, Reliable: true, Order: 300, Payload: []byte("hi")}},
		}, &border.Far{
			Stamp: stamp, Travellers: transfers, Events: events, Receipts: []world.EventKey{key}, Logins: []world.ID{7, 8}, Logouts: []world.ID{9},
			Reports: []world.Report{{Owner: 1, Entity: 2, AsOf: 3, Row: b}, {Owner: 1, Entity: 2, AsOf: 4, Gone: world.Despawned}},
		}
}

func describe[T any]() *schema.Type {
	t, err := schema.Of(reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	return t
}

type appender interface {
	Append([]byte, *world.Rules) ([]byte, error)
}

func encode(t testing.TB, v appender, rules *world.Rules) []byte {
	t.Helper()
	data, err := v.Append(nil, rules)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func roundTrip[T appender](t *testing.T, want T, rules *world.Rules, decode func([]byte, *world.Rules) (T, error)) {
	t.Helper()
	data := encode(t, want, rules)
	for n := range data {
		if _, err := decode(data[:n], rules); err == nil {
			t.Fatalf("the first %d of %d bytes were accepted", n, len(data))
		}
	}
	if _, err := decode(append(data, 0), rules); err == nil {
		t.Error("a byte too many was accepted")
	}
	for _, other := range []world.Rules{{Kinds: rules.Kinds[:1], Events: rules.Events}, {Kinds: rules.Kinds, Events: rules.Events[:1]}} {
		if _, err := decode(data, &other); err == nil {
			t.Error("another game's data was accepted")
		}
	}
	got, err := decode(data, rules)
	if clear(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}

func TestBatchesAndFarEntriesSurviveTheirEncoding(t *testing.T) {
	rules, batch, far := samples()
	roundTrip(t, batch, rules, border.DecodeBatch)
	roundTrip(t, far, rules, border.DecodeFar)
}

// fuzz checks that whatever decodes is encoded again as something that means the same.
func fuzz[T appender](f *testing.F, rules *world.Rules, decode func([]byte, *world.Rules) (T, error), seeds ...T) {
	for _, seed := range seeds {
		f.Add(encode(f, seed, rules))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := decode(data, rules)
		if err != nil {
			return
		}
		if second, err := decode(encode(t, first, rules), rules); err != nil || !bytes.Equal(encode(t, first, rules), encode(t, second, rules)) {
			t.Fatalf("%+v became %+v, %v", first, second, err)
		}
	})
}

func FuzzDecodeBatch(f *testing.F) {
	rules, batch, _ := samples()
	fuzz(f, rules, border.DecodeBatch, batch, &border.Batch{})
}

func FuzzDecodeFar(f *testing.F) {
	rules, _, far := samples()
	fuzz(f, rules, border.DecodeFar, far, &border.Far{})
}
