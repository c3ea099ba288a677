package lobby

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// handOvers is how many players a node that drains passes on at a time.
	handOvers = 32
	// stuckAfter is how long a node that drains tries to store a logout itself, which lets it tell
	// the player. That takes a checkpoint, and one comes within a second.
	stuckAfter = 2 * time.Second
)

// departure is a player who has left the world, and whose last record the store has yet to take.
type departure struct {
	Name   string
	Record []byte
	AsOf   world.Tick
}

// HandOver gives the players of a closed lobby to other nodes, which tells the connected ones to
// resume there. It reports whether none is left, in which case the lobby takes none again.
func (l *Lobby) HandOver(ctx context.Context) (empty bool) {
	var offers []func(to space.NodeID) (taken bool)
	l.mu.Lock()
	for _, p := range l.players {
		switch _, departing := l.departing[p]; {
		case p.session != nil && !p.leaving:
			offers = append(offers, func(to space.NodeID) bool {
				adopted, _ := l.ask.adopt.One(ctx, to, Identity{p.name, p.id})
				return adopted
			})
		case departing && p.final && !p.bequeathed && time.Since(p.recordedAt) > stuckAfter:
			offers = append(offers, func(to space.NodeID) bool { return l.bequeath(ctx, p, to) })
		}
	}
	l.mu.Unlock()

	var group errgroup.Group
	group.SetLimit(handOvers)
	others := l.others()
	for i, offer := range offers {
		group.Go(func() error {
			for j := range others {
				if offer(others[(i+j)%len(others)]) {
					break
				}
			}
			return nil
		})
	}
	_ = group.Wait() // those who remain are looked for next
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.players {
		if !p.bequeathed {
			return false
		}
	}
	l.sealed = true
	return true
}

var errNotAdopting = errors.New("the node is leaving too")

// adopts returns why this node takes no players from one that drains, or nil. The lock must be held.
func (l *Lobby) adopts() error {
	// If all are leaving, the leader takes everyone, and is the last to stop.
	if l.sealed || l.closed && l.Desk.Nodes()[0] != l.Desk.Self() {
		return errNotAdopting
	}
	return nil
}

// adopt takes a player from a node that drains, and reports whether it would.
func (l *Lobby) adopt(ctx context.Context, who Identity) (bool, error) {
	p, keepers, err := l.reserve(ctx, who, l.adopts)
	if err != nil {
		return false, nil
	}
	defer l.endTurn(p)
	return len(keepers) == 0 || l.takeOver(ctx, p, keepers[0], true) == nil, nil
}

// bequeath leaves the storing of a logout to another node. This one keeps its copy for as long as
// it takes part in checkpoints, since their parts are not encoded at one moment. That also keeps
// the name busy, so the copy cannot grow stale.
func (l *Lobby) bequeath(ctx context.Context, p *player, to space.NodeID) bool {
	l.mu.Lock()
	last := departure{p.name, p.record, p.asOf}
	// It is marked first, so that it can come straight back from a node that is leaving too.
	_, departing := l.departing[p]
	p.bequeathed = departing
	l.mu.Unlock()
	if !departing {
		return true
	}
	if taken, _ := l.ask.inherit.One(ctx, to, last); !taken {
		l.mu.Lock()
		defer l.mu.Unlock()
		p.bequeathed = false
		return false
	}
	p.turn <- struct{}{} // waits out a claim of ours, which could void the heir's lease later on
	<-p.turn
	return true
}

// inherit takes a logout from a node that drains, and reports whether it would.
func (l *Lobby) inherit(_ context.Context, last departure) (bool, error) {
	p, err := l.find(Identity{Name: last.Name}, l.adopts)
	if err != nil {
		return false, nil
	}
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.players[p.name] != p || l.sealed:
		return false, nil
	case p.leaving:
		p.bequeathed = false
	case p.session == nil:
		l.keepDeparture(p, last)
	}
	return true, nil
}

// keepDeparture has the saver store a record that another process took. The lock must be held.
func (l *Lobby) keepDeparture(p *player, last departure) {
	p.leaving, p.final, p.asOf, l.departing[p] = true, true, last.AsOf, struct{}{}
	if last.Record != nil {
		l.setRecord(p, last.Record)
	}
}
