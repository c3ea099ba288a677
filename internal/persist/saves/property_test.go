package saves_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/region"
)

type leaves struct {
	Flag   bool
	Small  int8
	Large  int64
	Huge   uint64
	Single float32
	Double float64 `mesh:"step=0.5"`
	Who    region.ID
	When   region.Timer
	Text   region.Text
	Name   string
	Blob   []byte
	Item   int8 `mesh:"list=items"`
}

type everything struct {
	One    leaves                                      `mesh:"saved"`
	Array  [3]leaves                                   `mesh:"saved"`
	Maybe  []*leaves                                   `mesh:"saved"`
	Grid   [2][]*[2]*string                            `mesh:"saved"`
	Blobs  []*[]byte                                   `mesh:"saved"`
	Floats [2]*float64                                 `mesh:"saved"`
	ByName region.Map[string, *leaves]                 `mesh:"saved"`
	ByID   *region.Map[region.ID, struct{}]            `mesh:"saved"`
	ByItem region.Map[int8, region.Map[uint64, []int]] `mesh:"saved,keylist=items"`
}

// anyValue favours zeros, extremes, and texts that look like a record's own marks.
func anyValue(t *schema.Type, r *rand.Rand) any {
	pick := func(values ...any) any { return values[r.IntN(len(values))] }
	if r.IntN(5) == 0 {
		return t.Value(t.Zero(), 0)
	}
	switch unused := 64 - 8*t.Size; t.Base {
	case schema.Bool:
		return true
	case schema.Int:
		return pick(1, -1, int64(math.MinInt64)>>unused, int64(r.Uint64())>>unused)
	case schema.Uint, schema.ID:
		return pick(1, uint64(math.MaxUint64)>>unused, r.Uint64()>>unused)
	case schema.Timer:
		return r.Uint32()
	case schema.Float:
		return pick(math.Copysign(0, -1), 1e-30, 1e11, r.NormFloat64())
	case schema.Text, schema.String:
		return pick("$bytes", "$present", "Key", "Value", "0000000000000000", "#1", "12", "<\"\\\u2028é🙂")
	case schema.Bytes:
		return pick([]byte{0}, []byte{0xff, 0, 0}, []byte("abcd"))
	case schema.Struct:
		fields := map[string]any{}
		for i := range t.Fields {
			fields[t.Fields[i].Name] = anyValue(&t.Fields[i].Type, r)
		}
		return fields
	case schema.Optional:
		return anyValue(t.Elem, r)
	case schema.Map:
		entries := map[string]any{}
		for range r.IntN(4) {
			key, _ := t.Key.AppendValue(nil, anyValue(t.Key, r), true)
			entries[t.Key.KeyText(key)] = anyValue(t.Elem, r)
		}
		return entries
	default:
		items := make([]any, r.IntN(3))
		for i := range items {
			items[i] = anyValue(t.Elem, r)
		}
		return items
	}
}

func TestAnyValueSurvivesBeingSavedAndMigrated(t *testing.T) {
	r := testkit.Rand(t)
	for _, items := range []declare{listing("", "axe"), listing("axe", strconv.Itoa(0))} {
		first := newBuild[everything](t, items)
		migrated := newBuild[everything](t, items,
			migrating(func(old in[everything]) (in[everything], error) { return old, nil }),
			func(_ *region.Game, kind *heroes) { kind.Migrate(func(map[string]any) error { return nil }) })
		bag := first.rules.Avatar.Declared[0].Type
		for range 150 {
			want, err := bag.AppendValue(nil, anyValue(bag, r), true)
			must(t, err)
			s := first.savePacked(want)
			for _, next := range []build[everything]{first, migrated} {
				next.load(s, func(way string, got []byte, err error) {
					if err != nil || !bytes.Equal(got, want) {
						t.Fatalf("%s: %v\n%s\nbecame\n%s", way, err, s.record, first.savePacked(append(got, bag.Zero()...)).record)
					}
				})
			}
		}
	}
}
