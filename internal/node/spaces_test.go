package node_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

var desert = world.SpaceID{Name: "desert"}

func crypt(key any) world.SpaceID { return world.SpaceID{Name: "crypt", Instance: fmt.Sprint(key)} }

// spacesRig has a second map, and instances that outlast the test or linger for a second. Each starts with a
// candle that burns on every tick. drift is what a game that breaks the rules would read.
func spacesRig(t *testing.T, drift *int64) *rig {
	return newRig(t, func(g *region.Game) {
		type candle struct{ Burnt int64 }
		candles := region.NewKind[candle](g, "candle", region.KindOptions{})
		candles.Each(g.Phase("burn"), func(_ *region.Ctx, c *candle) { c.Burnt += 1 + *drift })
		g.Space("desert", region.SpaceOptions{Size: 100}).OnStart(func(c *region.Ctx) { candles.Spawn(c, region.Body{}, candle{}) })
		g.Space("crypt", region.SpaceOptions{Size: 6000, Instanced: true, Linger: time.Hour}).
			OnStart(func(c *region.Ctx) { candles.Spawn(c, region.Body{}, candle{}) })
		g.Space("cell", region.SpaceOptions{Size: 6000, Instanced: true, Linger: time.Second})
	})
}

func (p *process) locate(id world.SpaceID, create bool) (at node.Location, err error) {
	p.Helper()
	answered := false
	p.node.Locate(id, create, func(found node.Location, failure error) { at, err, answered = found, failure, true })
	p.until(func() bool { return answered })
	return at, err
}

// await returns a space's world once it is on this node, has its candle, and is durable.
func (p *process) await(id world.SpaceID) *node.World {
	p.Helper()
	p.until(func() bool { return p.node.WorldOf(id) != nil })
	w := p.node.WorldOf(id)
	later := w.Engine().Tick() + 12
	p.until(func() bool { return w.Engine().Tick() > later && w.DurableLag() == 0 })
	return w
}

func (p *process) open(id world.SpaceID) *node.World {
	p.Helper()
	_, err := p.locate(id, true)
	p.must(err)
	return p.await(id)
}

func entitiesIn(w *node.World) (n int) {
	for _, s := range w.Engine().Runners() {
		n += len(slices.Collect(s.Region().Frame().AllOwned()))
	}
	return n
}

func (p *process) rowsOf(prefix string) (keys []string) {
	for partition := range store.Partition(store.Partitions) {
		rows, err := p.db.ScanRows(p.Context(), partition, prefix, "", 1000)
		p.must(err)
		for _, row := range rows {
			keys = append(keys, row.Key)
		}
	}
	return keys
}

func TestAnInstanceIsMadeOnceHoweverManyNodesAskAtOnce(t *testing.T) {
	r := spacesRig(t, new(int64))
	a, b := r.start("a", true), r.start("b", true)
	if _, err := a.locate(crypt(1), false); !errors.Is(err, node.ErrNoSpace) {
		t.Fatalf("before its first use: %v", err)
	}
	var found []node.Location
	for _, p := range []*process{a, b, a, b} {
		p.node.Locate(crypt(1), true, func(at node.Location, err error) { r.must(err); found = append(found, at) })
	}
	r.until(func() bool { return len(found) == 4 })
	if len(slices.Compact(found)) != 1 || (a.node.WorldOf(crypt(1)) == nil) == (b.node.WorldOf(crypt(1)) == nil) {
		t.Errorf("it is at %v", found)
	}
}

func TestAnEmptyInstanceGoesAndLeavesNothingInTheStore(t *testing.T) {
	a, cell := spacesRig(t, new(int64)).start("a", false), world.SpaceID{Name: "cell", Instance: "1"}
	first := a.open(cell).Program().Rules().Life
	a.until(func() bool { return a.node.WorldOf(cell) == nil })
	if _, err := a.locate(cell, false); !errors.Is(err, node.ErrNoSpace) {
		t.Errorf("after its linger time: %v", err)
	}
	if left := slices.DeleteFunc(a.rowsOf("space"), func(key string) bool { return !strings.Contains(key, "cell") }); len(left) > 0 {
		t.Errorf("the store still has %q", left)
	}
	if a.open(cell).Program().Rules().Life == first {
		t.Error("the next instance with that key has the same life")
	}
}

func TestInstancesShareOneAppendAndSpreadOverTheNodes(t *testing.T) {
	r := spacesRig(t, new(int64))
	a, b := r.start("a", true), r.start("b", true)
	r.pass(failureTimeout)
	for key := range 12 {
		_, err := a.locate(crypt(key), true)
		r.must(err)
	}
	if here, there := len(a.node.Worlds())-2, len(b.node.Worlds())-2; here != 7 || there != 5 {
		t.Errorf("the node that was asked has %d, and the other %d", here, there)
	}
	appends := func() (n int) {
		for name, entries := range r.streams {
			if strings.HasPrefix(name, "instances-") {
				n += len(entries)
			}
		}
		return n
	}
	r.pass(time.Second)
	before := appends()
	if r.pass(time.Second); appends() == before || appends()-before > 2*61 {
		t.Errorf("two nodes have made %d appends in a second", appends()-before)
	}
}

