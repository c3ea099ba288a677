package shard

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/shard/internal/lobby"
)

// readmitTimeout is how long a connected player has to get into a new era, beside the time that it
// takes to notice that another node has failed meanwhile.
const readmitTimeout = 10 * time.Second

// porch implements door.Lobby by the lobby of the current era. It keeps the connections when that
// ends, and logs them in to the next as if they were new.
type porch struct {
	mu sync.Mutex
	// era is nil between two.
	era    *era
	guests map[*guest]struct{}
	// readmitting are the logins that the porch has started.
	readmitting sync.WaitGroup
}

// guest implements door.Stay for as long as a connection lasts.
type guest struct {
	porch *porch
	peer  door.Peer
	who   lobby.Identity
	// visit is nil between two eras.
	visit atomic.Pointer[visit]
	// entering is held during a login to a new era.
	entering sync.Mutex
}

// visit is a guest's stay in one era.
type visit struct {
	*lobby.Stay
	era *era
}

var errBetweenEras = wire.Refuse(wire.CodeUnavailable, "the server is joining or recovering the world: try again shortly")

// Admit implements door.Lobby.
func (p *porch) Admit(ctx context.Context, hello wire.Hello, peer door.Peer, welcome func(*wire.Welcome) error) (door.Stay, error) {
	p.mu.Lock()
	e := p.era
	p.mu.Unlock()
	if e == nil {
		return nil, errBetweenEras
	}
	stay, err := e.lobby.Admit(ctx, hello, peer, welcome)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.era != e:
		return nil, errBetweenEras
	case err != nil:
		return nil, err
	}
	g := &guest{porch: p, peer: peer, who: stay.Identity()}
	g.visit.Store(&visit{stay, e})
	p.guests[g] = struct{}{}
	return g, nil
}

// open lets players into an era: new ones, and those who are still connected from the last.
func (p *porch) open(e *era) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.era = e
	for g := range p.guests {
		p.readmitting.Go(func() { g.readmit(e) })
	}
}

// suspend keeps every connection waiting for the next era.
func (p *porch) suspend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.era = nil
	for g := range p.guests {
		g.visit.Store(nil)
	}
}

// sendAway tells every client to resume on another node.
func (p *porch) sendAway() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for g := range p.guests {
		g.peer.Close(lobby.ErrMoved)
	}
}

func (g *guest) readmit(e *era) {
	g.entering.Lock()
	defer g.entering.Unlock()
	ctx, cancel := context.WithTimeout(e.ctx, readmitTimeout+2*e.shard.config.Cluster.FailureTimeout)
	defer cancel()
	stay, err := e.lobby.Readmit(ctx, g.who, g.peer, func(welcome *wire.Welcome) error { return g.peer.Restart(ctx, welcome) })

	p := g.porch
	p.mu.Lock()
	defer p.mu.Unlock()
	refusal, explained := errors.AsType[*wire.Refusal](err)
	switch _, connected := p.guests[g]; {
	case p.era != e:
	case err == nil && connected:
		g.visit.Store(&visit{stay, e})
	case err == nil:
		stay.Drop()
	case explained:
		g.peer.Close(refusal)
	default:
		g.peer.Close(errBetweenEras)
	}
}

// Line implements door.Stay.
func (g *guest) Line() *door.Line {
	if v := g.visit.Load(); v != nil {
		return v.Line()
	}
	return nil
}

// Drop implements door.Stay.
func (g *guest) Drop() {
	g.porch.mu.Lock()
	delete(g.porch.guests, g)
	v := g.visit.Load()
	g.porch.mu.Unlock()
	if v != nil {
		v.Drop()
	}
}

// Logout implements door.Stay. If the world goes back meanwhile, the avatar waits out its grace.
func (g *guest) Logout(ctx context.Context) error {
	v := g.visit.Load()
	if v == nil {
		return errBetweenEras
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(v.era.ctx, cancel)()
	return v.Logout(ctx)
}
