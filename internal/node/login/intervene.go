package login

import (
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Order is what a game master asks about one player. An empty one changes nothing. Nobody writes it once it is given.
type Order struct {
	// Kick, unless it is nil, closes the connection, takes the avatar out at once and ends the session.
	Kick *protocol.Refusal
	// Change, unless it is empty, is for RouterOptions.Change. The avatar is out of the world meanwhile. Without
	// a Kick, its player keeps the connection and is logged in again.
	Change []byte
}

// Outcome is what an order has found and done. It belongs to whoever gets it.
type Outcome struct {
	// Online is set if the avatar was in the world, with or without a connection.
	Online bool
	Space  world.SpaceID
	// Before and After are records without their stamps, or nil.
	Before, After []byte
}

// Intervene has the space that owns a character carry out an order, in turn with the logins of that name. It calls
// done once all is durable. A name without an account has an empty outcome. After an error the order may or may not
// have been carried out.
func (r *Router) Intervene(name string, order Order, timeout time.Duration, done func(Outcome, error)) {
	(&route{Router: r, request: request{Credential: Credential{Name: name}, Order: &order}, done: done}).begin(timeout)
}

// passedOrder is the answer of the node that keeps the avatar. It is zero if that node has left.
type passedOrder struct {
	Answered bool
	Outcome  Outcome
	Failure  failure
}

func (m *Manager) takeOrder(q request, reply func(passedOrder, error)) {
	m.newAttempt(nil, q, nil, func(outcome Outcome, err error) { reply(passedOrder{true, outcome, failureFor(err)}, nil) }).begin()
}

func (a *attempt) intervene() {
	p, order := a.player, a.Order
	a.outcome = Outcome{Online: a.online(), Space: a.stamp.Owner()}
	switch {
	case order.Kick == nil && len(order.Change) == 0:
		var records [][]byte
		a.ask("locate", func(ctx context.Context) (err error) {
			records, err = a.Store.ReadCharacters(ctx, []string{p.Name})
			return err
		}, func() {
			a.outcome.Before, a.outcome.After = bodyOf(records[0]), bodyOf(records[0])
			a.readAvatar()
		})
	case len(a.others) > 0: // that node has the connection
		a.letGo()
		a.methods.order.CallOne(a.others[0], a.request, func(passed passedOrder) {
			if a.outcome = passed.Outcome; passed.Answered {
				a.end(passed.Failure.err())
			} else {
				a.retryFrom(reserve)
			}
		})
	case p.inWorld():
		if order.Kick != nil {
			a.disconnect(p, order.Kick)
		} else if p.goesOn = p.binding != nil; p.goesOn {
			p.binding.holdInputs()
		}
		a.letGo()
		p.order = a
		a.leave(p)
	case p.state == arriving:
		a.next(claim)
	default: // it has begun to leave since the name was reserved
		a.retryFrom(reserve)
	}
}

// readAvatar ends an empty order. It gives the record of an avatar as it is now, since the stored one can be a minute old.
func (a *attempt) readAvatar() {
	if !a.outcome.Online {
		a.end(nil)
		return
	}
	a.letGo()
	a.methods.record.Call(a.account.ID, func(answers []rpc.Answer[[]byte], err error) {
		if err != nil {
			a.end(errBusy)
			return
		}
		for _, answer := range answers {
			if len(answer.Value) > 0 {
				a.outcome.Before, a.outcome.After = answer.Value, answer.Value
			}
		}
		a.end(nil)
	})
}

// recordIn returns the record of an avatar that a region owns or has teleported, or nil.
func recordIn(avatar world.ID, s *engine.Runner) (record []byte) {
	f := s.Region().Frame()
	if h := f.Find(avatar); h != 0 && f.Owns(h) {
		record, _ = character.Encode(f.Rules(), f.Row(h), f.Tick) // the stored one stands in for one that cannot be saved
		return record
	}
	for _, far := range s.Region().Backlog().Published {
		for i := 0; audit.UnderWay(far, f.Tick, f.Rules()) && i < len(far.Travellers); i++ {
			if row := far.Travellers[i].Row; row.Head().ID == avatar {
				record, _ = character.Encode(f.Rules(), row, f.Tick)
			}
		}
	}
	return record
}

// resume goes on with an order whose avatar has left, and whose record is stored.
func (a *attempt) resume(p *player) {
	if p.busy, a.player = true, p; p.stamp.Arriving() { // it has left by a move, so the character is another space's
		a.end(errElsewhere)
	} else {
		a.next(claim)
	}
}

func bodyOf(record []byte) []byte {
	if character.IsNone(record) {
		return nil
	}
	_, body := character.Split(record)
	return body
}

// change also stores a kick, for a connection that is on its way to this world.
func (a *attempt) change() {
	p, order, who, stamp, before := a.player, a.Order, a.account, a.stamp, bodyOf(a.stored)
	if stamp.Epoch, stamp.Final = stamp.Epoch+1, true; order.Kick != nil {
		stamp.Kick = character.Kick{Code: uint64(order.Kick.Code), Reason: order.Kick.Reason}
	}
	lease, seq, after, written := p.lease, p.seq, before, false
	var failed error
	a.ask("save", func(ctx context.Context) (storeErr error) {
		write := func(record []byte) error {
			after, written, seq = bodyOf(record), true, seq+1
			var refused []error
			if refused, storeErr = a.Store.Save(ctx, []store.Write{{Lease: lease, Seq: seq, Data: stamp.On(after)}}); storeErr == nil {
				storeErr = refused[0]
			}
			return storeErr
		}
		if len(order.Change) > 0 {
			failed = a.Router.Change(ctx, who, before, order.Change, write)
		}
		// A newcomer starts in the main space. The name is not reserved there, so that gets the tombstone only now.
		if written && failed == nil && after == nil && stamp.Owner() != world.Main {
			stamp.Epoch, stamp.Space, stamp.Life = stamp.Epoch+1, "", 0
			return write(nil)
		}
		if !written && order.Kick != nil {
			return write(before)
		}
		return storeErr
	}, func() {
		a.outcome.Before, a.outcome.After = before, after
		if order.Kick == nil {
			a.end(failed)
		} else {
			a.release(p, func() { p.lease = store.Lease{}; a.end(failed) })
		}
	})
}
