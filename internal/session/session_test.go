package session_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

type (
	count struct{ N uint8 }
	order struct {
		Aim   float32
		Label [8]byte `mesh:"text"`
		Path  [3]struct {
			X    float64 `mesh:"step=0.5"`
			Stop bool
		}
	}
)

// compile returns a game whose avatars spawn a unit each, and run east.
func compile(t testing.TB) tickio.Program {
	t.Helper()
	program, err := tickio.Compile("test", config.Default().Settings(), func(g *region.Game) error {
		players, units := region.NewKind[count](g, "player", region.KindOptions{}), region.NewKind[count](g, "unit", region.KindOptions{})
		players.Avatar(region.AvatarHooks[count]{Join: func(c *region.Ctx, _ *count, _ region.Login) {
			units.SpawnFor(c, c.ID(), region.Body{Pos: region.Vec3{Y: 9000}}, count{})
		}})
		players.Each(g.Phase("run"), func(c *region.Ctx, _ *count) { c.Pos.X += 6 })
		region.NewInput[count](g, "count")
		region.NewInput[order](g, "steer")
		region.NewReliableInput[order](g, "order")
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

type nowhere struct{}

func (nowhere) SendSnapshot([]byte) {}
func (nowhere) SendMessage([]byte)  {}

// endpoint has both ends of a queue.
type endpoint struct {
	*session.InputQueue
	clientState *session.ClientState
	tick        world.Tick
}

func newEndpoint(rules *world.Rules) *endpoint {
	playerSession := session.NewSession(rules, 1, nil)
	return &endpoint{InputQueue: playerSession.Connect(nowhere{}), clientState: session.NewClientState(playerSession, 0)}
}

func (d *endpoint) collect() *session.Collector {
	var c session.Collector
	d.tick++
	c.Collect(d.clientState, 1, d.tick)
	return &c
}

// counts returns the datagram whose newest input is number n, with up to seven before it.
func counts(n int) *protocol.Inputs {
	in := &protocol.Inputs{Newest: uint16(protocol.FirstSeq + n), Count: min(n+1, protocol.MaxRepeats)}
	for age := range in.Count {
		in.Items[age] = []byte{0, byte((n - age) % 128)}
	}
	return in
}

func TestInputsAreTakenOnceAndInOrderWhateverTheLinkDoes(t *testing.T) {
	d := newEndpoint(compile(t).Rules())
	var got, want []byte
	for n := range 1000 { // several times round the ring
		arrivals := [][]int{{n}, nil, nil, {n, n - 1, n}, {n - 3, n}}[n%5]
		for _, number := range arrivals {
			if err := d.ReceiveInputs(counts(number)); err != nil {
				t.Fatal(err)
			}
		}
		for _, in := range d.collect().Inputs {
			got = append(got, in.Payload...)
		}
		want = append(want, byte(n%128))
	}
	if len(got) < 998 || !slices.Equal(got, want[:len(got)]) {
		t.Errorf("got %v", got)
	}
}

func TestEachQueueOfALineIsBounded(t *testing.T) {
	d := newEndpoint(compile(t).Rules())
	for name, push := range map[string]func(n int) error{
		"inputs":   func(n int) error { return d.ReceiveInputs(counts(n)) },
		"requests": func(int) error { return d.ReceiveRequest(0, []byte{2, 0, 0, 0, 0, 0, 0}) },
		"relays":   func(int) error { return d.ReceiveRelay([]byte{1}) },
	} {
		var err error
		for n := 0; err == nil && n < 300; n++ {
			err = push(n)
		}
		if !errors.Is(err, session.ErrQueueFull) {
			t.Errorf("a flood of %s gave %v", name, err)
		}
	}
}

func TestHazardBadNumbersInReliableInputsAreRefused(t *testing.T) {
	d := newEndpoint(compile(t).Rules())
	for name, item := range map[string]string{
		"NaN": "\x02\x00\x00\xc0\x7f\x00\x00", "infinity": "\x02\x00\x00\x80\xff\x00\x00", "1e38": "\x02\x99\x76\x96\x7e\x00\x00",
		"too many steps":     "\x02\x00\x00\x00\x00\x00\x01\xfe\xff\xff\xff\xff\xff\xff\x7f\x00",
		"not a reliable one": "\x00\x01", "unknown": "\x03", "cut short": "\x02\x00",
	} {
		if err := d.ReceiveRequest(0, []byte(item)); !errors.Is(err, session.ErrInvalid) || len(d.collect().Inputs) > 0 {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func FuzzInputQueue(f *testing.F) {
	rules := compile(f).Rules()
	item := []byte{1, 0, 0, 0x80, 0x3f, 2, 'g', 'o', 1, 6, 1}
	f.Add(counts(9).Append(nil)[1:])
	f.Add((&protocol.Inputs{Count: 2, Items: [protocol.MaxRepeats][]byte{item, item}}).Append(nil)[1:])
	f.Add(protocol.AppendInputMessage(nil, 7, append([]byte{2}, item[1:]...))[1:])
	f.Fuzz(func(t *testing.T, body []byte) {
		d := newEndpoint(rules)
		if in := new(protocol.Inputs); in.Read(body) == nil {
			_ = d.ReceiveInputs(in)
		}
		if seen, item, err := protocol.ReadInputMessage(body); err == nil {
			_ = d.ReceiveRequest(seen, item)
		}
		_ = d.ReceiveRelay(body)
		d.tick = session.Allowance
		for range 4 {
			for _, in := range d.collect().Inputs {
				typ := rules.Inputs[in.Type].Type
				if typ.Check(in.Payload) != nil || int(in.Lag) > rules.MaxRewind {
					t.Fatalf("the game was given %+v", in)
				}
			}
		}
	})
}

// crossingClientState returns the bytes of a client state that has something in each of its lists.
func crossingClientState(f *testing.F, program tickio.Program, session *session.Session) (clientState []byte) {
	layout, err := grid.Even(program.Rules().Grid.Cells, 2, 1)
	m := engine.New(program, engine.Options{Layout: layout, CommandQueue: 1, Tamper: func(batch *border.Batch) {
		for _, transfer := range batch.Transfers {
			clientState, err = transfer.ClientState.AppendBinary(nil)
		}
	}})
	session.Connect(nowhere{})
	err = errors.Join(err, m.Join(tickio.Join{Row: m.Rules().Avatar.NewRow(1, 1, region.Body{Pos: region.Vec3{X: -1}})}, session))
	for range 30 {
		m.Step()
	}
	if err != nil || clientState == nil {
		f.Fatal("no client state crossed: ", err)
	}
	return clientState
}

func FuzzDecodeClientState(f *testing.F) {
	program := compile(f)
	playerSession := session.NewSession(program.Rules(), 1, nil)
	seed := crossingClientState(f, program, playerSession)
	f.Add(seed)
	recode := func(data []byte) ([]byte, error) {
		clientState, err := session.DecodeClientState(data, playerSession)
		if err != nil {
			return nil, err
		}
		return clientState.AppendBinary(nil)
	}
	if again, err := recode(seed); err != nil || !bytes.Equal(again, seed) {
		f.Fatalf("%x became %x, %v", seed, again, err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := recode(data)
		if err != nil {
			return
		}
		if second, err := recode(first); err != nil || !bytes.Equal(first, second) {
			t.Fatalf("%x became %x, %v", first, second, err)
		}
	})
}
