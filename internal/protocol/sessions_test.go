package protocol_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// namedSession is a session with a welcome of its own.
type namedSession struct {
	Name    string  `json:"name"`
	Welcome message `json:"welcome"`
	Steps   []step  `json:"steps"`
}

func (s *script) session(name string) namedSession {
	return namedSession{name, messageOf(s.welcome), s.steps}
}

func (s *script) want(got any, want string) {
	s.t.Helper()
	if fmt.Sprint(got) != want {
		s.t.Fatalf("after %q the client has %v, want %s", s.name, got, want)
	}
}

type (
	// rogue has a large field before its small ones, so that a client must leave it out of the mask.
	rogue struct {
		Name   string `mesh:"all"`
		Health int16  `mesh:"all"`
		Gold   uint32 `mesh:"owner"`
	}
	satchel struct {
		Secret int32
		Items  []slot                    `mesh:"owner"`
		Quests region.Map[string, int32] `mesh:"owner"`
		Pet    *slot                     `mesh:"all"`
	}
	painting struct {
		Pixels []byte `mesh:"all"`
	}
	nothing struct{}
)

// bazaar is a game with components.
type bazaar struct {
	*script
	bag    *region.Component[satchel]
	art    *region.Component[painting]
	things *region.Kind[nothing]
	tell   *region.Notice[string]
}

func newBazaar(t *testing.T) *bazaar {
	b := &bazaar{script: &script{t: t}}
	b.open(func(g *region.Game) error {
		rogues := region.NewKind[rogue](g, "rogue", region.KindOptions{})
		region.NewComponent[slot](rogues, "private")
		b.bag, b.things = region.NewComponent[satchel](rogues, "bag"), region.NewKind[nothing](g, "thing", region.KindOptions{})
		b.art, b.tell = region.NewComponent[painting](b.things, "art"), region.NewReliableNotice[string](g, "tell")
		rogues.Avatar(region.AvatarHooks[rogue]{Join: func(c *region.Ctx, r *rogue, login region.Login) {
			*r = rogue{login.Name, 100, 300}
			*b.bag.Edit(c) = satchel{9, []slot{{7, 2}, {8, 1}, {9, 1}}, region.MapOf(map[string]int32{"rats": 1}), &slot{3, 1}}
		}})
		names := region.NewReliableInput[string](g, "rename")
		rogues.Each(g.Phase("act"), func(c *region.Ctx, r *rogue) {
			for r.Name = range names.Received(c) {
				b.tell.Tell(c, c.ID(), "renamed")
			}
		})
		return nil
	})
	return b
}

func (b *bazaar) place(id region.ID) {
	must(b.t, b.engine.Join(tickio.Join{Row: b.engine.Rules().Kinds[1].NewRow(id, 0, region.Body{Pos: region.Vec3{X: 150}})}, nil))
}

func (b *bazaar) edit(fn func(c *region.Ctx, r *rogue, bag *satchel)) {
	as(b.script, b.client.Avatar(), func(c *region.Ctx, r *rogue) { fn(c, r, b.bag.Edit(c)) })
}

// wantSword checks the number of items in the bag, and whether the sword is on the ground.
func (b *bazaar) wantSword(want string) {
	b.t.Helper()
	b.want([]any{b.client.Self().Component("bag").Len("Items"), b.client.Entity(sword) != nil}, want)
}

const sword = region.ID(0x5)

func playStates(t *testing.T) namedSession {
	b := newBazaar(t)
	b.line = b.join("ada", region.Vec3{X: 100, Z: 8}, b.script)
	b.join("bo", region.Vec3{X: 400}, deaf{})
	b.tick("first sight: a state message, and the snapshot that names it")
	b.want(b.client.Entity(region.PlayerID("bo")).Text("Name"), "bo")
	b.edit(func(_ *region.Ctx, _ *rogue, bag *satchel) { bag.Items[1].Count = 2 })
	b.tick("one item has changed")
	b.edit(func(_ *region.Ctx, _ *rogue, bag *satchel) { bag.Quests.Set("bats", 4); bag.Pet = nil })
	b.tick("a map and an optional have changed")
	b.flush("an acknowledgement", nil)
	b.send("a bare input", "rename", map[string]any{"Value": "Zoë"})
	b.tick("a large field has changed, and a bare notice waits for it")

	b.edit(func(_ *region.Ctx, _ *rogue, bag *satchel) { bag.Items = bag.Items[:2] })
	b.place(sword)
	drop, after := b.withhold(), b.withhold()
	b.deliver("the sword is dropped, and a later snapshot overtakes the state message: it is held", after[0])
	b.deliver("the snapshot with the sword's spawn is held too", drop[1])
	b.wantSword("[3 false]")
	b.deliver("the state message frees both", drop[0])
	b.wantSword("[2 true]")
	b.flush("an acknowledgement of both", nil)

	as(b.script, sword, func(c *region.Ctx, _ *nothing) { c.Despawn() })
	b.withhold()
	b.edit(func(c *region.Ctx, r *rogue, bag *satchel) {
		bag.Items, r.Gold = slices.Insert(bag.Items, 0, slot{9, 1}), 250
		b.tell.Tell(c, c.ID(), "taken")
	})
	take, after := b.withhold(), b.withhold()
	b.deliver("the sword is picked up, and two snapshots are lost: the notice is held", take[0])
	b.deliver("the state message repeats the despawn and Gold, and is held", take[1])
	b.wantSword("[2 true]")
	b.deliver("a snapshot without records frees them", after[0])
	b.wantSword("[3 false]")
	b.want(b.client.Self().Int("Gold"), "250")

	for range 30 {
		b.withhold()
	}
	b.edit(func(c *region.Ctx, _ *rogue, bag *satchel) { bag.Items = nil; b.tell.Tell(c, c.ID(), "robbed") })
	for _, p := range slices.Concat(b.withhold(), b.withhold(), b.withhold(), b.withhold()) {
		b.deliver("with too much unacknowledged, a notice comes, and a snapshot that is behind does not free it", p)
	}
	b.want(b.client.events, "[]")
	b.flush("its acknowledgement", nil)
	b.tick("the values follow, and then the notice")
	b.want([]any{b.client.Self().Component("bag").Len("Items"), len(b.client.events)}, "[0 1]")
	return b.session("state messages")
}

