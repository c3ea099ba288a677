package region_test

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type (
	ware struct {
		Name  string
		Count int32
		Maker *region.ID
	}
	sack struct {
		Wares  []ware                    `mesh:"owner,saved"`
		Quests region.Map[string, int32] `mesh:"owner,saved"`
		Rest   region.Timer              `mesh:"saved"`
		Draft  []byte
	}
	named struct {
		Name  string `mesh:"all,saved,max=8"`
		Steps int32  `mesh:"all"`
		Pets  [2]struct {
			Age  uint8
			Name string
		}
	}
)

// market is a stage whose players and props have a sack. That of a prop is readable.
type market struct {
	*stage
	sacks, stalls *region.Component[sack]
	signs         *region.Kind[named]
	faults        []string
}

func newMarket(t *testing.T, options regiontest.Options, more func(*market, *region.Game)) *market {
	t.Helper()
	m := &market{}
	options.OnFault = func(_ region.ID, _ region.Tick, cause string) { m.faults = append(m.faults, cause) }
	m.stage = newStage(t, options, func(s *stage, g *region.Game) {
		m.stage, m.signs = s, region.NewKind[named](g, "sign", region.KindOptions{})
		m.sacks, m.stalls = region.NewComponent[sack](s.players, "sack"), region.NewComponent[sack](s.props, "stall").Readable()
		if more != nil {
			more(m, g)
		}
	})
	return m
}

func (m *market) as(id region.ID, fn func(c *region.Ctx)) {
	regiontest.As(m.World, id, func(c *region.Ctx, _ *thing) { fn(c) })
	m.Step(1)
}

func (m *market) stall(pos, drift vec) region.ID {
	id := regiontest.Spawn(m.World, "prop", regiontest.Entity[thing]{Body: region.Body{Pos: pos}, State: thing{Drift: drift}})
	m.Step(1)
	return id
}

func (m *market) wantFault(t *testing.T, want string) {
	t.Helper()
	if len(m.faults) != 1 || !strings.Contains(m.faults[0], want) {
		t.Errorf("the faults are %q, want one with %q", m.faults, want)
	}
	m.faults = nil
}

func stocked() sack {
	return sack{Wares: []ware{{"sword", 1, new(region.ID(7))}, {Name: "épée"}}, Quests: region.MapOf(map[string]int32{"b": 2, "a": 1}), Draft: []byte{1}}
}

func TestComponentFollowsItsEntityAndIsReadAcrossBorders(t *testing.T) {
	var hashes []uint64
	for _, regions := range []string{"1x1", "2x2", "8x8"} {
		var counts []int32
		m := newMarket(t, regiontest.Options{Settings: settings{"world.regions": regions}}, func(m *market, _ *region.Game) {
			m.props.Each(m.phase, func(c *region.Ctx, _ *thing) {
				if len(m.stalls.Get(c).Wares) > 0 && c.Tick()%3 == 0 {
					m.stalls.Edit(c).Wares[0].Count++
				}
			})
			m.players.Each(m.phase, func(c *region.Ctx, _ *thing) {
				for _, other := range c.Within(c.Pos, 900) {
					if stall, ok := m.stalls.Read(other); ok && len(stall.Wares) > 0 && stall.Wares[0].Count != int32(c.Tick()-1)/3+1 {
						t.Errorf("on %s, tick %d reads %+v", regions, c.Tick(), stall.Wares)
					} else if ok {
						counts = append(counts, int32(len(stall.Wares)))
					}
				}
			})
		})
		m.JoinAt("ann", vec{X: 300, Y: -100})
		id := m.stall(vec{X: -3500, Y: 100}, vec{X: 90})
		m.as(id, func(c *region.Ctx) { *m.stalls.Edit(c) = stocked() })
		m.Step(70)
		m.as(id, func(c *region.Ctx) { c.Teleport(vec{X: -9000}) })
		m.Step(farTicks + 1)

		want, got := stocked(), regiontest.Component[sack](m.World, id, "stall")
		if want.Wares[0].Count = got.Wares[0].Count; !reflect.DeepEqual(got, want) || got.Wares[0].Count < 20 || len(counts) < 15 || slices.Contains(counts, 0) {
			t.Errorf("on %s it has %+v, and was read with %v wares", regions, got, counts)
		}
		if hashes = append(hashes, m.Hash()); len(m.faults) > 0 || hashes[0] != m.Hash() {
			t.Errorf("the hashes are %x, and the faults %q", hashes, m.faults)
		}
	}
}

