package local_test

import (
	"math/rand/v2"
	"slices"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

type vec = geom.Vec3

// being is the state of both avatars and monsters.
type being struct {
	Health int32     `mesh:"all,saved"`
	Target region.ID `mesh:"all"`
	Gold   int32     `mesh:"owner"`
	Aim    float32   `mesh:"saved"`
	// Drift is added to the position on every tick.
	Drift vec
	// Strike hits Target when it fires.
	Strike region.Timer
	// Restless changes Health on every tick.
	Restless bool
	Missed   int32
}

type walk struct {
	X, Y float64
	Aim  float32
}

type word struct{ N int32 }

// stride is the farthest that one input moves an avatar.
const stride = 20

func walked(body geom.Body, in walk) geom.Body {
	body.Pos = body.Pos.Add(vec{X: in.X, Y: in.Y}.Limit(stride))
	return body
}

type game struct {
	monsters      *region.Kind[being]
	hit           *region.Event[word]
	shout, decree *region.Notice[word]
}

func (g *game) define(d *region.Game) error {
	heroes := region.NewKind[being](d, "hero", region.KindOptions{Radius: 30, Rewind: true})
	g.monsters = region.NewKind[being](d, "monster", region.KindOptions{Radius: 30, Rewind: true})
	heroes.Avatar(region.AvatarHooks[being]{})
	g.hit = region.NewEvent[word](d, "hit")
	g.shout, g.decree = region.NewNotice[word](d, "shout"), region.NewReliableNotice[word](d, "decree")
	walks, aims := region.NewInput[walk](d, "walk"), region.NewReliableInput[walk](d, "aim")
	shots := region.NewReliableInput[vec](d, "shoot")
	phase := d.Phase("act")
	heroes.Each(phase, func(c *region.Ctx, b *being) {
		for in := range walks.Received(c) {
			*c.Body, b.Aim = walked(*c.Body, in), in.Aim
		}
		for in := range aims.Received(c) {
			b.Aim = in.Aim
		}
		for at := range shots.Received(c) {
			for _, other := range c.Sweep(region.Capsule{From: at, To: at, Rewind: c.Lag()}) {
				g.hit.Send(c, other.ID, word{1})
			}
		}
	})
	for _, kind := range []*region.Kind[being]{heroes, g.monsters} {
		region.OnEvent(kind, g.hit, func(_ *region.Ctx, b *being, _ region.ID, w word) { b.Health -= w.N })
		region.OnReturn(kind, g.hit, func(_ *region.Ctx, b *being, _ region.ID, _ word) { b.Missed++ })
		kind.Each(phase, func(c *region.Ctx, b *being) {
			c.Pos = c.Pos.Add(b.Drift)
			if b.Restless {
				b.Health++
			}
			if b.Strike.Fired(c) {
				g.hit.Send(c, b.Target, word{5})
			}
		})
	}
	return nil
}

// failer is what both *testing.T and *rapid.T have.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// arena is a world whose regions meet on the axes, and which is audited after every tick.
type arena struct {
	game
	t        failer
	engine   *engine.Engine
	players  []*player
	handoffs map[region.ID]int
	// views and skipped sum what the regions have reported.
	views   replication.Stats
	skipped int
	spawned uint32
}

func newArena(t failer, tune func(*config.Config, *engine.Options)) *arena {
	t.Helper()
	a := &arena{}
	return a.open(t, a.define, tune)
}

func (a *arena) open(t failer, define func(*region.Game) error, tune func(*config.Config, *engine.Options)) *arena {
	t.Helper()
	a.t, a.handoffs = t, map[region.ID]int{}
	cfg, options := config.Default(), engine.Options{CommandQueue: 2048}
	cfg.World.Regions = "2x2"
	if tune != nil {
		tune(&cfg, &options)
	}
	program, err := tickio.Compile("arena", cfg.Settings(), define)
	a.must(err)
	columns, rows, err := config.ParseRegions(cfg.World.Regions)
	a.must(err)
	options.Layout, err = grid.Even(program.Rules().Grid.Cells, columns, rows)
	a.must(err)
	a.views.KindBytes = make([]int, len(program.Rules().Kinds))
	options.Handoff = func(r handoff.Record) { a.handoffs[r.Entity]++ }
	options.Fault = func(f tickio.Fault) { t.Fatalf("tick %d: %s\n%s", f.Tick, f.Cause, f.Stack) }
	options.Tick = func(r *engine.Report) {
		r.Views.Drain(&a.views)
		if a.skipped += r.SkippedInputs; r.Conflicts > 0 {
			t.Fatalf("tick %d: region %d had %d conflicts", r.Tick, r.Region, r.Conflicts)
		}
	}
	a.engine = engine.New(program, options)
	return a
}

func (a *arena) must(err error) {
	if err != nil {
		a.t.Helper()
		a.t.Fatalf("%v", err)
	}
}

func (a *arena) tick() world.Tick { return a.engine.Tick() }

func (a *arena) step(ticks int) {
	a.t.Helper()
	for range ticks {
		a.stepUnaudited()
		var censuses []audit.Census
		for _, s := range a.engine.Runners() {
			censuses = append(censuses, audit.Take(s.Region(), s.Block()))
		}
		if result := audit.Judge(a.engine.Rules(), censuses); result.Violations() > 0 {
			a.t.Fatalf("tick %d: %q", a.tick(), result.Problems)
		}
	}
}

func (a *arena) stepUnaudited() {
	for _, p := range a.players {
		if p.held != nil {
			a.must(p.Replica.Send("walk", p.held))
		}
		p.Transmit(a.tick())
	}
	a.engine.Step()
	for _, p := range a.players {
		a.must(p.Receive(a.tick()))
	}
}

func (a *arena) spawn(pos vec, state being) region.ID { return a.spawnFor(0, pos, state) }

func (a *arena) spawnFor(owner region.ID, pos vec, state being) region.ID {
	a.spawned++
	row := a.engine.Rules().Kinds[1].NewRow(ident.OfSpawn(0, 0, 0, a.spawned), owner, geom.Body{Pos: pos})
	a.must(world.SetState(a.engine.Rules().Kinds[1], &row, &state, new([]byte)))
	a.must(a.engine.Join(tickio.Join{Row: row}, nil))
	return row.Head().ID
}

// owner returns the runner that writes an entity, and its row, or zero for both.
func (a *arena) owner(id region.ID) (*engine.Runner, world.Row) {
	for _, s := range a.engine.Runners() {
		if f := s.Region().Frame(); f.Owns(f.Lookup(id)) {
			return s, f.Row(f.Lookup(id))
		}
	}
	return nil, world.Row{}
}

func (a *arena) get(id region.ID) (vec, being) {
	a.t.Helper()
	_, row := a.owner(id)
	if row.IsZero() {
		a.t.Fatalf("tick %d: %s is not in the world", a.tick(), id)
	}
	return row.Head().Pos, world.StateOf[being](a.engine.Rules().KindOf(row), row)
}

// as runs fn as an entity on the next tick, if it is in the world.
func (a *arena) as(id region.ID, fn func(c *region.Ctx, b *being)) { visit(a, id, fn) }

func visit[T any](a *arena, id region.ID, fn func(c *region.Ctx, state *T)) {
	if s, _ := a.owner(id); s != nil {
		a.must(s.Enqueue(func(s *engine.Runner) {
			s.Visit(tickio.Visit{Entity: id, Run: func(ctx any, draft world.Draft) {
				c, _ := ctx.(*region.Ctx)
				fn(c, world.DraftState[T](draft))
			}})
		}))
	}
}

// player records all that a client is told. A view error fails the test.
type player struct {
	*local.Player
	id       region.ID
	name     string
	handlers client.Handlers
	held     *walk
	entered  map[region.ID]int
	left     map[region.ID][]client.Reason
	notices  []client.Notice
	relays   int
}

func (a *arena) join(name string, pos vec) *player {
	p := &player{id: region.PlayerID(name), name: name, entered: map[region.ID]int{}, left: map[region.ID][]client.Reason{}}
	p.handlers = client.Handlers{
		Enter:     func(e *client.Entity) { p.entered[e.ID]++ },
		Leave:     func(e *client.Entity, reason client.Reason) { p.left[e.ID] = append(p.left[e.ID], reason) },
		Notice:    func(n client.Notice) { p.notices = append(p.notices, n) },
		Relay:     func(*client.Entity, []byte) { p.relays++ },
		ViewError: func(err error) { a.t.Fatalf("%s's view: %v", name, err) },
	}
	row := a.engine.Rules().NewAvatar(name)
	row.Head().Pos = pos
	var err error
	p.Player, err = local.Join(a.engine, tickio.Join{Name: name, Row: row, New: true}, p.handlers)
	a.must(err)
	a.players = append(a.players, p)
	return p
}

// wantHistory checks how often a player has seen an entity come, and why it has gone.
func (a *arena) wantHistory(p *player, id region.ID, entered int, left ...client.Reason) {
	a.t.Helper()
	if p.entered[id] != entered || !slices.Equal(p.left[id], left) {
		a.t.Fatalf("tick %d: %s saw it enter %d times and leave for %v, want %d times and %v",
			a.tick(), p.name, p.entered[id], p.left[id], entered, left)
	}
}

// wantCurrent checks that a player has an entity as it is, given that it is at rest.
func (a *arena) wantCurrent(p *player, id region.ID) {
	a.t.Helper()
	pos, state := a.get(id)
	e := p.Replica.Entity(id)
	if e == nil {
		a.t.Fatalf("tick %d: %s does not see %s at %v", a.tick(), p.name, id, pos)
		return
	}
	if !e.Mine {
		state.Gold = 0
	}
	if e.Pos().Dist(pos) > 0.125 || e.Int("Health") != int64(state.Health) || e.Ref("Target") != state.Target || e.Int("Gold") != int64(state.Gold) {
		a.t.Fatalf("tick %d: %s has %s at %v with health %d and gold %d, want %v and %+v",
			a.tick(), p.name, id, e.Pos(), e.Int("Health"), e.Int("Gold"), pos, state)
	}
}

type network = func(datagram []byte, tick world.Tick) []world.Tick

// lossy loses a share of datagrams, repeats as many, and delays each by up to jitter ticks.
func lossy(seed uint64, loss float64, jitter int) network {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(_ []byte, tick world.Tick) (arrivals []world.Tick) {
		for _, chance := range []float64{1 - loss, loss * (1 - loss)} {
			if random.Float64() >= chance {
				break
			}
			arrivals = append(arrivals, tick+world.Tick(random.IntN(jitter+1)))
		}
		return arrivals
	}
}

func dead([]byte, world.Tick) []world.Tick { return nil }

func delayed(ticks world.Tick) network {
	return func(_ []byte, tick world.Tick) []world.Tick { return []world.Tick{tick + ticks} }
}
