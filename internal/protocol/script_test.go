package protocol_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

type hero struct {
	Health int16  `mesh:"all"`
	Gold   uint32 `mesh:"owner"`
}

type slot struct {
	Item  uint8
	Count int8
}

// chest has a field of every type.
type chest struct {
	Open   bool         `mesh:"all"`
	Depth  int32        `mesh:"all"`
	Weight uint64       `mesh:"all"`
	Glow   float32      `mesh:"all"`
	Worth  float64      `mesh:"all"`
	Tilt   float64      `mesh:"all,step=0.25"`
	Keeper region.ID    `mesh:"all"`
	Closes region.Timer `mesh:"all"`
	Label  [16]byte     `mesh:"all,text"`
	Slots  [4]slot      `mesh:"all"`
}

type (
	walk struct {
		X, Y float32 `mesh:"step=0.5"`
	}
	buy  struct{ Item uint8 }
	news struct{ Amount int16 }
)

// listener describes what a replica makes of the server's messages.
type listener struct {
	local.Client
	events []map[string]any
}

func listen(t *testing.T, welcome []byte) *listener {
	t.Helper()
	l := &listener{}
	note := func(event map[string]any) { l.events = append(l.events, event) }
	var err error
	l.Client, err = local.NewClient(welcome, client.Handlers{
		Enter: func(e *client.Entity) { note(map[string]any{"enter": e.ID}) },
		Leave: func(e *client.Entity, why client.Reason) { note(map[string]any{"leave": e.ID, "reason": why}) },
		Notice: func(n client.Notice) {
			note(map[string]any{"notice": n.Name, "source": n.Source, "tick": n.Tick, "fields": maps.Collect(n.Fields())})
		},
		Relay: func(e *client.Entity, data []byte) {
			note(map[string]any{"relay": hex.EncodeToString(data), "source": e.ID})
		},
		Global: func(name string, value client.Record) {
			note(map[string]any{"global": name, "fields": maps.Collect(value.Fields())})
		},
		ViewError: func(err error) { t.Error(err) },
	})
	must(t, err)
	return l
}

func triple(v region.Vec3) [3]float64 { return [3]float64{v.X, v.Y, v.Z} }

// hear applies a message or datagram, and returns what it means.
func (l *listener) hear(t *testing.T, via string, data []byte) map[string]any {
	t.Helper()
	l.events = []map[string]any{}
	means := map[string]any{}
	if via == "stream" {
		must(t, l.ReceiveMessage(data))
	} else if must(t, l.ReceiveDatagram(data, epoch)); data[0] == protocol.SnapshotDatagram {
		means["header"] = describeHeader(headerOf(data))
	}
	if l.AtRest() {
		means["rest"] = protocol.RestTicks(l.Period())
	}
	entities := []map[string]any{}
	if l.Self() != nil {
		entities = append(entities, describeEntity(l.Self()))
	}
	for e := range l.Others() {
		entities = append(entities, describeEntity(e))
	}
	means["tick"], means["events"], means["view"] = l.Tick(), l.events, entities
	return means
}

var epoch time.Time

func describeHeader(h protocol.Header) map[string]any {
	header := map[string]any{
		"seq": h.Seq, "receipt": h.Receipt, "tick": h.Tick, "incomplete": h.Incomplete, "teleports": h.Teleports,
		"slowdown": h.Slowdown, "pos": triple(h.Pos.Vec3()), "vel": triple(h.Vel.Vec3()), "yaw": h.Yaw, "input": nil, "state": nil,
	}
	if h.HasInput {
		header["input"] = h.Input
	}
	if h.HasState {
		header["state"] = h.State
	}
	return header
}

func describeEntity(e *client.Entity) map[string]any {
	entity, components := map[string]any{
		"id": e.ID, "kind": e.Kind, "mine": e.Mine, "pos": triple(e.Pos()), "yaw": world.AngleOf(e.Yaw()), "fields": maps.Collect(e.Fields()),
	}, map[string]any{}
	for name, c := range e.Components() {
		components[name], entity["components"] = maps.Collect(c.Fields()), components
	}
	return entity
}

// script plays a short session between the real server and client, and writes it down.
type script struct {
	t        *testing.T
	engine   *engine.Engine
	line     *session.InputQueue
	client   *listener
	steps    []step
	name     string
	shout    *region.Notice[news]
	decree   *region.Notice[news]
	lastSent []byte
	welcome  []byte
	mayRest  bool
	// withheld, if not nil, takes what the server sends in place of the client.
	withheld *[]packet
}

type packet struct {
	via  string
	data []byte
}

