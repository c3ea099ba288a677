package schema_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/region"
)

type item struct {
	Kind   uint8
	Count  int32
	Name   string
	Weight float64 `mesh:"step=0.25"`
	Maker  *region.ID
}

// everything has each base, and each inside others.
type everything struct {
	On     bool
	Name   string
	Label  region.Text
	Data   []byte
	Slots  [5]item
	Plain  [4]struct{ A, B uint16 }
	Items  []item
	Tags   [][]string
	Quests region.Map[string, []int64]
	ByID   region.Map[region.ID, item]
	Seen   region.Map[int8, struct{}]
	Pet    *item
	Last   struct{}
}

func describe[T any](t testing.TB) *schema.Type {
	t.Helper()
	typ, err := schema.OfMessage(reflect.TypeFor[T]())
	testkit.Must(t, err)
	return typ
}

// asClientHas returns a type as it is after a welcome.
func asClientHas(t testing.TB, typ *schema.Type) *schema.Type {
	t.Helper()
	text, err := json.Marshal(typ)
	testkit.Must(t, err)
	var read schema.Type
	testkit.Must(t, json.Unmarshal(text, &read))
	testkit.Must(t, read.Arrange())
	return &read
}

func word(r *rand.Rand) string {
	return []string{"", "a", "sword", "Zoë", "剣\x00", "__proto__", strings.Repeat("long ", 40)}[r.IntN(7)]
}

func randomItem(r *rand.Rand) (it item) {
	if r.IntN(3) == 0 {
		return it
	}
	it = item{Kind: uint8(r.IntN(3)), Count: r.Int32N(5) - 2, Name: word(r), Weight: float64(r.IntN(9)) / 4}
	if r.IntN(2) == 0 {
		it.Maker = new(region.ID(r.Uint64N(3)))
	}
	return it
}

func edited[T any](r *rand.Rand, list []T, next func() T) []T {
	for range r.IntN(4) {
		switch at := r.IntN(len(list) + 1); {
		case at == len(list) || r.IntN(2) == 0:
			list = slices.Insert(list, at, next())
		case r.IntN(2) == 0:
			list[at] = next()
		default:
			list = slices.Delete(list, at, min(at+1+r.IntN(3), len(list)))
		}
	}
	return list
}

func (e *everything) change(r *rand.Rand) {
	for range r.IntN(6) {
		switch key := r.IntN(6); r.IntN(12) {
		case 0:
			e.On, e.Name, e.Label = !e.On, word(r), region.NewText(word(r))
		case 1:
			e.Data = edited(r, e.Data, func() byte { return byte(r.IntN(3)) })
		case 2:
			e.Slots[r.IntN(5)], e.Plain[r.IntN(4)].B = randomItem(r), uint16(key)
		case 3, 4:
			e.Items = edited(r, e.Items, func() item { return randomItem(r) })
		case 5:
			e.Tags = edited(r, e.Tags, func() []string { return edited(r, nil, func() string { return word(r) }) })
		case 6:
			name := word(r)
			steps, _ := e.Quests.Get(name)
			e.Quests.Set(name, edited(r, steps, r.Int64))
		case 7:
			e.ByID.Set(region.ID(key)<<61, randomItem(r))
			e.Seen.Set(int8(key-3), struct{}{})
		case 8:
			e.Quests.Delete(word(r))
			e.ByID.Delete(region.ID(key) << 61)
			e.Seen.Delete(int8(r.IntN(6) - 3))
		case 9:
			e.Pet = new(randomItem(r))
		case 10:
			e.Pet = nil
		}
	}
}

func TestEveryEncodingGivesTheValueBack(t *testing.T) {
	r, server := testkit.Rand(t), describe[everything](t)
	client := asClientHas(t, server)
	var value everything
	old := server.Zero()
	for range 1500 {
		value.change(r)
		packed := schema.Pack(server, nil, &value)
		testkit.Must(t, client.Check(packed))
		same := func(how string, got []byte, err error) {
			t.Helper()
			if err != nil || !bytes.Equal(got, packed) {
				t.Fatalf("%s: %v\n got %x\nwant %x", how, err, got, packed)
			}
		}
		same("Unpack", schema.Pack(server, nil, new(schema.Unpack[everything](server, packed))), nil)

		wire := codec.NewReader(server.AppendWire(nil, packed))
		same("the wire", client.ReadWire(&wire, nil, len(packed)), wire.Finish())

		diff := codec.NewReader(server.AppendDiff(nil, old, packed))
		same("a difference", client.ReadDiff(&diff, nil, old, 1<<20), diff.Finish())

		text, err := json.Marshal(server.Value(packed, 0))
		testkit.Must(t, err)
		var tree any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		testkit.Must(t, decoder.Decode(&tree))
		got, err := client.AppendValue(nil, tree, true)
		same("JSON", got, err)

		got, err = client.AppendValue(nil, &value, true)
		same("AppendValue", got, err)

		var copied everything
		err = client.Into(packed, &copied)
		same("Into", schema.Pack(server, nil, &copied), err)

		if old = packed; r.IntN(100) == 0 {
			value = everything{}
		}
	}
}

