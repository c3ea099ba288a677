package local_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

type (
	// slot takes 7 bytes.
	slot struct {
		Item  uint32
		Count uint16
		Wear  uint8
	}
	trader struct {
		Name  string    `mesh:"all"`
		Hand  uint32    `mesh:"owner"`
		Pouch [100]slot `mesh:"owner"`
		Bank  [500]slot `mesh:"owner"`
		Drift vec
	}
	bag struct {
		Version int32                     `mesh:"owner"`
		Items   []slot                    `mesh:"owner"`
		Quests  region.Map[string, int32] `mesh:"owner"`
		Belt    []uint32                  `mesh:"all"`
		Mural   []byte                    `mesh:"all"`
	}
	// prop is a sword on the ground if it has a number.
	prop struct {
		Sword uint32 `mesh:"all"`
		Drift vec
	}
)

// market is an arena whose game has components and large fields.
type market struct {
	arena
	bags, crates *region.Component[bag]
	version      *region.Notice[int32]
}

func newMarket(t failer, tune func(*config.Config, *engine.Options)) *market {
	m := &market{}
	m.open(t, func(g *region.Game) error {
		traders, props := region.NewKind[trader](g, "trader", region.KindOptions{}), region.NewKind[prop](g, "prop", region.KindOptions{})
		m.bags, m.crates = region.NewComponent[bag](traders, "bag"), region.NewComponent[bag](props, "bag")
		m.version = region.NewReliableNotice[int32](g, "version")
		traders.Avatar(region.AvatarHooks[trader]{Join: func(c *region.Ctx, s *trader, login region.Login) {
			s.Name, m.bags.Edit(c).Items = login.Name, fullSlots(500)
			copy(s.Pouch[:], fullSlots(100))
			copy(s.Bank[:], fullSlots(500))
		}})
		phase := g.Phase("drift")
		traders.Each(phase, func(c *region.Ctx, s *trader) { c.Pos = c.Pos.Add(s.Drift) })
		props.Each(phase, func(c *region.Ctx, s *prop) { c.Pos = c.Pos.Add(s.Drift) })
		return nil
	}, tune)
	return m
}

func fullSlots(n int) (slots []slot) {
	for i := range n {
		slots = append(slots, slot{uint32(1_000_000 + i), uint16(1 + i), 200})
	}
	return slots
}

func (m *market) place(owner region.ID, pos vec, state prop, crate bag) region.ID {
	m.spawned++
	kind := m.engine.Rules().Kinds[1]
	row := kind.NewRow(ident.OfSpawn(0, 0, 0, m.spawned), owner, geom.Body{Pos: pos})
	m.must(world.SetState(kind, &row, &state, new([]byte)))
	c := kind.Declared[0]
	row.Extra = row.Extra.With(c, c.NewBlob(c.Pack(nil, &crate)))
	m.must(m.engine.Join(tickio.Join{Row: row}, nil))
	return row.Head().ID
}

func (m *market) bagOf(id region.ID) bag {
	_, row := m.owner(id)
	c := m.engine.Rules().KindOf(row).Declared[0]
	return *c.Unpack(row.Blob(c).Data).(*bag)
}

// wantValues checks that a player has of an entity all that is for them, and nothing else.
func (m *market) wantValues(p *player, id region.ID) {
	m.t.Helper()
	e, want := p.Replica.Entity(id), m.bagOf(id)
	if e == nil {
		m.t.Fatalf("tick %d: %s does not see %s", m.tick(), p.name, id)
		return
	}
	if !e.Mine {
		want = bag{Belt: want.Belt, Mural: want.Mural}
	}
	var got bag
	if m.must(e.Component("bag").Decode(&got)); fmt.Sprint(got) != fmt.Sprint(want) {
		m.t.Fatalf("tick %d: %s has the bag of %s as %.300s, want %.300s", m.tick(), p.name, id, fmt.Sprint(got), fmt.Sprint(want))
	}
	if _, row := m.owner(id); row.Head().IsAvatar() {
		state, seen := world.StateOf[trader](m.engine.Rules().Avatar, row), trader{}
		if state.Drift = (vec{}); !e.Mine {
			state = trader{Name: state.Name}
		}
		if m.must(e.Decode(&seen)); !reflect.DeepEqual(seen, state) {
			m.t.Fatalf("tick %d: %s has the wrong state of %s", m.tick(), p.name, state.Name)
		}
	}
}

// cost returns the payload that each player is sent over some ticks.
func (m *market) cost(ticks int) (sizes []int) {
	for _, p := range m.players {
		sizes = append(sizes, -p.Replica.Stats().Bytes)
	}
	m.step(ticks)
	for i, p := range m.players {
		sizes[i] += p.Replica.Stats().Bytes
	}
	return sizes
}