func TestANodesDeathRecoversItsInstancesAndDisturbsNoOthers(t *testing.T) {
	r := spacesRig(t, new(int64))
	a, b := r.start("a", true), r.start("b", true)
	kept, lost := a.open(crypt("a")), b.open(crypt("b"))
	b.await(desert)
	r.pass(time.Second)
	reached, life := lost.Engine().Tick(), lost.Program().Rules().Life
	b.dead = true
	for ticked := kept.Engine().Tick(); a.node.WorldOf(crypt("b")) == nil; ticked = kept.Engine().Tick() {
		if r.pass(20 * time.Millisecond); a.node.WorldOf(crypt("a")) != kept || kept.Engine().Tick() == ticked {
			t.Fatal("the survivor's own instance has paused")
		}
	}
	w := a.node.WorldOf(crypt("b"))
	if first := w.Engine().Tick(); first+3 < reached || w.Program().Rules().Life != life || entitiesIn(a.await(crypt("b"))) != 1 {
		t.Errorf("it had reached tick %d, and goes on from %d with %d entities", reached, first, entitiesIn(w))
	}
	if n := entitiesIn(a.await(desert)); n != 1 {
		t.Errorf("the other map has %d entities", n)
	}
}

func TestAFrozenNodeConfirmsNothingMoreOfItsInstances(t *testing.T) {
	r := spacesRig(t, new(int64))
	a, b := r.start("a", true), r.start("b", true)
	old := b.open(crypt(1))
	b.starved = 10 * failureTimeout
	a.await(crypt(1))
	durable := old.Engine().Tick()
	b.starved = 0
	r.until(func() bool { return b.node.WorldOf(crypt(1)) == nil })
	if lag := old.DurableLag(); lag < time.Duration(old.Engine().Tick()-durable)*old.Program().Rules().Period {
		t.Errorf("it has gone on from tick %d to %d, and only %v of that is not durable", durable, old.Engine().Tick(), lag)
	}
	r.until(func() bool {
		return b.node.World() != nil && b.node.Peers().Has(b.node.Peers().Self()) && a.node.Peers().Has(b.node.Peers().Self())
	})
	if at, err := b.locate(crypt(1), true); err != nil || at.Node != a.node.Peers().Self() {
		t.Errorf("it is at %v, %v", at, err)
	}
}

func TestADrainMovesInstancesAndAStopKeepsThem(t *testing.T) {
	r := spacesRig(t, new(int64))
	a, b := r.start("a", true), r.start("b", true)
	old := a.open(crypt(1))
	b.await(desert)
	a.stop()
	if w := b.node.WorldOf(crypt(1)); w == nil || w.Engine().Tick() < old.Engine().Tick() || entitiesIn(w) != 1 {
		t.Fatalf("the instance has not moved whole: %q", r.transcript)
	}
	b.stop()
	r.build = "next"
	c := r.start("c", true)
	if entitiesIn(c.await(crypt(1))) != 1 || entitiesIn(c.await(desert)) != 1 {
		t.Error("a space has not come back whole")
	}
	for _, p := range r.processes {
		if slices.Contains(p.logged, "the world has recovered") || p.dead && !slices.Contains(r.transcript, p.name+" exits: <nil>") {
			t.Errorf("%s has logged %q", p.name, p.logged)
		}
	}
}

func TestOneSpaceRecoversWhileTheOthersGoOn(t *testing.T) {
	a := spacesRig(t, new(int64)).start("a", false)
	a.open(crypt(2))
	for _, id := range []world.SpaceID{crypt(1), desert} {
		old := a.open(id)
		others := slices.DeleteFunc(a.node.Worlds(), func(w *node.World) bool { return w == old })
		old.Abandon(errors.New("game code does not return"))
		a.until(func() bool { return a.node.WorldOf(id) != old })
		if w := a.await(id); entitiesIn(w) != 1 || !slices.Equal(others, slices.DeleteFunc(a.node.Worlds(), func(other *node.World) bool { return other == w })) {
			t.Errorf("%s has %d entities, or another space has recovered too", id, entitiesIn(w))
		}
	}
}

func TestAnInstanceThatCannotBeReplayedStopsAloneAndKeepsItsJournal(t *testing.T) {
	var drift int64
	r := spacesRig(t, &drift)
	a := r.start("a", false)
	old := a.open(crypt(1))
	r.pass(time.Second)
	reached := old.Engine().Tick()
	drift = 1
	old.Abandon(errors.New("game code does not return"))
	a.until(func() bool { return a.node.WorldOf(crypt(1)) == nil })
	if _, err := a.locate(crypt(1), true); !errors.Is(err, node.ErrReplay) {
		t.Fatalf("it gives %v", err)
	}
	a.open(crypt(2))
	a.stop()
	drift = 0
	b := r.start("b", false)
	b.until(func() bool { return b.node.WorldOf(crypt(1)) != nil })
	if first := b.node.WorldOf(crypt(1)).Engine().Tick(); first+3 < reached {
		t.Errorf("it had reached tick %d, and goes on from %d", reached, first)
	}
}

func TestTheStreamOfADeadNodeGoesOnceNoInstanceNeedsIt(t *testing.T) {
	r := spacesRig(t, new(int64))
	r.config.Store.CheckpointEvery = 2 * time.Second
	a, b := r.start("a", true), r.start("b", true)
	b.open(crypt(1))
	b.dead = true
	a.await(crypt(1))
	if streams := a.rowsOf("space-stream:"); len(streams) != 2 {
		t.Fatalf("right after the recovery the store has %q", streams)
	}
	if r.pass(16 * failureTimeout); len(a.rowsOf("space-stream:")) != 1 {
		t.Errorf("the store has %q", a.rowsOf("space-stream:"))
	}
}
