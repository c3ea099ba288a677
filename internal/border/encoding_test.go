package border_test

import (
	"bytes"
	"encoding"
	"reflect"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

// samples returns a batch and a far-log entry in which every field is set, and their world's rules.
func samples() (*world.Rules, *border.Batch, *border.Far) {
	small, large := &schema.Type{Base: schema.Struct, Size: 3}, &schema.Type{Base: schema.Struct, Size: 40}
	rules := &world.Rules{
		Kinds:  []*world.Kind{world.NewKind(0, "small", small, 0), world.NewKind(1, "large", large, 12)},
		Events: []*world.Message{{Type: large}, {Type: small}},
	}
	a, b := rules.Kinds[0].NewRow(1, 1, geom.Body{Yaw: 1}), rules.Kinds[1].NewRow(2, 1, geom.Body{Pos: geom.Vec3{X: -5}})
	stamp := border.Stamp{Tick: 1 << 40, From: 3, Layout: 4, SentAt: -5}
	key := world.EventKey{Target: 1, Sender: 2, Sent: 3, Seq: 4, Returned: true}
	events := []world.Event{{EventKey: key, Type: 1, Broadcast: true, Origin: geom.Vec3{X: 1, Y: 2, Z: 3}, Payload: []byte{1, 2, 3}}}
	transfers := []border.Transfer{{Row: a, ClientState: border.EncodedClientState("state")}, {Row: b}}
	return rules, &border.Batch{
			Stamp: stamp, Ghosts: slices.Concat(a, b, a), Newcomers: slices.Concat(b, a), Transfers: transfers, Events: events,
			Tombstones: []border.Tombstone{{ID: 9, Reason: world.LoggedOut}},
			Notices:    []world.Notice{{Source: 1, Type: 2, Reliable: true, Order: 300, Payload: []byte("hi")}},
		}, &border.Far{
			Stamp: stamp, Travellers: transfers, Events: events, Receipts: []world.EventKey{key}, Logins: []world.ID{7, 8}, Logouts: []world.ID{9},
			Reports: []world.Report{{Owner: 1, Entity: 2, AsOf: 3, Row: b}, {Owner: 1, Entity: 2, AsOf: 4, Gone: world.Despawned}},
		}
}

func encode(t testing.TB, v encoding.BinaryAppender) []byte {
	t.Helper()
	data, err := v.AppendBinary(nil)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func roundTrip[T encoding.BinaryAppender](t *testing.T, want T, rules *world.Rules, decode func([]byte, *world.Rules) (T, error)) {
	t.Helper()
	data := encode(t, want)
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
func fuzz[T encoding.BinaryAppender](f *testing.F, rules *world.Rules, decode func([]byte, *world.Rules) (T, error), seeds ...T) {
	for _, seed := range seeds {
		f.Add(encode(f, seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := decode(data, rules)
		if err != nil {
			return
		}
		if second, err := decode(encode(t, first), rules); err != nil || !bytes.Equal(encode(t, first), encode(t, second)) {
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