func TestFaultUndoesAnEditWithTheRestOfTheTick(t *testing.T) {
	m := newMarket(t, regiontest.Options{}, nil)
	id := m.stall(vec{}, vec{})
	m.as(id, func(c *region.Ctx) { *m.stalls.Edit(c) = stocked() })
	for want, spoil := range map[string]func(*sack){
		"panic: no": func(*sack) { panic("no") },
		"component stall: field Wares: item 1: field Name: the string is not UTF-8": func(s *sack) { s.Wares[1].Name = "\xff" },
		"field Wares: it has 65537 items":                                           func(s *sack) { s.Wares = make([]ware, 1<<16+1) },
		"and the most is 4194304":                                                   func(s *sack) { s.Wares = slices.Repeat([]ware{{Name: strings.Repeat("x", 4000)}}, 1100) },
	} {
		regiontest.As(m.World, id, func(c *region.Ctx, state *thing) {
			s := m.stalls.Edit(c)
			*s.Wares[0].Maker, s.Draft[0], state.N = 8, 2, 3
			s.Quests.Delete("a")
			spoil(s)
		})
		m.Step(1)
		m.wantFault(t, want)
		if got := regiontest.Component[sack](m.World, id, "stall"); !reflect.DeepEqual(got, stocked()) || regiontest.Get[thing](m.World, id).State.N != 0 {
			t.Errorf("after %q there is %+v", want, got)
		}
	}
}

func TestOnlyTheEditOfABadInputIsLost(t *testing.T) {
	m := newMarket(t, regiontest.Options{}, func(m *market, g *region.Game) {
		take := region.NewReliableInput[ware](g, "take")
		m.players.Each(m.phase, func(c *region.Ctx, _ *thing) {
			for w := range take.Received(c) {
				s := m.sacks.Edit(c)
				if s.Wares = append(s.Wares, w); m.sacks.Get(c) != s || w.Name == "bomb" {
					panic(w.Name)
				}
			}
		})
	})
	p := m.Join("ann")
	m.Step(2)
	for _, name := range []string{"rope", "bomb", "lamp"} {
		p.Send("take", ware{Name: name})
	}
	m.Step(2)
	m.wantFault(t, "bomb")
	if got := regiontest.Component[sack](m.World, p.ID, "sack").Wares; !reflect.DeepEqual(got, []ware{{Name: "rope"}, {Name: "lamp"}}) {
		t.Errorf("the sack has %+v", got)
	}
}

func TestWritingThroughAViewIsCaughtAndUndone(t *testing.T) {
	m := newMarket(t, regiontest.Options{}, nil)
	id, empty := m.stall(vec{}, vec{}), m.stall(vec{X: 10}, vec{})
	m.as(id, func(c *region.Ctx) { *m.stalls.Edit(c) = stocked() })
	for writer, write := range map[*region.ID]func(c *region.Ctx){
		new(id):    func(c *region.Ctx) { *m.stalls.Get(c).Wares[0].Maker = 9 },
		new(id):    func(c *region.Ctx) { m.stalls.Get(c).Quests.Set("a", 5) },
		new(empty): func(c *region.Ctx) { m.stalls.Get(c).Rest.Start(c, 5) },
		new(empty): func(c *region.Ctx) {
			other, _ := c.Find(id)
			stall, _ := m.stalls.Read(other)
			stall.Draft[0] = 9
		},
	} {
		m.as(*writer, write)
		m.wantFault(t, `wrote to the component "stall" through Get or Read, which are read-only: use Edit`)
		for who, want := range map[region.ID]sack{id: stocked(), empty: {}} {
			m.as(who, func(c *region.Ctx) {
				if got := m.stalls.Get(c); !reflect.DeepEqual(*got, want) {
					t.Errorf("a reader gets %+v", got)
				}
			})
		}
	}
}

