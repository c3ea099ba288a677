package login

import (
	"context"

	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
)

// A character belongs to the one space that its stored record names, and only that space's managers change it.
// A claim returns the record, and the store refuses a write after any later claim, so the two are a compare-and-set.
//
//	the old space stores the departure, once that is durable   owner: new, from: old   the character is arriving
//	the new space accepts it, before the avatar joins          owner: new, from: new   it is final up to a tick
//
// A recovery replays departures that may have been stored long ago. The stamp tells those apart: see superseded.

func readStamp(ctx context.Context, s store.Store, name string) (character.Stamp, error) {
	records, err := s.ReadCharacters(ctx, []string{name})
	if err != nil {
		return character.Stamp{}, err
	}
	stamp, _ := character.Split(records[0])
	return stamp, nil
}

// life returns that of an instance, and zero for a map.
func (m *Manager) life() uint64 { return character.StampAt(m.rules, 0, nil).Life }

// settledHere reports that this world may have the character's avatar.
func (m *Manager) settledHere(stored character.Stamp) bool {
	return stored.OwnedBy(m.rules) && !stored.Arriving()
}

// superseded reports that the store has a record, and that it is later than the one which a player has to save.
func (m *Manager) superseded(p *player, record []byte) bool {
	switch stored, _ := character.Split(record); {
	case len(record) == 0:
		return false
	case p.stamp.Renewal:
		return stored.Epoch != p.stamp.Epoch || stored.From != p.stamp.From
	case !m.settledHere(stored):
		return true
	default:
		// After an accepted loss ticks come twice, so a record of an earlier generation may be of a tick that was undone.
		return p.replayed && stored.Final && stored.From.Tick >= p.stamp.From.Tick && stored.From.Generation >= p.stamp.From.Generation
	}
}

// stamped returns a player's record as it is stored.
func (m *Manager) stamped(p *player) []byte {
	stamp := p.stamp
	if stamp.Renewal {
		stamp.Renewal = false
	} else if stamp.Epoch, stamp.From.Generation = p.epoch, m.Generation; stamp.Arriving() {
		stamp.Epoch++
	}
	return stamp.On(p.data)
}

// rescues reports that the character's space is gone, and that this one takes its place.
func (a *attempt) rescues() bool {
	return !a.stamp.OwnedBy(a.rules) && (!a.Router.spaces || a.Rescue && a.stamp.Epoch == a.Epoch)
}

// owns reports that the character is this world's to act on.
func (a *attempt) owns() bool { return a.stamp.OwnedBy(a.rules) || a.rescues() }

// locate makes sure of that before the claim, which would end a session in another space. While the name is reserved,
// a character can come to this space, but not leave it.
func (a *attempt) locate() {
	name, stamp := a.player.Name, character.Stamp{}
	a.ask("locate", func(ctx context.Context) (err error) {
		stamp, err = readStamp(ctx, a.Store, name)
		return err
	}, func() {
		switch a.stamp = stamp; {
		case !a.owns():
			a.end(errElsewhere)
		case a.online() && !a.settledHere(stamp):
			a.next(evict)
		default:
			a.located()
		}
	})
}

// evict takes out an avatar whose character has since been in another space. Only a space that has gone back further
// than the others has one, as after an accepted loss. It is not saved, since its record is superseded.
func (a *attempt) evict() {
	p := a.player
	leave := func() {
		a.Log.Warn("an avatar is taken out unsaved, since its character has been played in another space since", "player", p.Name)
		if p.lease = (store.Lease{}); p.inWorld() {
			a.disconnect(p, errReplaced)
			a.leave(p)
		}
		a.retryFrom(reserve)
	}
	if len(a.others) == 0 {
		leave()
		return
	}
	a.takeFrom(a.others[0], p, false, func(bool) { leave() })
}

// kicked returns why a connection that has been between two worlds is to end, or nil.
func (a *attempt) kicked() error {
	if kick := a.stamp.Kick; a.Known.Name != "" && kick != (character.Kick{}) {
		return &protocol.Refusal{Code: protocol.Code(kick.Code), Reason: kick.Reason}
	}
	return nil
}

// accept stores that the character is in this space. It is final up to a tick that is durable, and so before any at
// which the avatar can leave, and is after its last departure, since a name stays reserved for 2*FarTicks after that.
func (a *attempt) accept() {
	p, tick := a.player, a.durable
	if now := a.Engine.Tick(); !a.alone() { // another node may have stored that departure, and so know a later durable tick
		tick = max(tick, min(now, now+2-min(a.rules.FarTicks, now)))
	}
	a.Loop.When(a.rules.Period/4, func() bool { return a.durable >= tick || a.done == nil }, func() {
		if a.done == nil {
			a.end(nil)
			return
		}
		stamp := character.StampAt(a.rules, tick, nil)
		stamp.Epoch, stamp.From.Generation, stamp.Final = a.stamp.Epoch+1, a.Generation, true
		p.seq++
		write := store.Write{Lease: p.lease, Seq: p.seq, Data: stamp.On(a.stored)}
		var refused []error
		a.ask("save", func(ctx context.Context) (err error) {
			refused, err = a.Store.Save(ctx, []store.Write{write})
			return err
		}, func() {
			if p.epoch = stamp.Epoch; refused[0] != nil {
				a.end(errSessionEnded)
			} else {
				a.next(welcome)
			}
		})
	})
}