func TestHazardAnOwnersLargeBagIsSentAndThenOnlyItsChanges(t *testing.T) {
	m := newMarket(t, nil)
	ann, bob := m.join("ann", vec{X: -100}), m.join("bob", vec{X: 100})
	// A round trip of 100 ms, during which every snapshot names the message.
	ann.Up = delayed(3)
	m.step(20)
	idle := m.cost(12)
	for name, edit := range map[string]func(c *region.Ctx, s *trader){
		"a component's slice of 500": func(c *region.Ctx, _ *trader) { m.bags.Edit(c).Items[317] = slot{4_000_000, 999, 1} },
		"a row's array of 500":       func(_ *region.Ctx, s *trader) { s.Bank[317] = slot{4_000_000, 999, 1} },
		"a row's array of 100":       func(_ *region.Ctx, s *trader) { s.Pouch[99] = slot{4_000_000, 999, 1} },
	} {
		visit(&m.arena, ann.id, edit)
		cost := m.cost(12)
		if t.Logf("one slot of %s costs %d bytes", name, cost[0]-idle[0]); cost[0]-idle[0] >= 64 || cost[1] != idle[1] {
			t.Errorf("one slot of %s costs its owner %d bytes, and another player %d", name, cost[0]-idle[0], cost[1]-idle[1])
		}
		m.wantValues(ann, ann.id)
		m.wantValues(bob, ann.id)
	}
}

func TestValuesAreNotSentAgainAfterAHandoffOrATeleport(t *testing.T) {
	m := newMarket(t, func(_ *config.Config, o *engine.Options) { o.Serialise = true })
	ann, bob := m.join("ann", vec{X: -100, Y: 500}), m.join("bob", vec{X: 100, Y: 500})
	mule := m.place(ann.id, vec{X: -100, Y: 9000}, prop{}, bag{Items: fullSlots(100)})
	m.step(30)
	messages, size := 0, 0
	ann.States = func(message []byte, tick world.Tick) world.Tick {
		messages, size = messages+1, size+len(message)
		return tick
	}
	bob.States = ann.States
	visit(&m.arena, ann.id, func(_ *region.Ctx, s *trader) { s.Drift.X = 20 })
	visit(&m.arena, mule, func(_ *region.Ctx, s *prop) { s.Drift.X = 20 })
	m.step(40)
	if m.handoffs[ann.id] == 0 || m.handoffs[mule] == 0 || messages > 0 {
		t.Fatalf("%v handoffs took %d state messages", m.handoffs, messages)
	}
	visit(&m.arena, ann.id, func(c *region.Ctx, _ *trader) { c.Teleport(vec{X: -9000, Y: -9000}) })
	const despawn = protocol.StateHeaderBytes + 2 // each player leaves the other's view
	if m.step(30); size != 2*despawn {
		t.Errorf("a teleport took %d state messages of %d bytes in all", messages, size)
	}
	m.wantValues(ann, ann.id)
	m.wantValues(ann, mule)
}

func TestEnteringATownDoesNotFreezeTheView(t *testing.T) {
	m := newMarket(t, func(_ *config.Config, o *engine.Options) { o.Serialise = true })
	ann, runner := m.join("ann", vec{X: -100, Y: 500}), m.place(0, vec{X: -900}, prop{Drift: vec{Y: 1}}, bag{})
	m.step(10)
	// The stream carries twice the default budget. All at once, the town would hold the view up for five seconds.
	const bytesPerTick = 4000
	busyUntil, sent := 0.0, 0
	ann.States = func(message []byte, tick world.Tick) world.Tick {
		busyUntil, sent = max(busyUntil, float64(tick))+float64(len(message))/bytesPerTick, sent+len(message)
		return world.Tick(busyUntil)
	}
	hall := m.place(0, vec{X: 500}, prop{}, bag{Mural: bytes.Repeat([]byte{7}, 200_000)})
	var stalls []region.ID
	for i := range 100 {
		stalls = append(stalls, m.place(0, geom.Heading(float64(i)).Scale(1000+10*float64(i)), prop{}, bag{Mural: bytes.Repeat([]byte{byte(i)}, 4096)}))
	}
	visit(&m.arena, ann.id, func(_ *region.Ctx, s *trader) { s.Drift.X = 3 })
	var signpost region.ID
	for n := 0; ann.Replica.Len() < 103; n++ {
		visit(&m.arena, hall, func(c *region.Ctx, _ *prop) { m.crates.Edit(c).Mural[n]++ })
		if n == 10 {
			signpost = m.place(0, vec{Y: 100}, prop{}, bag{Belt: []uint32{1}})
		}
		m.stepUnaudited()
		_, row := m.owner(runner)
		if m.tick()-ann.Replica.Tick() > 1 || ann.Replica.Entity(runner).Pos().Dist(row.Head().Pos) > 12 || n > 600 {
			t.Fatalf("on tick %d the view is of tick %d, and has %d entities", m.tick(), ann.Replica.Tick(), ann.Replica.Len())
		}
		if n == 12 && (ann.Replica.Entity(signpost) == nil || ann.Replica.Entity(hall) != nil) {
			t.Fatal("a small value has waited for a large one")
		}
	}
	m.step(2)
	for _, id := range append(stalls, hall) {
		m.wantValues(ann, id)
	}
	if values := 200_000 + 100*4096; m.handoffs[ann.id] == 0 || sent > values*11/10 {
		t.Errorf("%d bytes of values took %d, with %d handoffs", values, sent, m.handoffs[ann.id])
	}
}

