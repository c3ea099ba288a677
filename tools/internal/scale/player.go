package scale

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/harness/steering"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// player is the least that a client can be: it reads a snapshot's header, acknowledges it and
// sends an input. It runs on whichever goroutine sends the snapshot, so its small cost is counted
// as the server's.
type player struct {
	line *session.InputQueue
	ack  protocol.Ack
	tick world.Tick
	seq  uint16
	// held is the input that is being sent, in room if it fits.
	held     []byte
	room     [16]byte
	steering steering.Steering

	bench *bench
	// fence, if set, is where the player stays although the world goes on.
	fence *geom.Box
	brain bot.Brain
	turn  bot.Turn
	mem   []byte
}

func newPlayer(b *bench, id world.ID, ground *steering.Map) *player {
	p := &player{bench: b, brain: b.options.NewBrain(), seq: protocol.FirstSeq, mem: make([]byte, 0, 32)}
	p.steering, p.held = steering.New(string(b.options.Pattern), ground, uint64(id)), p.room[:0]
	p.turn = bot.Turn{Pattern: b.options.Pattern, Rand: rand.New(rand.NewPCG(uint64(id), 1)), Hands: p}
	return p
}

// SendSnapshot implements replication.Sink.
func (p *player) SendSnapshot(datagram []byte) {
	p.ack.Add(protocol.SeqOf(datagram), 0)
	inputs := protocol.Inputs{Ack: p.ack, Seen: protocol.TickOf(datagram)}
	if tick := protocol.NearestTick(p.tick, inputs.Seen); tick != p.tick {
		if p.tick = tick; p.steering.Turns(tick) {
			p.think(datagram)
		}
		if len(p.held) > 0 {
			p.seq++
			inputs.Newest, inputs.Items[0], inputs.Count = p.seq, p.held, 1
		}
	}
	if err := p.line.ReceiveInputs(&inputs); err != nil { // p.bench is in a cache line that is otherwise not read
		p.bench.check(err)
	}
}

func (p *player) think(datagram []byte) {
	var header protocol.Header
	header.Read(new(codec.NewReader(datagram[1:])))
	body := geom.Body{Pos: header.Pos.Vec3(), Vel: header.Vel.Vec3(), Yaw: header.Yaw.Radians()}
	p.turn.Tick, p.turn.Body, p.turn.Heading = p.tick, body, p.steering.Steer(p.tick, body.Pos)
	if p.fence != nil && !p.fence.Covers(body.Pos) {
		p.turn.Heading = p.fence.Min.Lerp(p.fence.Max, 0.5).Sub(body.Pos).Yaw()
	}
	p.brain.Think(&p.turn)
}

// SendMessage implements replication.Sink.
func (p *player) SendMessage([]byte) {}

// Hold implements bot.Hands.
func (p *player) Hold(input string, value any) { p.held = p.encode(p.held[:0], input, value) }

// Send implements bot.Hands.
func (p *player) Send(input string, value any) {
	if item := p.encode(nil, input, value); len(item) > 0 {
		p.bench.check(p.line.ReceiveRequest(uint16(p.tick), item))
	}
}

func (p *player) encode(item []byte, input string, value any) []byte {
	inputs := p.bench.rules.Inputs
	index := slices.IndexFunc(inputs, func(m *world.Message) bool { return m.Name == input })
	if index < 0 {
		p.bench.check(fmt.Errorf("the game has no input %q", input))
		return item
	}
	t := inputs[index].Type
	var err error
	if p.mem, err = t.AppendValue(p.mem[:0], value, true); err != nil {
		p.bench.check(err)
		return item
	}
	return t.AppendWire(append(item, byte(index)), p.mem)
}