func playParts(t *testing.T) namedSession {
	b, pixels := newBazaar(t), bytes.Repeat([]byte("mural"), 1000)
	b.place(sword)
	b.engine.Step()
	as(b.script, sword, func(c *region.Ctx, _ *nothing) { b.art.Edit(c).Pixels = pixels })
	b.engine.Step()
	b.line = b.join("ada", region.Vec3{}, b.script)
	b.tick("the avatar, and the first part of a painting")
	b.want(b.client.Len(), "0")
	as(b.script, sword, func(c *region.Ctx, _ *nothing) { b.art.Edit(c).Pixels[1] = 'o' })
	b.tick("its spawn, its last part, and what has changed meanwhile")
	b.want(string(b.client.Entity(sword).Component("art").Bytes("Pixels")), "mo"+string(pixels[2:]))
	return b.session("parts")
}

func playHeightsAndSizes(t *testing.T) namedSession {
	s := &script{t: t}
	s.open(s.define)
	s.line = s.join("ada", region.Vec3{X: 100, Z: 40}, s)
	s.join("bo", region.Vec3{X: 400, Z: 40}, deaf{})
	s.join("cy", region.Vec3{X: 500}, deaf{})
	s.tick("a spawn without dz is at the avatar's height, and one on the ground has a dz")
	s.want([]any{s.client.Entity(region.PlayerID("bo")).Pos().Z, s.client.Entity(region.PlayerID("cy")).Pos().Z}, "[40 0]")

	header := protocol.Header{Seq: protocol.SeqOf(s.lastSent) + 1, Tick: uint16(s.engine.Tick() + 1), Pos: world.PointOf(s.client.Body().Pos)}
	full := header.Append(nil)
	for len(full) < protocol.MaxDatagram {
		const overhead = 5
		relay := bytes.Repeat([]byte{'~'}, min(protocol.MaxRelay, protocol.MaxDatagram-len(full)-overhead))
		full = protocol.AppendBlock(full, 1, protocol.NoticeBlock, world.RelayNotice, relay)
	}
	s.name = "a snapshot of the greatest size"
	s.SendSnapshot(full)
	s.want([]int{len(full), len(s.client.events)}, "[1150 3]")
	return s.session("heights and sizes")
}

// laterWelcome and the bytes of playALaterServer do not come from the encoders.
const laterWelcome = `{"version":2,"player":"ada","avatar":"0000000000000001","resume_token":"example","tick":9,"capabilities":["telepathy"],"season":3,
"world":{"game":"later","tick_us":33333,"min":[-999,-999,0],"max":[999,999,0],"cell_size":100,"leave_factor":1.1,"max_visible":9,"max_step":100,
"tolerance":10,"far_ticks":8,"shared":{},"moons":[1,2],"kinds":[{"name":"hero","avatar":true,"view_distance":500,"mood":"new","large":["Pose"],"fields":[
{"name":"Spin","type":"quaternion","size":16,"audience":"all","axes":4},{"name":"Pose","type":"skeleton","size":0,"audience":"all"},
{"name":"Rank","type":"uint","size":1,"audience":"team"}],"components":[{"name":"bag","fields":[
{"name":"Gems","type":"list","size":0,"max":9,"audience":"owner","of":{"type":"struct","size":0,"fields":[
{"name":"Cut","type":"polygon","size":0},{"name":"Count","type":"uint","size":1}]}}]}]}],
"inputs":[{"name":"turn","reliable":true,"fields":[{"name":"To","type":"quaternion","size":16},{"name":"Speed","type":"uint","size":1}]}],
"notices":[{"name":"flash","fields":[{"name":"Hue","type":"colour","size":3},{"name":"Power","type":"uint","size":1}]}]}}`

