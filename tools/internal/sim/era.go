package sim

import (
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/checkpoint"
	"github.com/worldmesh/worldmesh/internal/cluster"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// era is a world on several nodes, from one loading of a checkpoint. One that is cut off may go on
// beside the next for a while, so each has all the players, as they were in its checkpoint.
type era struct {
	*simulation
	fleet *fleet
	lease cluster.Lease
	// origin is a hash of the checkpoint. Founders that load different ones are in different eras here.
	origin uint64
	// parts has every node that has begun it, and order the same by time.
	parts map[space.NodeID]*part
	order []*part

	shuffler *shuffler
	// next is the last layout that was proposed, and version that of the newest in force on any node.
	next    space.Layout
	version uint64
	// last is the newest moment that has been judged, at the time lastAt. hashes has those of all.
	last   *moment
	lastAt time.Duration
	hashes map[world.Tick]uint64
	// restored adds up the hashes of the founders' regions, as each begins.
	restored uint64
	founders int

	guests map[*player]*guest
	// gone are the sessions of avatars that have left, until no region can ask for them.
	gone []*departure
	// letters has what is to happen when each is read, and written counts them.
	letters map[uint64]func()
	written uint64
}

func originOf(checkpoint []byte) uint64 { return xxhash.Sum64(checkpoint) }

// found returns the era that a founder begins.
func (f *fleet) found(start cluster.Start, data []byte, loaded *checkpoint.Checkpoint) *era {
	origin := originOf(data)
	for _, e := range f.eras {
		if e.lease == start.Lease && e.origin == origin {
			return e
		}
	}
	life, first := len(f.eras), firstTick
	e := &era{
		fleet: f, lease: start.Lease, origin: origin, parts: map[space.NodeID]*part{}, hashes: map[world.Tick]uint64{},
		guests: map[*player]*guest{}, letters: map[uint64]func(){},
		shuffler: newShuffler(newRandom(f.rules.Seed, layoutStream, uint64(life)), start.Mesh.Layout),
	}
	if loaded.State != nil {
		first = loaded.State.Tick + 1
	}
	if e.simulation = newSimulation(f.setup, f.result, e, first); f.options.Faults {
		e.healed = math.MaxUint64
	}
	if loaded.State != nil {
		e.checkers.inherit(loaded.State)
	}
	for n := range f.options.Players {
		p := e.addPlayer(n, life)
		if e.guests[p] = (&guest{}); !e.checkers.roster[p.id] {
			p.planArrival(n)
		}
	}
	f.eras = append(f.eras, e)
	return e
}

// eraOf returns the era that a node has been invited to.
func (f *fleet) eraOf(lease cluster.Lease) (found *era) {
	for _, e := range f.eras {
		if e.lease == lease && (found == nil || e.last != nil) {
			found = e
		}
	}
	return found
}

// judgeFinished judges the ticks that every station has finished.
func (e *era) judgeFinished() {
	f := e.fleet
	for {
		m := e.moments[e.judged+1]
		if m == nil || len(m.censuses) < max(len(m.layout.Blocks), 1) || len(m.censuses) < len(m.layout.WithVacancies().Blocks) {
			return
		}
		if e.last != nil && e.last.layout.Version != m.layout.Version {
			for _, node := range e.last.layout.Nodes {
				if t := e.parts[node]; !m.layout.Has(node) && !t.catchUp() && t.inside() {
					m.untraced = append(m.untraced, node)
				}
			}
		}
		f.witness.advanced(e, m)
		e.judge(m)
		e.last, e.lastAt, e.hashes[m.tick] = m, f.now, m.hash
		f.latest, f.judged = m.tick, append(f.judged, m)
		e.forgetGone()
	}
}
