package client_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// timedLink is a network and a game loop, in milliseconds.
type timedLink struct {
	// Each way takes delay and up to jitter more. From the middle of the run it takes slower more.
	delay, jitter, slower int
	loss                  float64
	// frame is the time between polls, or 0 for a timer. stall is how long the server stops, once.
	frame, stall int
	// eager sends each input as its snapshot arrives, and so does not time it.
	eager bool
}

// timedRun is what eight players had, whose delays spread over a tick.
type timedRun struct {
	// wait is the median of an input's latency, less the shortest round trip.
	wait int
	// uneven is how many of 1,000 ticks had no input or several, which watchers see as a stutter.
	uneven float64
}

type timedPlayer struct {
	*local.Player
	timedLink
	random   *rand.Rand
	down, up map[int][][]byte
	arrived  [][]byte
	wake     int
}

func (p *timedPlayer) launch(way map[int][][]byte, now int, datagram []byte) {
	if p.random.Float64() >= p.loss {
		at := now + p.delay + p.random.IntN(p.jitter+1)
		way[at] = append(way[at], bytes.Clone(datagram))
	}
}

// advance runs one millisecond.
func (p *timedPlayer) advance(t *testing.T, ms int) {
	for _, datagram := range p.up[ms] {
		p.Deliver(datagram)
	}
	p.arrived = append(p.arrived, p.down[ms]...)
	delete(p.up, ms)
	delete(p.down, ms)
	if p.frame > 0 && ms%p.frame != 0 || p.frame == 0 && len(p.arrived) == 0 && ms != p.wake {
		return
	}
	now, before := time.UnixMilli(int64(ms)), p.Replica.Tick()
	flush := func() { p.Feed.Flush(now, func(d []byte) { p.launch(p.up, ms, d) }, func([]byte) {}) }
	for _, datagram := range p.arrived {
		if err := p.Feed.ReceiveDatagram(datagram, now); err != nil {
			t.Fatal(err)
		}
	}
	switch p.arrived = nil; {
	case p.Replica.Self() == nil:
	case p.eager:
		for range min(p.Replica.Tick()-before, 3) {
			_ = p.Replica.Send("step", true)
		}
	default:
		p.wake = ms + 1 + int(p.Replica.RunTicks(now, flush).Milliseconds())
	}
	flush()
}

func (l timedLink) run(t *testing.T) timedRun {
	const players, period, warmUp, end = 8, 33, 10_000, 80_000
	ms, uneven, ticks := 0, 0, 0
	settings := config.Default().Settings()
	program, err := tickio.Compile("steps", settings, func(g *region.Game) error {
		heroes, steps := region.NewKind[struct{}](g, "hero", region.KindOptions{}), region.NewInput[bool](g, "step")
		heroes.Avatar(region.AvatarHooks[struct{}]{})
		heroes.Each(g.Phase("act"), func(c *region.Ctx, _ *struct{}) {
			if ms >= warmUp {
				if ticks++; len(slices.Collect(steps.Received(c))) != 1 {
					uneven++
				}
			}
		})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	layout, _ := grid.Even(settings.Grid.Cells, 1, 1)
	world := engine.New(program, engine.Options{Layout: layout, CommandQueue: 64})
	var waits []int
	all := make([]*timedPlayer, players)
	for i := range all {
		p := &timedPlayer{timedLink: l, random: rand.New(rand.NewPCG(1, uint64(i))), down: map[int][][]byte{}, up: map[int][][]byte{}}
		p.Player, err = local.Join(world, tickio.Join{Name: fmt.Sprint("player", i)}, client.Handlers{
			Tick: func(r *client.Replica) { _ = r.Send("step", true) },
			Confirm: func(latency time.Duration) {
				if ms >= end/2 {
					waits = append(waits, int(latency.Milliseconds())-2*p.delay)
				}
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		p.Down = func(datagram []byte, _ region.Tick) []region.Tick {
			p.launch(p.down, ms, datagram)
			return nil
		}
		all[i], p.delay = p, p.delay+2*i
	}
	for next := 0; ms < end; ms++ {
		if ms == end/2 {
			next += l.stall
			for _, p := range all {
				p.delay += l.slower
			}
		}
		if ms == next {
			world.Step()
			for _, p := range all {
				_ = p.Receive(world.Tick()) // it only passes the snapshots to Down
			}
			next += period
		}
		for _, p := range all {
			p.advance(t, ms)
		}
	}
	slices.Sort(waits)
	return timedRun{waits[len(waits)/2], 1000 * float64(uneven) / float64(ticks)}
}

func TestInputsArriveJustBeforeTheTick(t *testing.T) {
	for name, c := range map[string]struct {
		link timedLink
		wait int
	}{
		"on a steady link":               {timedLink{delay: 20}, 7},
		"with jitter":                    {timedLink{delay: 20, jitter: 4}, 15},
		"from a frame loop":              {timedLink{delay: 20, frame: 16}, 27},
		"after a stall of the server":    {timedLink{delay: 20, stall: 1000}, 7},
		"once the route is a bit slower": {timedLink{delay: 20, slower: 4}, 7},
	} {
		uneven := 4.0
		if c.link.stall > 0 {
			uneven += 4 // the server catches up on the 8 inputs that were made meanwhile, in a run of 2,000 ticks
		}
		if got := c.link.run(t); got.wait > c.wait || got.uneven > uneven {
			t.Errorf("%s: %+v, want a wait of at most %d ms, and hardly an uneven tick", name, got, c.wait)
		}
	}
}

func TestTimingMakesABadLinkNoWorse(t *testing.T) {
	for _, link := range []timedLink{{delay: 20, jitter: 30}, {delay: 70, jitter: 4, loss: 0.05}} {
		timed := link.run(t)
		link.eager = true
		if eager := link.run(t); timed.wait > eager.wait || timed.uneven > eager.uneven {
			t.Errorf("on %+v, timed inputs have %+v and others %+v", link, timed, eager)
		}
	}
}