func playALaterServer(t *testing.T) namedSession {
	s := &script{t: t, welcome: append([]byte{protocol.WelcomeMessage}, strings.ReplaceAll(laterWelcome, "\n", "")...)}
	s.client = listen(t, s.welcome)
	take := func(name, via string, parts ...string) {
		s.deliver(name, packet{via, unhex(t, strings.Join(parts, ""))})
	}
	const atRest, first, second = "00000000" + "0000", "0100000000000000", "0200000000000000"
	take("unknown blocks, and spawns with an unknown type, an unknown audience and more bytes", "datagram",
		"01fbff000000000a0000", atRest, "00ff02aabb", "00e1", first, "00", "03", "03010203", "07", "02ccdd", "092b00", "0125", second, "00", "10000000", "0204")
	s.want([]any{s.client.Self().Int("Rank"), s.client.Entity(2).Int("Rank")}, "[7 4]")
	take("an unknown message", "stream", "63", "010203")
	take("a taken with more bytes", "stream", "09", "00", "00", "ff")
	take("values and differences of unknown types, an unknown block, and a part with an unknown flag", "stream",
		"0afbff0b00", "000705", "00", "01", "02eeff", "00a301aa", "000b0a", "83", "000706", "01", "00", "01", "01ee05", "000709", "01", "01", "01", "0100", "0206", "0000")
	take("a notice with an unknown type, and a despawn for an unknown reason", "datagram",
		"01fcff000000000b0010fbff", atRest, "010306", "01", "03ffffff", "09", "01fe")
	var bag struct{ Gems []struct{ Count int } }
	must(t, s.client.Self().Component("bag").Decode(&bag))
	s.want([]any{bag, s.client.Len(), len(s.client.events)}, "[{[{6}]} 0 2]")
	take("a datagram of an unknown type", "datagram", "0f010203")
	return s.session("a later server")
}

func TestAnInputIsSentWithItsUnknownFieldEmpty(t *testing.T) {
	l := listen(t, append([]byte{protocol.WelcomeMessage}, laterWelcome...))
	must(t, l.Send("turn", map[string]int{"Speed": 5}))
	var sent string
	l.Flush(epoch, func([]byte) {}, func(message []byte) { sent += hex.EncodeToString(message) })
	if want := "03" + "0900" + "00" + "00" + "05"; sent != want {
		t.Errorf("sent %s, want %s", sent, want)
	}
}

// predictionStep has either a snapshot, or a walk and its encoding.
type predictionStep struct {
	Snapshot string     `json:"snapshot,omitempty"`
	Walk     *walk      `json:"walk,omitempty"`
	Hex      string     `json:"hex,omitempty"`
	Pos      [3]float64 `json:"pos"`
}

// playPrediction holds the manual's rule against the real server.
func playPrediction(t *testing.T) (steps []predictionStep) {
	s := &script{t: t}
	s.open(s.define)
	bounds, speed := s.client.Bounds(), 0.0
	must(t, s.client.Shared("speed", &speed))
	s.client.Predict(func(body region.Body, in client.Input) region.Body {
		step := region.Vec3{X: in.Float("X"), Y: in.Float("Y")}.Scale(speed)
		return region.Body{Pos: bounds.Clamp(body.Pos.Add(step)), Vel: step.Scale(30)}
	})
	tick := func() {
		s.tick("")
		steps = append(steps, predictionStep{Snapshot: hex.EncodeToString(s.lastSent), Pos: triple(s.client.Predicted().Pos)})
	}
	s.line = s.join("ada", region.Vec3{X: math.Round(bounds.Max.X) - 50}, s)
	tick()
	for _, w := range []walk{{0.875, -0.375}, {0.25, 1.5}, {2, 0}} {
		in, err := s.client.Encode("walk", w)
		must(t, err)
		s.client.SendInput(in)
		var datagram protocol.Inputs
		s.client.Flush(epoch, func(data []byte) { must(t, datagram.Read(bytes.Clone(data[1:]))) }, nil)
		steps = append(steps, predictionStep{Walk: &w, Hex: hex.EncodeToString(datagram.Items[0][1:]), Pos: triple(s.client.Predicted().Pos)})
		if w.Y >= 0 { // the first is lost, and comes with the second
			must(t, s.line.ReceiveInputs(&datagram))
		}
		tick()
	}
	tick()
	tick()
	s.want([]any{s.client.Body().Pos.X == math.Round(bounds.Max.X), s.client.Body().Pos.Y, s.client.Stats().Confirmed, s.client.Stats().Corrections}, "[true 20 3 0]")
	return steps
}

func headerOf(datagram []byte) (h protocol.Header) {
	r := codec.NewReader(datagram[1:])
	h.Read(&r)
	return h
}
