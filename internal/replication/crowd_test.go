package replication

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// throng is a frame of a dense kind, a thin one and a rare one. All stand on a lattice, so that many distances tie.
type throng struct {
	*frame.Frame
	rules  *world.Rules
	rows   []world.Row
	random *rand.Rand
}

type badge struct {
	Colour uint8 `mesh:"all"`
	Secret uint8 `mesh:"owner"`
}

const viewers = 24

func newThrong(t *testing.T, cellSize float64) *throng {
	state, err := schema.Of(reflect.TypeFor[badge]())
	if err != nil {
		t.Fatal(err)
	}
	rules := &world.Rules{MaxStep: 100, Settings: world.Settings{
		Period: world.ReselectEvery / 3, Grid: grid.NewGrid(4000, 4000, 0, cellSize, cellSize), FarTicks: 8,
		ViewDistance: 500, LeaveFactor: 1.1, MaxVisible: 30, Tolerance: 10, MaxBytesPerSecond: 1e9,
	}}
	c := &throng{rules: rules, random: rand.New(rand.NewPCG(1, 2))}
	for k, count := range []int{700, 90, 8} {
		kind := world.NewKind(uint8(k), "", state, 0)
		kind.ViewDistance, kind.RefreshTicks, kind.Priority = 500, 1, 1
		rules.Kinds = append(rules.Kinds, kind)
		for range count {
			id, spread := world.ID(c.random.Uint64()), []int{8, 30, 30}[k]
			row := kind.NewRow(id, 0, geom.Body{Pos: c.step(spread)})
			if len(c.rows) < viewers {
				row.Head().Owner = id
			} else if c.random.IntN(20) == 0 {
				row.Head().Focus = c.rows[c.random.IntN(viewers)].Head().ID
			}
			kind.Arrive(row, 0)
			c.rows = append(c.rows, row)
		}
	}
	rules.Avatar = rules.Kinds[0]
	c.Frame = frame.New(rules, 0)
	return c
}

func (c *throng) step(most int) geom.Vec3 {
	return geom.Vec3{X: float64(c.random.IntN(2*most+1) - most), Y: float64(c.random.IntN(2*most+1) - most)}.Scale(25)
}

func (c *throng) advance() {
	for _, row := range c.rows {
		head, kind, tick := row.Head(), c.rules.KindOf(row), c.Tick+1
		from := head.Pos
		head.Pos = from.Add(c.step(1))
		if row.Meta().Follow(c.rules, tick, from, head.Pos, 0, 0, false); c.random.IntN(4) == 0 {
			draft := world.Draft(kind.NewDrafts(1))
			kind.Revert(draft, row)
			*world.DraftState[badge](draft) = badge{uint8(c.random.IntN(3)), uint8(c.random.IntN(3))}
			kind.Commit(draft, &row, tick, &world.Buffers{})
		}
		c.Show(c.Store(c.Lookup(head.ID), row), row)
	}
	c.Publish(nil)
}

