package checkpoint

import (
	"fmt"
	"maps"
	"reflect"
	"testing"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
)

var must = testkit.Must

func settings() world.Settings { return sized(6000, 3000) }

func sized(width, depth float64) world.Settings {
	cfg := config.Default()
	cfg.World.Width, cfg.World.Depth, cfg.World.CellSize, cfg.Interest.ViewDistance = width, depth, 500, 400
	return cfg.Settings()
}

func compile(t testing.TB, define func(*region.Game) error) tickio.Program {
	t.Helper()
	program, err := tickio.Compile("fair", settings(), define)
	must(t, err)
	return program
}

// testWorld is an engine that is stepped by the test. A fault in game code fails it.
type testWorld struct {
	*engine.Engine
	t     testing.TB
	names map[world.ID]string
}

// resume carries on from a checkpoint, which is a new world if it has no state.
func resume(t testing.TB, program tickio.Program, columns, rows int, c *Checkpoint) *testWorld {
	t.Helper()
	layout, err := grid.Even(program.Rules().Grid.Cells, columns, rows)
	must(t, err)
	w := &testWorld{t: t, names: map[world.ID]string{}}
	maps.Copy(w.names, c.Names)
	w.Engine = engine.New(program, engine.Options{Layout: layout, First: 1000, State: c.State, CommandQueue: 64, Hooks: engine.Hooks{
		Fault: func(fault tickio.Fault) { t.Errorf("a fault: %s", fault.Cause) },
	}})
	for id := range c.Names {
		w.Adopt(w.session(id))
	}
	return w
}

func newWorld(t testing.TB, program tickio.Program, players int) *testWorld {
	w := resume(t, program, 3, 2, &Checkpoint{})
	for i := range players {
		name := fmt.Sprint("player", i)
		id := region.PlayerID(name)
		w.names[id] = name
		must(t, w.Join(tickio.Join{Name: name, Row: w.Rules().NewAvatar(name), New: true}, w.session(id)))
	}
	return w
}

func (w *testWorld) session(avatar world.ID) *session.Session {
	return session.NewSession(w.Rules(), avatar, func(session.Departure) {})
}

func (w *testWorld) step(ticks int) *testWorld {
	for range ticks {
		w.Step()
	}
	return w
}

func (w *testWorld) capture() *Checkpoint {
	var parts []tickio.State
	for _, s := range w.Runners() {
		parts = append(parts, tickio.Capture(s.Region()))
	}
	return &Checkpoint{State: tickio.Merge(parts), Names: w.names, Departed: map[string][]byte{"gone\x00é": {0, 0xff, '{'}}}
}

func (w *testWorld) encode(c *Checkpoint) []byte {
	w.t.Helper()
	data, err := Encode(w.Rules(), c)
	must(w.t, err)
	return data
}

// hash returns the world hash, once the world has passed an audit.
func (w *testWorld) hash() (hash uint64) {
	w.t.Helper()
	var censuses []audit.Census
	for _, s := range w.Runners() {
		censuses, hash = append(censuses, audit.Take(s.Region(), s.Block())), hash+audit.Hash(s.Region())
	}
	if result := audit.Judge(w.Rules(), censuses); result.Violations() > 0 || result.Players != len(w.names) {
		w.t.Fatalf("the audit of tick %d: %+v", w.Tick(), result)
	}
	return hash
}

// visitor has padding and every type of field.
type visitor struct {
	Awake   bool        `mesh:"all"`
	Coins   int64       `mesh:"owner,saved"`
	Name    region.Text `mesh:"all"`
	Mood    float32     `mesh:"all,step=0.5"`
	Friends [3]struct {
		Met uint8
		ID  region.ID
	}
	Rest region.Timer
}

type coin struct {
	Minted int8
	Worth  int64
}

