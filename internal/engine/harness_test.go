package engine_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
)

type wanderer struct {
	Pokes int32 `mesh:"all"`
	Gold  int32 `mesh:"saved"`
}

// wander is a game in which everyone runs about, pokes whoever is nearest and sometimes jumps.
func wander(g *region.Game) error {
	kind, poke := region.NewKind[wanderer](g, "player", region.KindOptions{}), region.NewEvent[struct{}](g, "poke")
	kind.Avatar(region.AvatarHooks[wanderer]{})
	region.OnEvent(kind, poke, func(_ *region.Ctx, w *wanderer, _ region.ID, _ struct{}) { w.Pokes++ })
	kind.Each(g.Phase("wander"), func(c *region.Ctx, _ *wanderer) {
		c.Yaw += c.Rand().Float64()
		c.Pos = c.Pos.Add(geom.Heading(c.Yaw).Scale(90))
		switch roll := c.Rand().IntN(100); {
		case roll == 0:
			c.Teleport(c.Pos.Scale(-1))
		case roll < 20:
			if other, ok := c.Nearest(c.Pos, 300, nil); ok {
				poke.Send(c, other.ID, struct{}{})
			}
		}
	})
	return nil
}

// wanderProgram has a world of 12x2 cells, in which only regions that touch are neighbours.
func wanderProgram(t *testing.T) tickio.Program {
	t.Helper()
	cfg := config.Default()
	cfg.Store.SaveEvery = time.Second
	cfg.World.Width, cfg.World.Depth, cfg.World.CellSize, cfg.Interest.ViewDistance = 12000, 2000, 1000, 300
	cfg.Store.SaveEvery = time.Second
	program, err := tickio.Compile("wander", cfg.Settings(), wander)
	must(t, err)
	return program
}

func newEngine(t *testing.T, columns, rows int, options engine.Options) *engine.Engine {
	t.Helper()
	program := wanderProgram(t)
	layout, err := grid.Even(program.Rules().Grid.Cells, columns, rows)
	must(t, err)
	options.Layout = layout
	return engine.New(program, options)
}

// censusTaker returns what asks every region for a census at one tick. m must not have ticked.
func censusTaker(m *engine.Engine) func(context.Context) ([]audit.Census, error) {
	var waiting sync.Map
	m.OnBarrier("census", func(question []byte, _ grid.Layout, runners int) (engine.Command, func(), error) {
		censuses := make([]audit.Census, runners)
		answer, _ := waiting.LoadAndDelete(string(question))
		return func(s *engine.Runner) { censuses[s.Place()] = audit.Take(s.Region(), s.Block()) },
			func() { answer.(chan []audit.Census) <- censuses }, nil
	})
	return func(ctx context.Context) ([]audit.Census, error) {
		answer := make(chan []audit.Census, 1)
		waiting.Store(fmt.Sprint(answer), answer)
		if err := m.Barrier("census", fmt.Append(nil, answer)); err != nil {
			return nil, err
		}
		select {
		case censuses := <-answer:
			return censuses, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

var must = testkit.Must

// sink counts and hashes a client's snapshots, and acknowledges each at once.
type sink struct {
	snapshots  atomic.Int64
	slowdown   atomic.Uint32
	digest     uint64
	inputQueue *session.InputQueue
	ack        protocol.Inputs
	// cost, if set, runs for every snapshot.
	cost func()
}

func (s *sink) SendSnapshot(datagram []byte) {
	var header protocol.Header
	r := codec.NewReader(datagram[1:])
	header.Read(&r)
	s.snapshots.Add(1)
	s.slowdown.Store(uint32(header.Slowdown))
	s.digest = s.digest*31 + xxhash.Sum64(datagram)
	s.ack.Add(header.Seq, 0)
	_ = s.inputQueue.ReceiveInputs(&s.ack)
	if s.cost != nil {
		s.cost()
	}
}

func (*sink) SendMessage([]byte) {}

func populate(t *testing.T, m *engine.Engine, players int) []*sink {
	t.Helper()
	sinks := make([]*sink, players)
	for i := range sinks {
		name := fmt.Sprint("player", i)
		session := session.NewSession(m.Rules(), region.PlayerID(name), func(session.Departure) {})
		sinks[i] = &sink{}
		sinks[i].inputQueue = session.Connect(sinks[i])
		must(t, m.Join(tickio.Join{Name: name, Row: m.Rules().NewAvatar(name), New: true}, session))
	}
	return sinks
}

// start runs an engine, and returns a function that stops it and waits.
func start(t *testing.T, m *engine.Engine, clock *engine.Clock) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		m.Run(ctx, clock)
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

// audited returns the hash of an engine that is not running, once it has passed an audit.
func audited(t *testing.T, m *engine.Engine, players int) (hash uint64) {
	t.Helper()
	var censuses []audit.Census
	for _, s := range m.Runners() {
		if s.Tick() != m.Tick() {
			t.Fatalf("region %d stopped on tick %d, and another on %d", s.Block().ID, s.Tick(), m.Tick())
		}
		censuses, hash = append(censuses, audit.Take(s.Region(), s.Block())), hash+audit.Hash(s.Region())
	}
	if result := audit.Judge(m.Rules(), censuses); result.Violations() > 0 || result.Players != players {
		t.Fatalf("the audit: %+v", result)
	}
	return hash
}
