package replay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/recording"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/internal/replay"
	"github.com/worldmesh/worldmesh/transport/client"
)

const (
	firstTick = 1000
	// checkpointTicks is how far apart the checkpoints are.
	checkpointTicks = 40
	voice           = "what a player said aloud"
)

type trader struct {
	Pokes  int32        `mesh:"all"`
	Gold   int64        `mesh:"saved"`
	Rested region.Timer `mesh:"saved"`
	Lag    int16
	Logins uint8 `mesh:"saved"`
	Clock  uint64
}

type steering struct {
	Jump bool
	Turn float64
}

type order struct{ Price int32 }

// fair is a game that uses every way into the world.
type fair struct {
	// replayed forbids calling the service.
	replayed testing.TB
	// slip is a tick on which ann finds gold that the recording knows nothing of.
	slip region.Tick
	// extra declares one more event.
	extra bool
}

func (f fair) define(g *region.Game) error {
	player, goat := region.NewKind[trader](g, "player", region.KindOptions{}), region.NewKind[struct{}](g, "goat", region.KindOptions{})
	poke := region.NewEvent[struct{}](g, "poke")
	steer, buy := region.NewInput[steering](g, "steer"), region.NewReliableInput[order](g, "buy")
	bank := region.NewService(g, "bank", func(_ context.Context, o order) (int64, error) {
		if f.replayed != nil {
			f.replayed.Error("the replay called a service")
		}
		if o.Price%3 == 0 {
			return 0, errors.New("closed")
		}
		return time.Now().UnixNano() % (1 << 40), nil
	})
	if f.extra {
		region.NewEvent[struct{}](g, "wave")
	}
	player.Avatar(region.AvatarHooks[trader]{Join: func(_ *region.Ctx, t *trader, login region.Login) {
		if t.Logins++; login.New {
			t.Gold = int64(len(login.Name))
		}
	}})
	region.OnEvent(player, poke, func(_ *region.Ctx, t *trader, _ region.ID, _ struct{}) { t.Pokes++ })
	region.OnReply(player, bank, func(_ *region.Ctx, t *trader, gold int64, _ error) { t.Gold += gold })
	g.OnStart(func(c *region.Ctx) {
		for i := range 8 {
			goat.Spawn(c, region.Body{Pos: geom.Vec3{X: float64(i)*400 - 1500}}, struct{}{})
		}
	})
	phase := g.Phase("play")
	goat.Each(phase, func(c *region.Ctx, _ *struct{}) {
		c.Pos = c.Pos.Add(geom.Heading(c.Rand().Float64() * 6).Scale(90))
		if other, ok := c.Nearest(c.Pos, 300, nil, player); ok {
			poke.Send(c, other.ID, struct{}{})
		}
	})
	player.Each(phase, func(c *region.Ctx, t *trader) {
		t.Clock = uint64(c.Tick())
		for o := range buy.Received(c) {
			bank.Call(c, o)
		}
		for s := range steer.Received(c) {
			c.Yaw, t.Lag = c.Yaw+s.Turn, t.Lag+int16(c.Lag())
			if c.Pos = c.Pos.Add(geom.Heading(c.Yaw).Scale(30)); s.Jump {
				c.Teleport(c.Pos.Scale(-1))
			}
		}
		if c.Tick() == f.slip && c.ID() == region.PlayerID("ann") {
			t.Gold++
		}
	})
	return nil
}

func (f fair) compile(header *recording.Header) (tickio.Program, error) {
	return tickio.Compile("fair", header.Settings, f.define)
}

var must = testkit.Must

type buffer struct{ bytes.Buffer }

func (*buffer) Close() error { return nil }

// live is a world that is being recorded, with real clients on lossy links.
type live struct {
	t        testing.TB
	engine   *engine.Engine
	recorder *recording.Recorder
	random   *rand.Rand
	players  map[string]*local.Player
	calls    []tickio.Call
	// hashes has the world hash of every tick. The others count what has happened.
	hashes                    map[world.Tick]uint64
	jumps, relays, rearranged int
}

func newLive(t testing.TB, w io.WriteCloser, state *tickio.State, options recording.Options) *live {
	cfg := config.Default()
	cfg.World.Width, cfg.World.Depth, cfg.World.CellSize, cfg.Interest.ViewDistance = 4000, 4000, 500, 300
	program, err := fair{}.compile(&recording.Header{Settings: cfg.Settings()})
	must(t, err)
	layout, err := grid.Even(program.Rules().Grid.Cells, 2, 2)
	must(t, err)
	options.CheckpointEvery = checkpointTicks * cfg.World.Tick
	l := &live{
		t: t, recorder: recording.Start(w, program, options), random: rand.New(rand.NewPCG(1, 2)),
		players: map[string]*local.Player{}, hashes: map[world.Tick]uint64{},
	}
	l.engine = engine.New(l.recorder, engine.Options{Layout: layout, First: firstTick, State: state, CommandQueue: 64, Hooks: engine.Hooks{
		Call:       func(call tickio.Call) { l.calls = append(l.calls, call) },
		Rearranged: func(grid.Layout, world.Tick) { l.rearranged++ },
	}})
	return l
}