// fair is a game that keeps all sorts of things under way, and whose future depends on each.
func fair(g *region.Game) error {
	players := region.NewKind[visitor](g, "player", region.KindOptions{Radius: 50, Rewind: true})
	sprites := region.NewKind[visitor](g, "sprite", region.KindOptions{Radius: 50, Rewind: true})
	pay, bell := region.NewEvent[coin](g, "pay"), region.NewEvent[struct{}](g, "bell")
	players.Avatar(region.AvatarHooks[visitor]{})
	anywhere := func(c *region.Ctx) region.Vec3 {
		return region.Vec3{X: c.Rand().Float64()*6000 - 3000, Y: c.Rand().Float64()*3000 - 1500}
	}
	spawn := func(c *region.Ctx, coins int64) {
		sprites.SpawnFor(c, c.Owner(), region.Body{Pos: anywhere(c)}, visitor{Coins: coins, Name: region.NewText("spríte")})
	}
	g.OnStart(func(c *region.Ctx) {
		for range 100 {
			spawn(c, 1)
		}
	})
	pay.OnDeadLetter(func(c *region.Ctx, lost coin) { spawn(c, lost.Worth) })
	phase := g.Phase("play")
	for _, kind := range []*region.Kind[visitor]{players, sprites} {
		region.OnEvent(kind, pay, func(_ *region.Ctx, v *visitor, _ region.ID, in coin) { v.Coins = 3*v.Coins + in.Worth })
		region.OnReturn(kind, pay, func(_ *region.Ctx, v *visitor, _ region.ID, back coin) { v.Coins = 5*v.Coins + back.Worth })
		region.OnEvent(kind, bell, func(_ *region.Ctx, v *visitor, _ region.ID, _ struct{}) { v.Awake = !v.Awake })
		kind.Each(phase, func(c *region.Ctx, v *visitor) {
			c.Yaw += c.Rand().Float64() - 0.5
			c.Vel = geom.Heading(c.Yaw).Scale(60)
			c.Pos, v.Mood = c.Pos.Add(c.Vel), v.Mood+0.01
			v.Coins += int64(len(c.Sweep(region.Capsule{From: c.Pos, To: c.Pos.Add(c.Vel), Radius: 100, Rewind: 4})))
			friend := &v.Friends[c.Rand().IntN(len(v.Friends))]
			if other, ok := c.Nearest(c.Pos, 300, nil); ok && c.Rand().IntN(8) == 0 {
				friend.ID, friend.Met = other.ID, friend.Met+1
				c.Engage(other.Owner)
			}
			if friend.ID != 0 && c.Rand().IntN(4) == 0 {
				pay.Send(c, friend.ID, coin{Minted: 1, Worth: v.Coins})
			}
			if !v.Rest.Started() {
				v.Rest.Start(c, c.Rand().IntN(40))
			}
			switch roll := c.Rand().IntN(20); {
			case !v.Rest.Fired(c):
			case roll == 0:
				bell.Broadcast(c, struct{}{})
			case roll < 4 && kind == sprites:
				c.Despawn()
			default:
				c.Teleport(anywhere(c))
			}
		})
	}
	return nil
}

// lacks names a sort of thing that is not under way in a state, if there is one.
func lacks(rules *world.Rules, s *tickio.State) string {
	n := map[string]int{
		"near events": len(s.Events), "dead letters": len(s.DeadLetters), "far events": 0, "broadcasts": 0, "returns": 0,
		"events that await a receipt": 0, "receipts": 0, "avatars in transit": 0, "others in transit": 0,
	}
	for _, far := range s.Published {
		if !audit.UnderWay(far, s.Tick, rules) {
			n["events that await a receipt"] += len(far.Events)
			continue
		}
		n["receipts"] += len(far.Receipts)
		for _, e := range far.Events {
			switch {
			case e.Target == 0:
				n["broadcasts"]++
			case e.Returned:
				n["returns"]++
			default:
				n["far events"]++
			}
		}
		for _, traveller := range far.Travellers {
			if traveller.Row.Head().IsAvatar() {
				n["avatars in transit"]++
			} else {
				n["others in transit"]++
			}
		}
	}
	for sort, count := range n {
		if count == 0 {
			return sort
		}
	}
	return ""
}

func TestRecentFaultsAreKept(t *testing.T) {
	w := newWorld(t, compile(t, fair), 1).step(1)
	before := w.capture()
	head := before.State.Rows[0].Head()
	head.FaultPoints, head.FaultTick = 3, 999
	after, _, err := Decode(w.Rules(), w.encode(before))
	if must(t, err); *after.State.Rows[0].Head() != *head {
		t.Errorf("%+v has become %+v", head, after.State.Rows[0].Head())
	}
}

func TestCheckpointHasTheSameFutureOnAnyLayout(t *testing.T) {
	program := compile(t, fair)
	original := newWorld(t, program, 20).step(1)
	for i, shape := range [][2]int{{1, 1}, {12, 1}, {2, 5}, {3, 2}, {4, 3}} {
		before := original.capture()
		// The first is of a world that has only just begun. The others wait for every sort at once.
		for i > 0 && lacks(program.Rules(), before.State) != "" {
			if before = original.step(1).capture(); before.State.Tick > 3000 {
				t.Fatalf("the last checkpoint has no %s", lacks(program.Rules(), before.State))
			}
		}
		after, notes, err := Decode(program.Rules(), original.encode(before))
		must(t, err)
		if len(notes) > 0 || !reflect.DeepEqual(after.Names, before.Names) || !reflect.DeepEqual(after.Departed, before.Departed) {
			t.Fatalf("got the notes %q, the names %v and the records %q", notes, after.Names, after.Departed)
		}
		// Long enough for a far event to come back and then be a dead letter.
		restored := resume(t, program, shape[0], shape[1], after)
		for age := range 5 * program.Rules().FarTicks {
			if original.hash() != restored.hash() {
				t.Fatalf("on %dx%d the hash differs %d ticks after the checkpoint", shape[0], shape[1], age)
			}
			original.Step()
			restored.Step()
		}
		original = restored // so that the next is a checkpoint of a restored world
	}
}