func TestAChangeLargerThanAMessageIsOneStep(t *testing.T) {
	m := newMarket(t, nil)
	ann := m.join("ann", vec{})
	crates := []region.ID{m.place(0, vec{X: 10}, prop{}, bag{}), m.place(0, vec{X: 20}, prop{}, bag{}), m.place(0, vec{X: 30}, prop{}, bag{})}
	m.step(5)
	var arrives world.Tick
	ann.States = func(_ []byte, tick world.Tick) world.Tick { arrives = max(arrives, tick) + 2; return arrives }
	for _, id := range crates {
		visit(&m.arena, id, func(c *region.Ctx, _ *prop) { m.crates.Edit(c).Mural = []byte(strings.Repeat("x", 1<<20)) })
	}
	var painted []int
	for range 8 {
		m.stepUnaudited()
		painted = append(painted, len(slices.DeleteFunc(slices.Clone(crates), func(id region.ID) bool {
			return len(ann.Replica.Entity(id).Component("bag").Bytes("Mural")) == 0
		})))
	}
	if !slices.Equal(painted, []int{0, 0, 0, 0, 0, 0, 3, 3}) {
		t.Errorf("over three messages, the crates that were painted went %v", painted)
	}
}

func TestTheNoticeOfAnEntityThatGoesWithAStateMessageFindsItsSource(t *testing.T) {
	a := &arena{}
	var bags *region.Component[bag]
	var shout *region.Notice[string]
	a.open(t, func(g *region.Game) error {
		heroes := region.NewKind[being](g, "hero", region.KindOptions{})
		heroes.Avatar(region.AvatarHooks[being]{})
		region.NewKind[being](g, "monster", region.KindOptions{})
		bags, shout = region.NewComponent[bag](heroes, "bag"), region.NewNotice[string](g, "shout")
		return nil
	}, nil)
	ann, monster := a.join("ann", vec{}), a.spawn(vec{X: 50}, being{})
	var heard []string
	a.must(ann.Connect("ann", client.Handlers{Notice: func(n client.Notice) {
		r := ann.Replica
		heard = append(heard, fmt.Sprint(n.Text("Value"), r.Entity(n.Source) != nil, r.Len(), r.Self().Component("bag").Len("Belt")))
	}}))
	a.step(5)
	a.as(monster, func(c *region.Ctx, _ *being) { shout.Multicast(c, "argh "); c.Despawn() })
	a.as(ann.id, func(c *region.Ctx, _ *being) { bags.Edit(c).Belt = []uint32{1} })
	if a.step(5); !slices.Equal(heard, []string{"argh true 0 1"}) || ann.Replica.Entity(monster) != nil {
		t.Errorf("heard %q", heard)
	}
}

// The first download outlasts the window and the edits that a component keeps. If it went whole again
// each time, the view would never catch up.
func TestALargeValueThatKeepsChangingIsDownloadedOnceOnASlowLink(t *testing.T) {
	const size, bytesPerTick = 200_000, 2000
	m := newMarket(t, nil)
	ann := m.join("ann", vec{})
	m.step(1)
	visit(&m.arena, ann.id, func(c *region.Ctx, _ *trader) { m.bags.Edit(c).Mural = make([]byte, size) })
	m.step(1)
	m.must(ann.Connect(ann.name, ann.handlers))
	busyUntil := 0.0
	ann.States = func(message []byte, tick world.Tick) world.Tick {
		busyUntil = max(busyUntil, float64(tick)) + float64(len(message))/bytesPerTick
		return world.Tick(busyUntil)
	}
	for n := range 150 {
		visit(&m.arena, ann.id, func(c *region.Ctx, _ *trader) { m.bags.Edit(c).Items[n].Count = 0 })
		m.stepUnaudited()
	}
	if got := ann.Replica.Stats().Bytes; ann.Replica.Tick() != m.tick() || m.views.Stalled < 50 || got > size*5/4 {
		t.Fatalf("on tick %d the view is of tick %d, after %d bytes and %d stalled ticks", m.tick(), ann.Replica.Tick(), got, m.views.Stalled)
	}
	m.wantValues(ann, ann.id)
}