// open starts a world that is about to cross the wrap of 16-bit ticks, and welcomes the client to it.
func (s *script) open(define func(*region.Game) error) {
	cfg := config.Default()
	cfg.World.Height = 1000
	program, err := tickio.Compile("vectors", cfg.Settings(), define)
	must(s.t, err)
	layout, err := grid.Even(program.Rules().Grid.Cells, 1, 1)
	must(s.t, err)
	s.engine = engine.New(program, engine.Options{Layout: layout, First: 65534, CommandQueue: 8})
	s.welcome = welcomeMessage(&protocol.Welcome{
		Version: protocol.Version, Player: "ada", Avatar: region.PlayerID("ada"), ResumeToken: "example", Tick: s.engine.Tick(),
		World: protocol.Describe(s.engine.Rules()),
	}, "")
	s.client = listen(s.t, s.welcome)
}

func (s *script) deliver(name string, p packet) {
	if s.withheld != nil {
		*s.withheld = append(*s.withheld, p)
		return
	}
	s.name = name
	s.record("server", p.via, p.data, s.client.hear(s.t, p.via, p.data))
}

// withhold runs a tick, and returns what the server has sent on it.
func (s *script) withhold() (packets []packet) {
	s.withheld = &packets
	s.engine.Step()
	s.withheld = nil
	return packets
}

func (s *script) define(g *region.Game) error {
	heroes := region.NewKind[hero](g, "hero", region.KindOptions{})
	heroes.Avatar(region.AvatarHooks[hero]{Join: func(_ *region.Ctx, h *hero, _ region.Login) { *h = hero{100, 300} }})
	region.NewKind[chest](g, "chest", region.KindOptions{ViewDistance: 1000})
	walks, buys := region.NewInput[walk](g, "walk"), region.NewReliableInput[buy](g, "buy")
	s.shout, s.decree = region.NewNotice[news](g, "shout"), region.NewReliableNotice[news](g, "decree")
	g.Share("speed", 20)
	heroes.Each(g.Phase("act"), func(c *region.Ctx, h *hero) {
		for in := range walks.Received(c) {
			step := region.Vec3{X: float64(in.X), Y: float64(in.Y)}.Scale(20)
			c.Pos, c.Vel = c.Pos.Add(step), step.Scale(30)
		}
		for in := range buys.Received(c) {
			h.Gold -= uint32(in.Item)
		}
	})
	return nil
}

func (s *script) record(from, via string, data []byte, means map[string]any) {
	s.steps = append(s.steps, step{Name: s.name, From: from, Via: via, Hex: hex.EncodeToString(data), Means: means})
}

func (s *script) SendMessage(message []byte) {
	s.deliver(s.name, packet{"stream", bytes.Clone(message)})
}

func (s *script) SendSnapshot(datagram []byte) {
	protocol.SetReceipt(datagram, 0xaabbcc00|uint32(uint8(protocol.SeqOf(datagram))))
	s.lastSent = bytes.Clone(datagram)
	s.deliver(s.name, packet{"datagram", s.lastSent})
}

func (s *script) tick(name string) { s.name = name; s.engine.Step() }

// flush sends what the client has queued. sent says what that was.
func (s *script) flush(name string, sent map[string]any) {
	s.name = name
	s.client.Flush(time.Time{}, func(datagram []byte) {
		if datagram[0] == protocol.RelayDatagram {
			must(s.t, s.line.ReceiveRelay(datagram[1:]))
			s.record("client", "datagram", datagram, sent)
			return
		}
		in := protocol.Inputs{Held: datagram[0] == protocol.HeldDatagram, MayRest: s.mayRest}
		must(s.t, in.Read(datagram[1:]))
		must(s.t, s.line.ReceiveInputs(&in))
		means := map[string]any{"ack": map[string]any{"seq": in.Seq, "receipt": in.Receipt, "bits": in.Bits}}
		if in.Count > 0 {
			means["newest"], means["seen"], means["inputs"] = in.Newest, in.Seen, sent["inputs"]
		}
		if in.Held {
			means["held"] = true
		}
		s.record("client", "datagram", datagram, means)
	}, func(message []byte) {
		seen, item, err := protocol.ReadInputMessage(message[1:])
		must(s.t, err)
		must(s.t, s.line.ReceiveRequest(seen, item))
		s.record("client", "stream", message, map[string]any{"seen": seen, "inputs": sent["inputs"]})
	})
}

// send sends inputs that are given oldest first, and lists them as the wire does, newest first.
func (s *script) send(name, input string, values ...any) {
	var listed []any
	for _, value := range values {
		must(s.t, s.client.Send(input, value))
		listed = append([]any{map[string]any{"name": input, "fields": value}}, listed...)
	}
	s.flush(name, map[string]any{"inputs": listed})
}

func as[T any](s *script, id region.ID, fn func(*region.Ctx, *T)) {
	must(s.t, s.engine.Runners()[0].Enqueue(func(runner *engine.Runner) {
		runner.Visit(tickio.Visit{Entity: id, Run: func(ctx any, draft world.Draft) {
			c, _ := ctx.(*region.Ctx)
			fn(c, world.DraftState[T](draft))
		}})
	}))
}

