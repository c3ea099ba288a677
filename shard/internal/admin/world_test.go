package admin_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/shard/internal/admin"
	"github.com/worldmesh/worldmesh/shard/internal/metrics"
	"github.com/worldmesh/worldmesh/transport/client"
)

// The test world has four regions, whose borders are the axes:
//
//	0 1
//	2 3
//
// A player's name decides what they do.
const (
	pacer   = "alice"            // walks to and fro between regions 0 and 1
	warper  = "bob / ../é?&"     // teleports between regions 2 and 3
	idler   = "carol"            // stands in region 1, near region 0, and has a pet
	hexName = "00000000deadbeef" // stands beside the idler
	motto   = "\x1b[2Jgotcha\n"
)

var (
	starts = map[string]region.Vec3{
		pacer: {X: -100, Y: -6000}, warper: {X: -9000, Y: 9000}, idler: {X: 500, Y: -6000}, hexName: {X: 600, Y: -6000},
	}
	loginSecret = []byte("a secret of at least thirty-two bytes")
)

type hero struct {
	Motto region.Text `mesh:"all"`
	Gold  uint64      `mesh:"owner,saved"`
	Pet   region.ID
	Nap   region.Timer
	Step  float64
	Stun  region.Timer
}

type slot struct {
	Name     string
	Cooldown region.Timer
}

type pack struct {
	Slots   []slot                           `mesh:"owner,saved"`
	Quests  region.Map[string, region.Timer] `mesh:"owner"`
	Scores  region.Map[int32, bool]
	Mount   *slot
	Saddle  *slot
	Seal    []byte `mesh:"saved"`
	Journal string `mesh:"owner,saved"`
}

// graffiti is what a player might write to harm whoever reads it.
const graffiti = "<img src=x onerror=window.hit=1>\u202e\u009b2J"

func (p *pack) fill(c *region.Ctx) {
	var brief region.Timer
	brief.Start(c, 1)
	p.Slots, p.Mount, p.Seal = make([]slot, 500), &slot{"mule", brief}, []byte{1, 2, 255}
	p.Slots[1] = slot{graffiti, brief}
	p.Quests = region.MapOf(map[string]region.Timer{"__proto__": {}, "a/b~\u202e": brief})
	p.Scores = region.MapOf(map[int32]bool{10: true, 9: true, -1: false})
	p.Journal = strings.Repeat("Dear diary. ", 333) + "Bye."
}

func defineGame(g *region.Game, _ struct{}) error {
	heroes := region.NewKind[hero](g, "hero", region.KindOptions{})
	pets := region.NewKind[struct{}](g, "pet", region.KindOptions{})
	packs := region.NewComponent[pack](heroes, "pack")
	start := func(name string, _ *rand.Rand) region.Vec3 { return starts[name] }
	heroes.Avatar(region.AvatarHooks[hero]{Start: start, Join: func(c *region.Ctx, h *hero, login region.Login) {
		h.Motto, h.Gold, h.Step = region.NewText(motto), 1<<63+1, 50
		h.Nap.Start(c, 1_000_000)
		if h.Stun.Start(c, 1); login.Name == idler {
			packs.Edit(c).fill(c)
			h.Pet = pets.SpawnFor(c, c.ID(), *c.Body, struct{}{})
		}
	}})
	heroes.Each(g.Phase("move"), func(c *region.Ctx, h *hero) {
		switch c.ID() {
		case region.PlayerID(pacer):
			if c.Pos.X += h.Step; c.Pos.X*h.Step >= 200*50 {
				h.Step = -h.Step
			}
		case region.PlayerID(warper):
			if c.Tick()%4 == 0 {
				c.Teleport(region.Vec3{X: -c.Pos.X, Y: c.Pos.Y})
			}
		}
	})
	return nil
}

// testWorld is a running engine behind the real handler, on loopback.
type testWorld struct {
	engine     *engine.Engine
	address    string
	client     *adminapi.Client
	players    map[string]*local.Player
	names      sync.Map
	generation atomic.Pointer[admin.Generation]
	drain      atomic.Pointer[func(context.Context) error]
	// commands counts those that regions have run, and served the answers by status.
	commands atomic.Int64
	served   [600]atomic.Int64
	// loseTransfers makes the next entity that walks over a border vanish.
	loseTransfers atomic.Bool
	guests        atomic.Bool
	notReady      atomic.Pointer[error]
	// stopWorld and stopServing return once that is done.
	stopWorld, stopServing, dropConnections func()
}

// startWorld without adminToken is open to watch, and takes "sesame" for the rest.
func startWorld(t *testing.T, adminToken string) *testWorld {
	t.Helper()
	return startWorldAt(t, adminToken, 4*time.Millisecond)
}