// deserved returns what a view must have once it is chosen again, from a look at every entity.
func (c *throng) deserved(v *View) (ids []world.ID) {
	type entrant struct {
		rank  float32
		rival int
		order uint64
		id    world.ID
	}
	kinds, viewer := make([][]entrant, len(c.rules.Kinds)), c.Row(c.Lookup(v.avatar)).Head().Pos
	for _, row := range c.rows {
		head := row.Head()
		apart := head.Pos.Sub(viewer)
		e, factor := entrant{float32(apart.Dot(apart)), 1, uint64(head.ID), head.ID}, 1.0
		if i := slices.IndexFunc(v.slots, func(s slot) bool { return s.id == head.ID }); v.Sees(head.ID) {
			for v.entries[i].free() || v.slots[i].id != head.ID {
				i++
			}
			e.rank, e.rival, e.order, factor = e.rank*incumbency, 0, uint64(i), c.rules.LeaveFactor
		}
		if head.Focus == v.avatar {
			e.rank = engaged
		}
		if head.ID != v.avatar && c.rules.InRange(viewer, head.Pos, c.rules.KindOf(row), factor, 0) {
			kinds[head.Kind] = append(kinds[head.Kind], e)
		}
	}
	for _, list := range kinds {
		slices.SortFunc(list, func(a, b entrant) int {
			return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.rival, b.rival), cmp.Compare(a.order, b.order))
		})
	}
	for n := range c.rows {
		for _, list := range kinds {
			if n < len(list) && (len(ids) < c.rules.MaxVisible || list[n].rank == engaged) {
				ids = append(ids, list[n].id)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

func (v *View) tracked() (ids []world.ID) {
	for i, e := range v.entries {
		if i != 0 && e&tracked != 0 {
			ids = append(ids, v.slots[i].id)
		}
	}
	slices.Sort(ids)
	return ids
}

type datagrams struct{ bytes.Buffer }

func (d *datagrams) SendSnapshot(datagram []byte) { d.Write(datagram) }
func (d *datagrams) SendMessage([]byte)           {}

func TestAFullViewHasTheNearestOfEachKind(t *testing.T) {
	for _, cellSize := range []float64{120, 500, 2000} {
		c := newThrong(t, cellSize)
		w, views := NewWorker(c.rules), make([]View, viewers)
		for range 12 {
			c.advance()
			for i := range views {
				v := &views[i]
				if c.Tick == 1 {
					v.Reset(c.rows[i].Head().ID, c.rules)
				}
				v.Acknowledge(v.nextSeq-1, 1<<32-1, c.Tick)
				want, due := c.deserved(v), !v.full || v.passed(c.Tick, w.reselectTicks())
				if w.Update(v, c.Frame, Status{}, &datagrams{}, nil); due && !slices.Equal(v.tracked(), want) {
					t.Fatalf("in cells of %g, on tick %d, viewer %d has\n%v, want\n%v", cellSize, c.Tick, i, v.tracked(), want)
				}
			}
		}
	}
}

func TestWhatAViewerIsSentDoesNotDependOnWhoSharesTheWorker(t *testing.T) {
	c := newThrong(t, 300)
	shared, views := NewWorker(c.rules), make([][2]View, viewers)
	for range 20 {
		c.advance()
		for _, i := range c.random.Perm(viewers) {
			var sent [2]datagrams
			applied, skips := c.random.Uint32()|c.random.Uint32(), c.Tick > 1 && c.random.IntN(4) == 0
			for n, w := range []*Worker{shared, NewWorker(c.rules)} {
				v := &views[i][n]
				if c.Tick == 1 {
					v.Reset(c.rows[i].Head().ID, c.rules)
				}
				if v.Acknowledge(v.nextSeq-1, applied, c.Tick); !skips {
					w.Update(v, c.Frame, Status{}, &sent[n], nil)
				}
			}
			if !bytes.Equal(sent[0].Bytes(), sent[1].Bytes()) || !skips && sent[0].Len() < 100 {
				t.Fatalf("on tick %d viewer %d is sent\n%x, and alone\n%x", c.Tick, i, sent[0].Bytes(), sent[1].Bytes())
			}
		}
	}
}

func TestTheOrderOfADenseCellHasEveryEntityOnceAndNeighboursTogether(t *testing.T) {
	c := newThrong(t, 2000)
	for _, row := range c.rows {
		row.Head().Pos = row.Head().Pos.Add(geom.Vec3{X: -500, Y: 500})
	}
	c.advance()
	path := func(entries []frame.IndexEntry) (length float64) {
		for i := 1; i < len(entries); i++ {
			length += entries[i].Pos.Dist(entries[i-1].Pos)
		}
		return length
	}
	ordered := new(Order).Of(c.Frame)
	if path(ordered) > 0.7*path(c.Awake()) {
		t.Errorf("the way through all is %.0f long, and %.0f in order of id", path(ordered), path(c.Awake()))
	}
	slices.SortFunc(ordered, func(a, b frame.IndexEntry) int { return cmp.Compare(c.Place[a.Handle], c.Place[b.Handle]) })
	if !slices.Equal(ordered, c.Awake()) {
		t.Error("the entities are not those of the frame")
	}
}

// The order of sleepers in a frame depends on the layout, and a bot that goes through its view follows the slots.
func TestTheSlotsOfAPlayersOwnSleepersDoNotDependOnTheirOrderInTheFrame(t *testing.T) {
	for _, maxVisible := range []int{30, 1000} {
		var slots [2][]slot
		for n := range slots {
			c := newThrong(t, 300)
			c.rules.MaxVisible = maxVisible
			avatar := c.rows[0].Head().ID
			for _, row := range c.rows[viewers : viewers+40] {
				row.Head().Owner, row.Head().Sleep = avatar, world.SleepWithin(0)
			}
			if n == 1 {
				slices.Reverse(c.rows)
			}
			for _, row := range c.rows {
				c.Show(c.Store(0, row), row)
			}
			c.Publish(nil)
			var v View
			v.Reset(avatar, c.rules)
			NewWorker(c.rules).Update(&v, c.Frame, Status{}, &datagrams{}, nil)
			if slots[n] = v.slots; len(v.ownedEntities) < 20 {
				t.Fatalf("only %d of the player's own are in view", len(v.ownedEntities))
			}
		}
		if !slices.Equal(slots[0], slots[1]) {
			t.Errorf("with a cap of %d, the entities have other slots in a frame that was filled in reverse", maxVisible)
		}
	}
}