func (s *script) join(name string, pos region.Vec3, sink replication.Sink) *session.InputQueue {
	row := s.engine.Rules().NewAvatar(name)
	row.Head().Pos = pos
	session := session.NewSession(s.engine.Rules(), row.Head().ID, func(session.Departure) {})
	must(s.t, s.engine.Join(tickio.Join{Name: name, Row: row, New: true}, session))
	return session.Connect(sink)
}

type deaf struct{}

func (deaf) SendSnapshot([]byte) {}
func (deaf) SendMessage([]byte)  {}

// play returns the welcome and all that follows it. The session crosses the wrap of 16-bit ticks
// and of sequence numbers.
func play(t *testing.T) (welcome []byte, steps []step) {
	t.Helper()
	s := &script{t: t}
	s.open(s.define)
	ada, bo, box := region.PlayerID("ada"), region.PlayerID("bo"), region.ID(0x0123456789abcdef)

	s.line = s.join("ada", region.Vec3{X: 100, Y: -50.125}, s)
	s.tick("the avatar's spawn")
	s.send("three inputs, two of them equal", "walk", walk{1, 0}, walk{0.5, -1}, walk{0.5, -1})

	full := chest{
		Open: true, Depth: -300, Weight: 1 << 40, Glow: 1.5, Worth: -0.1, Tilt: -2.75, Keeper: bo,
		Slots: [4]slot{{7, 2}, {}, {200, -1}},
	}
	copy(full.Label[:], "Trésor")
	row := s.engine.Rules().Kinds[1].NewRow(box, 0, region.Body{Pos: region.Vec3{X: -200, Y: 30, Z: 12.5}, Yaw: math.Pi / 2})
	must(t, world.SetState(s.engine.Rules().Kinds[1], &row, &full, new([]byte)))
	must(t, s.engine.Join(tickio.Join{Row: row}, nil))
	other := s.join("bo", region.Vec3{X: 400}, deaf{})
	s.tick("spawns with a field of every type")
	var got chest
	if must(t, s.client.Entity(box).Decode(&got)); got != full {
		t.Fatalf("the client has %+v, want %+v", got, full)
	}

	as(s, bo, func(_ *region.Ctx, h *hero) { *h = hero{Gold: 1} })
	s.tick("a spawn again, since the first is not acknowledged: Health is now zero")
	s.send("a reliable input", "buy", buy{25})
	s.tick("an update of the avatar's own field")
	s.send("an input that acknowledges the spawns", "walk", walk{})

	as(s, bo, func(c *region.Ctx, _ *hero) { c.Pos.Y, c.Yaw = 30, -math.Pi/2 })
	as(s, box, func(c *region.Ctx, b *chest) { b.Open, b.Slots = false, [4]slot{{7, 1}}; b.Closes.Start(c, 90) })
	s.tick("updates of motion and of fields")
	as(s, bo, func(c *region.Ctx, _ *hero) { c.Pos.Y += 30; s.shout.Multicast(c, news{-3}) })
	must(t, other.ReceiveRelay([]byte("hi")))
	s.tick("a notice, a relayed message, and motion by extrapolation alone")
	s.name = "a duplicate, which changes nothing"
	s.record("server", "datagram", s.lastSent, s.client.hear(t, "datagram", s.lastSent))
	as(s, box, func(c *region.Ctx, _ *chest) { s.decree.Multicast(c, news{500}); c.Despawn() })
	s.tick("a reliable notice, held until the snapshot with its source's despawn")
	s.flush("an acknowledgement alone", nil)
	must(t, s.client.Relay([]byte("wave")))
	s.flush("a message to viewers", map[string]any{"relay": hex.EncodeToString([]byte("wave"))})

	as(s, ada, func(c *region.Ctx, _ *hero) { c.Teleport(region.Vec3{X: -9000, Y: 9000, Z: 40}) })
	for range 1 + s.engine.Rules().FarTicks {
		s.tick("the end of the avatar's teleport")
	}
	// Only an overloaded server sends these flags, and this one has no clock.
	s.name = "a bare header of an overloaded server, after two lost snapshots"
	s.SendSnapshot((&protocol.Header{
		Seq: protocol.SeqOf(s.lastSent) + 3, Tick: uint16(s.engine.Tick() + 3), Incomplete: true, Teleports: 1, Slowdown: 64,
		Pos: world.PointOf(s.client.Body().Pos),
	}).Append(nil))
	s.flush("an acknowledgement with a gap", nil)

	if got := fmt.Sprint(s.client.Self().Int("Gold"), s.client.Body().Pos, s.client.Len(), s.client.Speed()); got != "275 {-9000 9000 40} 0 0.75" {
		t.Fatalf("the session ended with %s", got)
	}
	return s.welcome, s.steps
}