func startWorldAt(t *testing.T, adminToken string, period time.Duration) *testWorld {
	t.Helper()
	settings := config.Default().Settings()
	settings.Period = period
	program, err := tickio.Compile("test", settings, func(g *region.Game) error { return defineGame(g, struct{}{}) })
	must(t, err)
	layout, err := grid.Even(settings.Grid.Cells, 2, 2)
	must(t, err)

	w, began := &testWorld{players: map[string]*local.Player{}}, time.Now()
	monitor, exported := admin.NewMonitor(layout, settings.Period, nil), metrics.New(program.Rules(), &protocol.Traffic{})
	var balancer *balance.Balancer
	w.engine = engine.New(program, engine.Options{
		Layout: layout, CommandQueue: 256, Now: func() int64 { return int64(time.Since(began)) },
		Tamper: func(batch *border.Batch) {
			if w.loseTransfers.Load() {
				batch.Transfers = nil
			}
		},
		Hooks: engine.Hooks{
			Tick: func(r *engine.Report) {
				monitor.Tick(r)
				exported.Tick(r)
				balancer.Tick(r)
				w.commands.Add(int64(len(r.CommandWaits)))
			},
			Handoff: func(r handoff.Record) { monitor.Handoff(r); exported.Handoff(r) },
			Rearranged: func(layout grid.Layout, first world.Tick) {
				monitor.Rearranged(layout, first)
				exported.Rearranged(w.engine)
				balancer.Rearranged(layout)
			},
		},
	})
	endpoint := rpc.NewEndpoint(rpc.Options{Engine: w.engine, Name: func(grid.NodeID) string { return "node-a" }})
	balancer = balance.New(w.engine, balance.Options{MinCells: 2, Endpoint: endpoint})
	for name, start := range starts {
		w.join(t, name, start)
	}
	generation := admin.NewGeneration(admin.GenerationOptions{
		Engine: w.engine, Endpoint: endpoint, Monitor: monitor, Balancer: balancer, World: "world",
		Process: func() adminapi.Process {
			return adminapi.Process{Address: "127.0.0.1:7777", Connections: len(starts), Cores: 2}
		},
		Stuck: func() error { return nil },
		Avatar: func(_ context.Context, name string) (avatar world.ID, found bool) {
			for id, known := range w.names.Range {
				if known == name {
					avatar, found = id.(world.ID)
				}
			}
			return avatar, found
		},
		PlayerName: func(id world.ID) string { name, _ := w.names.Load(id); text, _ := name.(string); return text },
	})
	w.generation.Store(generation)
	w.serve(t, admin.Options{
		Spaces: admin.MainAlone(program.Rules(), w.generation.Load),
		Drain:  func(ctx context.Context) error { return (*w.drain.Load())(ctx) }, Metrics: exported.Handler(),
		Token: cmp.Or(adminToken, "sesame"), ReadToken: "just looking", OpenToWatch: adminToken == "",
		Page: fstest.MapFS{"index.html": {Data: []byte("<title>play</title>")}},
		Status: func() adminapi.Status {
			return adminapi.Status{Game: "test", Node: "node-a", Tick: w.engine.Tick(), Guests: w.guests.Load()}
		},
		Ready: func(context.Context) error {
			if err := w.notReady.Load(); err != nil {
				return *err
			}
			return nil
		},
		MintToken: func(name string, _ bool) (string, error) { return token.Mint(loginSecret, "world", name, time.Hour) },
	})

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.engine.Run(ctx, engine.NewClock(w.engine)) })
	running.Go(func() { monitor.Run(ctx) })
	w.stopWorld = func() { cancel(); running.Wait(); endpoint.Close(); generation.Close() }
	t.Cleanup(w.stopWorld)
	until(t, "the first ticks", func() bool { return w.engine.Tick() > 3 })
	return w
}

func (w *testWorld) join(t *testing.T, name string, at region.Vec3) {
	t.Helper()
	row := w.engine.Rules().NewAvatar(name)
	row.Head().Pos = at
	w.names.Store(row.Head().ID, name)
	player, err := local.Join(w.engine, tickio.Join{Name: name, Row: row, New: true}, client.Handlers{})
	must(t, err)
	w.players[name] = player
}

// graze adds 10,000 idle pets to region 3, 50 apart in a square from 6000, 6000, and waits for them.
func (w *testWorld) graze(t *testing.T) {
	t.Helper()
	for i := range 10_000 {
		at := region.Vec3{X: float64(6000 + i%100*50), Y: float64(6000 + i/100*50)}
		join := tickio.Join{Row: w.engine.Rules().Kinds[1].NewRow(world.ID(i+1), 0, region.Body{Pos: at})}
		until(t, "room in the queue", func() bool { return !errors.Is(w.engine.Join(join, nil), engine.ErrQueueFull) })
	}
	until(t, "the pets", func() bool {
		regions, err := w.client.Regions(t.Context())
		return err == nil && regions[3].Entities >= 10_000
	})
}

func (w *testWorld) serve(t *testing.T, options admin.Options) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	handler := admin.Handler(options)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(&countingWriter{ResponseWriter: out, world: w}, r)
	}))
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	w.address, w.dropConnections = server.Listener.Addr().String(), server.CloseClientConnections
	w.client = adminapi.NewClient(w.address, options.Token)
	w.stopServing = func() { cancel(); server.Close(); w.client.Close() }
	t.Cleanup(w.stopServing)
}

type countingWriter struct {
	http.ResponseWriter
	world *testWorld
}

func (c *countingWriter) WriteHeader(status int) {
	c.world.served[status].Add(1)
	c.ResponseWriter.WriteHeader(status)
}

func (c *countingWriter) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// awaitHandoffs waits until a player has been handed off n times.
func (w *testWorld) awaitHandoffs(t *testing.T, name string, n int) []adminapi.Handoff {
	t.Helper()
	var handoffs []adminapi.Handoff
	until(t, "handoffs of "+name, func() bool {
		var err error
		handoffs, err = w.client.Handoffs(t.Context(), adminapi.Query{Entity: name, Limit: n})
		must(t, err)
		return len(handoffs) == n
	})
	return handoffs
}

// request returns the status and body of the answer. headers are names and values in turn.
func (w *testWorld) request(t *testing.T, method, path string, headers ...string) (int, string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+w.address+path, nil)
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host, r.Close = r.Header.Get("Host"), true
	response, err := (&http.Transport{}).RoundTrip(r)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	if response.Header.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("%s lets other sites read it", path)
	}
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

var must = testkit.Must

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}