func TestUnpackedValueSharesNothingAndHidesItsHistory(t *testing.T) {
	typ := describe[everything](t)
	packed := schema.Pack(typ, nil, &everything{Name: "ann", Data: []byte{1}, Items: make([]item, 2, 50), Tags: [][]string{}})
	got := schema.Unpack[everything](typ, packed)
	clear(packed)
	runtime.GC()
	if got.Name != "ann" || got.Data[0] != 1 || cap(got.Data) != 1 || cap(got.Items) != 2 || got.Tags != nil {
		t.Errorf("got %+v", got)
	}
}

func TestUsualEditsOfALongListAreSmall(t *testing.T) {
	type slot struct{ Item, Count uint32 }
	typ := describe[[]slot](t).Fields[0].Type
	full, sparse := make([]slot, 500), make([]slot, 500)
	for i := range full {
		full[i] = slot{uint32(1000 + i), 1}
	}
	sparse[100] = slot{7, 1}
	for name, c := range map[string]struct {
		from []slot
		edit func([]slot) []slot
		want []schema.Op
	}{
		"one count":        {full, func(s []slot) []slot { s[250].Count++; return s }, []schema.Op{schema.Changed}},
		"an insertion":     {full, func(s []slot) []slot { return slices.Insert(s, 3, slot{1, 1}) }, []schema.Op{schema.Inserted}},
		"a removal":        {full, func(s []slot) []slot { return slices.Delete(s, 3, 4) }, []schema.Op{schema.Removed}},
		"a queue's turn":   {full, func(s []slot) []slot { return append(s[1:], slot{1, 1}) }, []schema.Op{schema.Removed, schema.Inserted}},
		"a swap":           {full, func(s []slot) []slot { s[1], s[400] = s[400], s[1]; return s }, []schema.Op{schema.Changed, schema.Changed}},
		"a swap with last": {full, func(s []slot) []slot { s[9] = s[499]; return s[:499] }, []schema.Op{schema.Changed, schema.Removed}},
		"a move to a gap":  {sparse, func(s []slot) []slot { s[100], s[300] = s[300], s[100]; return s }, []schema.Op{schema.Changed, schema.Changed}},
		"a move next door": {sparse, func(s []slot) []slot { s[100], s[101] = s[101], s[100]; return s }, []schema.Op{schema.Changed, schema.Changed}},
	} {
		old, now := schema.Pack(&typ, nil, &c.from), schema.Pack(&typ, nil, new(c.edit(slices.Clone(c.from))))
		var ops []schema.Op
		for change := range typ.Changes(old, now) {
			ops = append(ops, change.Op)
		}
		if size := len(typ.AppendDiff(nil, old, now)); size > 20 || !slices.Equal(ops, c.want) {
			t.Errorf("%s took %d bytes and the steps %v, want %v", name, size, ops, c.want)
		}
	}
}

func TestValuePastALimitIsRefusedWithItsPath(t *testing.T) {
	type limited struct {
		Name  string
		Names []string                    `mesh:"max=2,max=3"`
		Notes region.Map[string, *string] `mesh:"max=1,max=2,max=3"`
	}
	typ := describe[limited](t)
	for want, value := range map[string]limited{
		"":                                         {Name: strings.Repeat("x", schema.DefaultStringBytes), Names: []string{"abc", ""}},
		"field Name: it has 4097 bytes":            {Name: strings.Repeat("x", schema.DefaultStringBytes+1)},
		"field Name: the string is not UTF-8":      {Name: "Zoë"[:3]},
		"field Names: it has 3 items":              {Names: make([]string, 3)},
		"field Names: item 1: it has 4 bytes":      {Names: []string{"", "abcd"}},
		"field Notes: item 0: field Key: it has 3": {Notes: region.MapOf(map[string]*string{"abc": nil})},
		"item 0: field Value: it has 4":            {Notes: region.MapOf(map[string]*string{"ab": new("abcd")})},
	} {
		packed := schema.Pack(typ, nil, &value)
		wire := codec.NewReader(typ.AppendWire(nil, packed))
		typ.ReadWire(&wire, nil, 1<<20)
		_, converted := typ.AppendValue(nil, value, true)
		for _, err := range []error{typ.Check(packed), wire.Finish()} {
			if (err == nil) != (want == "") || (converted == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("got %v and %v, want %q", err, converted, want)
			}
		}
	}
}