func TestMisusedComponentSaysWhatToDo(t *testing.T) {
	m := newMarket(t, regiontest.Options{}, nil)
	p, id := m.JoinAt("ann", vec{}), m.stall(vec{}, vec{})
	for want, misuse := range map[string]func(c *region.Ctx){
		`belongs to the kind "player"`:              func(c *region.Ctx) { m.sacks.Get(c) },
		"is private to its entity: call Readable":   func(c *region.Ctx) { other, _ := c.Find(p.ID); m.sacks.Read(other) },
		"that this entity has spawned on this tick": func(c *region.Ctx) { m.stalls.Init(c, id, sack{}) },
	} {
		m.as(id, misuse)
		m.wantFault(t, want)
	}
}

func TestSpawnStartsWithItsComponentNearAndFar(t *testing.T) {
	m := newMarket(t, regiontest.Options{}, nil)
	var spawned []region.ID
	m.as(m.stall(vec{}, vec{}), func(c *region.Ctx) {
		for _, x := range []float64{-50, 5000} {
			spawned = append(spawned, m.props.Spawn(c, region.Body{Pos: vec{X: x}}, thing{}))
		}
		for _, id := range spawned {
			m.stalls.Init(c, id, stocked())
		}
	})
	m.Step(farTicks + 1)
	for _, id := range spawned {
		if got := regiontest.Component[sack](m.World, id, "stall"); !reflect.DeepEqual(got, stocked()) {
			t.Errorf("it has %+v", got)
		}
	}
}

func TestSavedFieldsOfAComponentLastToTheNextLogin(t *testing.T) {
	m := newMarket(t, regiontest.Options{}, nil)
	p := m.Join("ann")
	m.Step(1)
	regiontest.Edit(m.World, p.ID, "sack", func(c *region.Ctx, s *sack) {
		*s = stocked()
		s.Rest.Start(c, 100)
	})
	m.Step(1)
	p.Leave()
	m.Step(300)
	m.Join("ann")
	m.Step(1)
	m.as(p.ID, func(c *region.Ctx) {
		got, want := m.sacks.Get(c), stocked()
		if left := got.Rest.Remaining(c); !reflect.DeepEqual(got.Wares, want.Wares) || !reflect.DeepEqual(got.Quests, want.Quests) || got.Draft != nil || left != 98 {
			t.Errorf("it is back with %+v, and %d ticks of rest", got, left)
		}
	})
}

func TestStringsInStateCrossBordersAndAreUndoneByAFault(t *testing.T) {
	var seen []named
	m := newMarket(t, regiontest.Options{}, func(m *market, _ *region.Game) {
		m.signs.Each(m.phase, func(c *region.Ctx, n *named) {
			c.Pos.X += 50
			n.Steps++
			n.Pets[1].Age, n.Pets[1].Name = uint8(n.Steps), fmt.Sprint("pet ", n.Steps/4)
		})
		m.players.Each(m.phase, func(c *region.Ctx, _ *thing) {
			for _, other := range c.Within(c.Pos, 900, m.signs) {
				n, _ := m.signs.Read(other)
				seen = append(seen, n)
			}
		})
	})
	p := m.JoinAt("ann", vec{X: 200})
	id := regiontest.Spawn(m.World, "sign", regiontest.Entity[named]{Body: region.Body{Pos: vec{X: -400}}, State: named{Name: "Zoë"}})
	m.Step(20)
	for _, n := range seen {
		if n.Name != "Zoë" || n.Pets[1].Name != fmt.Sprint("pet ", n.Steps/4) || int32(n.Pets[1].Age) != n.Steps {
			t.Fatalf("a neighbour reads %+v", n)
		}
	}
	regiontest.As(m.World, id, func(_ *region.Ctx, n *named) { n.Name = "much too long" })
	m.Step(1)
	m.wantFault(t, "field Name: it has 13 bytes, and the most is 8")
	regiontest.As(m.World, id, func(_ *region.Ctx, n *named) { n.Name += "!" })
	m.Step(1)
	if got := p.View.Entity(id).Text("Name"); got != "Zoë!" || len(seen) < 19 || m.Handoffs(id) != 1 {
		t.Errorf("the client has %q, after %d reads and %d handoffs", got, len(seen), m.Handoffs(id))
	}
}

