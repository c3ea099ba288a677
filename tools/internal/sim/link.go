package sim

import (
	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// qualityTicks is how long a link keeps its quality: long enough for a blackout to fill the
	// server's window of unconfirmed datagrams.
	qualityTicks = 32
	// longestDelay is in ticks. Each datagram has a delay of its own, which reorders them.
	longestDelay = 6
	// settleSnapshots is how many must pass after a disturbance before the server has surely heard
	// of it, made up for it, and had that confirmed.
	settleSnapshots = 3*ackSnapshots + 1
)

// quality is the chance in 256 that a datagram is lost or doubled, and its longest delay.
type quality struct{ loss, doubling, delay uint64 }

var qualities = []quality{
	{}, {}, {}, {}, {},
	{loss: 13},
	{loss: 26, doubling: 26, delay: 2},
	{doubling: 64, delay: longestDelay},
	{loss: 100, doubling: 26, delay: longestDelay},
	{loss: 256},
}

// patienceTicks is how long a view on a clean link may go without being shown to be right.
func patienceTicks(settings *world.Settings) int { return 50 + settleSnapshots*settings.SnapshotEvery }

// healTicks is how long before the end of a run the last datagram is disturbed.
func healTicks(settings *world.Settings) int {
	return longestDelay + patienceTicks(settings) + 2*int(settings.FarTicks)
}

// link is the network of one connection. A datagram's fate depends on the seed, the player and
// the tick alone.
type link struct {
	generation *generation
	avatar     world.ID

	// snapshots counts the ticks on which the server sent something. The last was newest.
	snapshots int
	newest    world.Tick
	complete  bool
	// troubled is the last tick that a fault has an effect on. unsettled counts down from there.
	troubled  world.Tick
	unsettled int

	downs, ups counter
	arrivals   [2]world.Tick
}

// counter numbers the datagrams of a tick.
type counter struct {
	tick world.Tick
	n    uint64
}

// disturb notes that something which the player sent or was sent on a tick may be late or lost.
func (l *link) disturb(tick world.Tick) {
	l.troubled, l.unsettled = max(l.troubled, tick), settleSnapshots
}

// down times a snapshot from its own tick, which is after now for a player who is catching up.
func (l *link) down(datagram []byte, now world.Tick) []world.Tick {
	var header protocol.Header
	reader := codec.NewReader(datagram[1:])
	header.Read(&reader)
	tick := protocol.NearestTick(now, header.Tick)
	if tick != l.newest {
		l.snapshots++
		if tick > l.troubled {
			l.unsettled = max(l.unsettled-1, 0)
		}
	}
	l.newest, l.complete = tick, !header.Incomplete
	return l.carry(downStream, &l.downs, tick)
}

func (l *link) up(_ []byte, now world.Tick) []world.Tick { return l.carry(upStream, &l.ups, now) }

// carry returns the ticks on which a datagram arrives. They are valid until the next call.
func (l *link) carry(stream uint64, c *counter, tick world.Tick) []world.Tick {
	arrivals := append(l.arrivals[:0], tick)
	if tick >= l.generation.healed {
		return arrivals
	}
	if c.n++; c.tick != tick {
		*c = counter{tick: tick}
	}
	seed, avatar := l.generation.rules.Seed, uint64(l.avatar)
	w := qualities[ident.Mix(seed, qualityStream, avatar, (uint64(tick)+avatar%qualityTicks)/qualityTicks)%uint64(len(qualities))]
	dice := ident.Mix(seed, stream|c.n<<8, avatar, uint64(tick))
	roll := func(sides uint64) uint64 {
		face := dice % sides
		dice /= sides
		return face
	}
	arrivals[0] += world.Tick(roll(w.delay + 1))
	switch {
	case roll(256) < w.loss:
		arrivals = nil
		l.generation.result.LostDatagrams++
	case roll(256) < w.doubling:
		arrivals = append(arrivals, tick+world.Tick(roll(w.delay+1)))
	case arrivals[0] == tick:
		return arrivals
	}
	l.disturb(tick + world.Tick(w.delay))
	return arrivals
}