var names = []string{"ann", "bob", "cy", "di", "ed", "flo"}

func (l *live) run(ticks int) {
	for range ticks {
		for _, name := range names {
			l.play(name)
		}
		if len(l.calls) > 0 && l.random.IntN(3) == 0 {
			payload, _ := l.calls[0].Service.Serve(context.Background(), l.calls[0].Request)
			must(l.t, l.engine.Reply(l.calls[0], payload))
			l.calls = l.calls[1:]
		}
		if l.engine.Tick()%15 == 0 {
			l.rearrange()
		}
		l.engine.Step()
		for _, runner := range l.engine.Runners() {
			l.hashes[l.engine.Tick()] += audit.Hash(runner.Region())
		}
	}
}

// rearrange alternates between an even layout and splitting one block, which leaves the others alone.
func (l *live) rearrange() {
	old := l.engine.Layout()
	next, err := grid.Even(l.engine.Rules().Grid.Cells, 1+l.random.IntN(3), 1+l.random.IntN(3))
	must(l.t, err)
	if l.rearranged%2 == 0 {
		next.Blocks = append(append([]grid.Block{}, old.Blocks...), old.Blocks[0])
		left, right := &next.Blocks[0], &next.Blocks[len(old.Blocks)]
		left.MaxX, right.MinX, right.ID = left.MinX+1, left.MinX+1, 99
	}
	next.Version = old.Version + 1
	must(l.t, l.engine.Propose(next, func(world.Tick, error) {}))
}

// play takes one player through a tick. All but ann come and go.
func (l *live) play(name string) {
	p, tick := l.players[name], l.engine.Tick()
	if p == nil || !p.Left.IsZero() && tick > p.LeftAt+2*l.engine.Rules().FarTicks {
		join := tickio.Join{Name: name}
		if p != nil {
			join.Row = p.Left
			kind := l.engine.Rules().Avatar
			fields := kind.Fields(join.Row, 0)
			fields["Rested"] = 20 // a timer with ticks left
			packed, err := kind.Whole.AppendValue(nil, fields, true)
			if err != nil {
				l.t.Fatal(err)
			}
			kind.Unpack(&join.Row, packed)
		}
		var err error
		p, err = local.Join(l.engine, join, client.Handlers{})
		must(l.t, err)
		p.Up = func(_ []byte, sent world.Tick) []world.Tick {
			return []world.Tick{sent + world.Tick(l.random.IntN(4))}[:min(l.random.IntN(5), 1)]
		}
		l.players[name] = p
		return
	}
	if !p.Left.IsZero() {
		return
	}
	must(l.t, p.Receive(tick))
	roll := l.random.IntN(60)
	must(l.t, p.Replica.Send("steer", steering{Jump: roll == 0 && name != "ann", Turn: l.random.Float64() - .5}))
	switch {
	case roll == 0 && name != "ann":
		l.jumps++
	case roll == 1 && name != "ann":
		p.Session.Leave()
	case roll < 6:
		must(l.t, p.Replica.Send("buy", order{int32(roll)}))
	case roll < 10:
		must(l.t, p.Replica.Relay([]byte(voice)))
		l.relays++
	}
	p.Transmit(tick)
}

func (l *live) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	l.recorder.Close(ctx)
}

func (l *live) hashOf(tick world.Tick) string { return fmt.Sprintf("%016x", l.hashes[tick]) }

func record(t testing.TB, ticks int) ([]byte, *live) {
	var file buffer
	l := newLive(t, &file, nil, recording.Options{Stopped: func(err error) { t.Error(err) }})
	l.run(ticks)
	l.close()
	return file.Bytes(), l
}

func run(data []byte, game fair, options replay.Options) (*replay.Result, error) {
	file, err := recording.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	return replay.Run(context.Background(), file, game.compile, options)
}

func matches(t *testing.T, data []byte, options replay.Options) *replay.Result {
	t.Helper()
	result, err := run(data, fair{replayed: t}, options)
	must(t, err)
	if !result.Matches || result.FirstDifferingTick != nil {
		t.Fatalf("with %+v: %+v", options, result)
	}
	return result
}
