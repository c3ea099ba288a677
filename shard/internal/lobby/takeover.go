package lobby

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/wire"
)

// In a cluster, each player is in the lobby of one node: the one that they last connected to. A
// node that wants a name first takes its turn on it here, and then asks all others. Of two that
// do so at once, at least one finds the other busy and steps back.

// presence is what a node has of a name.
type presence uint8

const (
	absent presence = iota
	present
	busy
)

// backOff is about how long a node steps back for.
const backOff = 40 * time.Millisecond

// questions are those that lobbies ask each other.
type questions struct {
	presence *ask.Question[string, presence]
	yield    *ask.Question[yielding, bool]
	adopt    *ask.Question[Identity, bool]
	inherit  *ask.Question[departure, bool]
}

// yielding asks a node to give up a player. Moved says that it is no login that wants them.
type yielding struct {
	Name  string
	Moved bool
}

func (l *Lobby) defineQuestions() {
	l.ask = questions{
		presence: ask.Define(l.Desk, "lobby.presence", l.presenceOf),
		yield:    ask.Define(l.Desk, "lobby.yield", l.yield),
		adopt:    ask.Define(l.Desk, "lobby.adopt", l.adopt),
		inherit:  ask.Define(l.Desk, "lobby.inherit", l.inherit),
	}
}

func (l *Lobby) others() []space.NodeID {
	return slices.DeleteFunc(slices.Clone(l.Desk.Nodes()), func(node space.NodeID) bool { return node == l.Desk.Self() })
}

func (l *Lobby) presenceOf(_ context.Context, name string) (presence, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch p := l.players[name]; {
	case p == nil:
		return absent, nil
	case p.session == nil || p.leaving || len(p.turn) > 0:
		return busy, nil
	}
	return present, nil
}

var errWorldPaused = wire.Refuse(wire.CodeUnavailable, "the world is paused, or the player's last session has not ended yet: try again shortly")

// reserve returns a name's player with its turn held, once no other node is busy with that name.
// If the player has no session, keepers has the node that has them, if any does.
func (l *Lobby) reserve(ctx context.Context, who Identity, admits func() error) (p *player, keepers []space.NodeID, err error) {
	for {
		if p, err = l.takeTurn(ctx, who, admits); err != nil || p.session != nil {
			return p, nil, err
		}
		bounded, cancel := context.WithTimeout(ctx, storeTimeout)
		answers, err := l.ask.presence.Some(bounded, l.others(), who.Name)
		cancel()
		if err == nil && !slices.ContainsFunc(answers, func(a ask.Answer[presence]) bool { return a.Err != nil || a.Value == busy }) {
			for _, a := range answers {
				if a.Value == present {
					keepers = append(keepers, a.Node)
				}
			}
			return p, keepers, nil
		}
		if l.endTurn(p); err != nil {
			return nil, nil, errWorldPaused
		}
		select {
		case <-time.After(backOff/2 + rand.N(backOff)):
		case <-ctx.Done():
			return nil, nil, errWorldPaused
		}
	}
}

// endTurn lets the next login of a name go ahead, and forgets a player who has not got in.
func (l *Lobby) endTurn(p *player) {
	if p.session == nil {
		l.forget(p)
	}
	<-p.turn
}

// takeOver makes this node the home of an avatar that is in the world, and has it wait for its player.
func (l *Lobby) takeOver(ctx context.Context, p *player, keeper space.NodeID, moved bool) error {
	// A question that was given up on could still be acted on, and leave the avatar to nobody.
	if yielded, err := l.ask.yield.One(context.WithoutCancel(ctx), keeper, yielding{p.name, moved}); err != nil || !yielded {
		return errSessionEnded
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keep(p)
	return nil
}

// keep gives a session to a player whose avatar is in the world. The lock must be held.
func (l *Lobby) keep(p *player) {
	p.session = l.newSession(p)
	l.Mesh.Directory().Host(p.session, p.name)
	l.await(p, l.Grace)
}

// ErrMoved is what the players of a node that drains are told.
var ErrMoved = wire.Refuse(wire.CodeMoved, "this node is leaving the cluster: resume on another")

// yield gives a player up to another node, and leaves their avatar in the world. What is not yet
// saved of it, that node will save.
func (l *Lobby) yield(_ context.Context, asked yielding) (bool, error) {
	l.mu.Lock()
	p := l.players[asked.Name]
	l.mu.Unlock()
	if p == nil {
		return false, nil
	}
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.session == nil || p.leaving {
		return false, nil
	}
	if p.stay != nil {
		why := errReplaced
		if asked.Moved {
			why = ErrMoved
		}
		p.stay.peer.Close(why)
		p.session.Disconnect(p.stay.line)
		p.stay = nil
	}
	p.endGrace()
	l.remove(p)
	return true, nil
}
