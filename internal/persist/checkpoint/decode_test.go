package checkpoint

import (
	"math"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// pack is the inverse of unpack.
func pack(t testing.TB, body []byte) []byte {
	z, err := compressor()
	must(t, err)
	return z.EncodeAll(body, append([]byte(magic), Format))
}

func TestDamagedCheckpointIsRefused(t *testing.T) {
	program, data := compile(t, oldGame), oldCheckpoint(t)
	body, err := unpack(data)
	must(t, err)
	wantRefusal(t, program, nil, "not a checkpoint")
	wantRefusal(t, program, append([]byte(magic), Format+1), "format 3")
	wantRefusal(t, program, data[:len(data)/2], "damaged")
	wantRefusal(t, program, pack(t, body[:20]), "header is damaged")
	wantRefusal(t, program, pack(t, append(slices.Clip(body), 0)), "header is damaged")
	for end := range data {
		wantRefusal(t, program, data[:end], "")
	}
	for end := range body {
		wantRefusal(t, program, pack(t, body[:end]), "")
	}
}

func TestImpossibleWorldIsRefused(t *testing.T) {
	program := compile(t, fair)
	w := newWorld(t, program, 1).step(20)
	for want, spoil := range map[string]func(s *tickio.State){
		"twice":            func(s *tickio.State) { s.Rows = append(s.Rows, s.Rows[0]) },
		"a position holds": func(s *tickio.State) { s.Rows[0].Head().Pos.X = math.NaN() },
		"field Mood": func(s *tickio.State) {
			kind := w.Rules().KindOf(s.Rows[0])
			kind.Unpack(&s.Rows[0], schema.Pack(kind.State, nil, &visitor{Mood: float32(math.Inf(1))}))
		},
		"from another time": func(s *tickio.State) {
			s.Published = append(s.Published, &border.Far{Stamp: border.Stamp{Tick: s.Tick + 1}})
		},
	} {
		c := w.capture()
		spoil(c.State)
		wantRefusal(t, program, w.encode(c), want)
	}
}

// FuzzDecode mutates the body, which compression would otherwise shield. Whatever loads must
// load again unchanged, and must be able to tick.
func FuzzDecode(f *testing.F) {
	body, err := unpack(oldCheckpoint(f))
	must(f, err)
	f.Add(body)
	programs := []tickio.Program{compile(f, oldGame), compile(f, newGame)}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, program := range programs {
			rules := program.Rules()
			_, _, _ = Decode(rules, append(append([]byte(magic), Format), body...))
			c, _, err := Decode(rules, pack(t, body))
			if err != nil {
				continue
			}
			first, err := Encode(rules, c)
			must(t, err)
			c, _, err = Decode(rules, first)
			must(t, err)
			if second, err := Encode(rules, c); err != nil || !slices.Equal(first, second) {
				t.Fatalf("it changed on a second round trip (%v)", err)
			}
			layout, err := grid.Even(rules.Grid.Cells, 2, 1)
			must(t, err)
			w := &testWorld{t: t, Engine: engine.New(program, engine.Options{Layout: layout, State: c.State, CommandQueue: 1})}
			for _, row := range c.State.Entities(rules) {
				if head := row.Head(); head.IsAvatar() {
					w.Adopt(w.session(head.ID))
				}
			}
			w.step(int(rules.FarTicks) + 1)
		}
	})
}