func TestEverySortOfMessageTakesVariableData(t *testing.T) {
	var heard []any
	var gifts *region.Event[sack]
	var numbers *region.Event[int64]
	var shop *region.Service[string, []ware]
	m := newMarket(t, regiontest.Options{}, func(m *market, g *region.Game) {
		gifts, numbers = region.NewEvent[sack](g, "gift"), region.NewEvent[int64](g, "number")
		shop = region.NewService(g, "shop", func(_ context.Context, name string) ([]ware, error) { return []ware{{Name: name}}, nil })
		region.OnEvent(m.props, gifts, func(_ *region.Ctx, _ *thing, _ region.ID, s sack) { heard = append(heard, s) })
		region.OnEvent(m.props, numbers, func(_ *region.Ctx, _ *thing, _ region.ID, n int64) { heard = append(heard, n) })
		region.OnReply(m.props, shop, func(_ *region.Ctx, _ *thing, wares []ware, _ error) { heard = append(heard, wares) })
	})
	sender, near, far := m.stall(vec{X: -10}, vec{}), m.stall(vec{X: 500}, vec{}), m.stall(vec{X: 9000}, vec{})
	m.as(sender, func(c *region.Ctx) {
		gift := stocked()
		gifts.Send(c, near, gift)
		gifts.Send(c, far, gift)
		numbers.Send(c, far, -5)
		shop.Call(c, "lamp")
		gift.Wares[0].Name = "changed after sending"
	})
	m.Step(2 * farTicks)
	if want := []any{stocked(), stocked(), int64(-5), []ware{{Name: "lamp"}}}; !reflect.DeepEqual(heard, want) {
		t.Errorf("heard %+v, want %+v", heard, want)
	}
	m.as(sender, func(c *region.Ctx) { gifts.Send(c, near, sack{Draft: make([]byte, 1<<20)}) })
	m.wantFault(t, "and the most is 1048576: send it in parts")
}

func TestHashTellsWorldsApartByAnyPartOfAComponentAndNotByTheirPast(t *testing.T) {
	hashOf := func(changes ...func(*sack)) uint64 {
		m := newMarket(t, regiontest.Options{}, nil)
		id := m.stall(vec{}, vec{})
		for _, change := range changes {
			m.as(id, func(c *region.Ctx) { change(m.stalls.Edit(c)) })
			m.Hash()
		}
		m.Step(2)
		return m.Hash()
	}
	set := func(key string) func(*sack) { return func(s *sack) { s.Quests.Set(key, 0) } }
	if hashOf(set("a"), set("b")) != hashOf(set("b"), set("a")) || hashOf() != hashOf(set("a"), func(s *sack) { s.Quests.Delete("a") }) {
		t.Error("equal worlds differ")
	}
	hashes := []uint64{hashOf(), hashOf(set("a")), hashOf(set("b")), hashOf(func(s *sack) { s.Draft = []byte{0} }), hashOf(func(s *sack) { s.Wares = []ware{{}} })}
	if slices.Sort(hashes); len(slices.Compact(hashes)) != 5 {
		t.Errorf("five different worlds have the hashes %x", hashes)
	}
}

func TestMapStaysInOrderWhileALoopChangesIt(t *testing.T) {
	m := region.MapOf(map[int]string{5: "e", -1: "a", 3: "c", 7: "g"})
	var keys []int
	for key := range m.All() {
		switch keys = append(keys, key); key {
		case -1:
			m.Delete(-1)
		case 3:
			m.Set(0, "behind")
			m.Set(4, "ahead")
			m.Delete(5)
		}
	}
	text, err := json.Marshal(m)
	var read region.Map[int, string]
	if err != nil || json.Unmarshal(text, &read) != nil || !reflect.DeepEqual(read, m.Clone()) || !slices.Equal(keys, []int{-1, 3, 4, 7}) || m.Has(5) || m.Len() != 4 {
		t.Errorf("the loop saw %v, and left %s", keys, text)
	}
}