func TestFewBytesCannotAskForMuchMemory(t *testing.T) {
	// Each zero byte stands for an array of 64 KiB.
	typ := describe[[][1 << 13]uint64](t)
	wire := append([]byte{0xe8, 0x07}, make([]byte, 1000)...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r := codec.NewReader(wire)
	typ.ReadWire(&r, nil, 1<<20)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; r.Err() == nil || spent > 64<<10 {
		t.Errorf("1,000 arrays took %d bytes, with the error %v", spent, r.Err())
	}
}

func TestUnknownTypeIsSkipped(t *testing.T) {
	var typ schema.Type
	testkit.Must(t, json.Unmarshal([]byte(`{"type":"struct","fields":[{"name":"New","type":"quaternion","size":16},{"name":"N","type":"uint","size":1}]}`), &typ))
	testkit.Must(t, typ.Arrange())
	r := codec.NewReader([]byte{3, 9, 9, 9, 7})
	if got := typ.Value(typ.ReadWire(&r, nil, 100), 0); r.Finish() != nil || !reflect.DeepEqual(got, map[string]any{"New": nil, "N": uint64(7)}) {
		t.Errorf("got %v, %v", got, r.Err())
	}
}

// decodesSafely holds every decoder to the same promise: it fails, or gives a value that all else can use.
func decodesSafely(t *testing.T, typ *schema.Type, old, data []byte) {
	const limit = 1 << 16
	wire, diff, packed := codec.NewReader(data), codec.NewReader(data), codec.NewReader(data)
	for _, value := range [][]byte{typ.ReadWire(&wire, nil, limit), typ.ReadDiff(&diff, nil, old, limit), typ.ReadPacked(&packed)} {
		if err := typ.Check(value); err != nil || len(value) > max(limit, len(data)) {
			t.Fatalf("%x was decoded as %x: %v", data, value, err)
		}
		again := codec.NewReader(typ.AppendDiff(nil, old, value))
		if typ.Value(value, 0); typ.Check(typ.ReadDiff(&again, nil, old, 1<<20)) != nil || again.Finish() != nil {
			t.Fatalf("the difference to %x cannot be read: %v", value, again.Err())
		}
	}
}

func TestDamagedBytesDecodeSafely(t *testing.T) {
	r, typ := testkit.Rand(t), describe[everything](t)
	var value everything
	for range 400 {
		old := schema.Pack(typ, nil, &value)
		value.change(r)
		now := schema.Pack(typ, nil, &value)
		for _, data := range [][]byte{now, typ.AppendWire(nil, now), typ.AppendDiff(nil, old, now)} {
			decodesSafely(t, typ, old, edited(r, bytes.Clone(data), func() byte { return byte(r.IntN(1 << r.IntN(9))) }))
		}
	}
}

func FuzzDecoders(f *testing.F) {
	r, typ := rand.New(rand.NewPCG(1, 2)), describe[everything](f)
	var value everything
	for range 40 {
		value.change(r)
	}
	old := schema.Pack(typ, nil, &value)
	for range 5 {
		value.change(r)
		now := schema.Pack(typ, nil, &value)
		f.Add(now)
		f.Add(typ.AppendWire(nil, now))
		f.Add(typ.AppendDiff(nil, old, now))
	}
	f.Fuzz(func(t *testing.T, data []byte) { decodesSafely(t, typ, old, data) })
}

func FuzzDescription(f *testing.F) {
	for _, typ := range []*schema.Type{describe[item](f), describe[region.Map[int8, []*string]](f)} {
		text, err := json.Marshal(typ)
		testkit.Must(f, err)
		f.Add(text, []byte{1, 1, 1, 1, 0})
	}
	f.Fuzz(func(t *testing.T, text, data []byte) {
		var typ schema.Type
		if json.Unmarshal(text, &typ) == nil && typ.Arrange() == nil && typ.MinSize() < 1<<12 {
			decodesSafely(t, &typ, typ.Zero(), data)
		}
	})
}
